/* What the files of this folder share.
 *
 * A mapping rebuilds a graph for another number of samples. It runs twice. Shrinking goes from the exported batch to
 * one sample, and succeeds only where samples provably do not mix. Growing goes from one sample to any number, as vmap
 * does, and may put the batch wherever it suits an operator.
 *
 * The old nodes stay until the end, and their values keep their metas. A value that depends on the samples' data is
 * "batched", and a new value holds its elements. Any other value is "shared", and stays as it is. Sizes are shared: a
 * Shape gives what it gave before, so that no sample can tell how many others there are.
 *
 * Functions that give a pointer give NULL after a refusal, and take NULL to the same effect, so that calls nest. */
#ifndef REFOLD_REWRITES_EDIT_BATCH_MAPPING_H
#define REFOLD_REWRITES_EDIT_BATCH_MAPPING_H

#include "infer/rule.h"
#include "rewrites/edit/batch/batch.h"
#include "rewrites/fit/fitting.h"
#include "rewrites/shared/match.h"

#define BATCH_OPTION "--dynamic-batch"

/* Reasons for refuse_batch() that several places give. */
#define TOO_MANY_AXES "a batch would give it too many axes"
#define MIXES_SAMPLES "it mixes the samples of a batch"
#define DEPENDS_ON_POSITION "what it gives a sample depends on the sample's position in the batch"
#define NO_PLACE_IN_RESULT "the batch has no single place in its result"
#define NO_PLACE_IN_OPERAND "the batch cannot be told apart from the other dims of its operand"
#define SIZED_BY_DATA "the size of its output depends on each sample's data"

enum {
    STACKED = -2,   /* in place of an axis: a new one in front, which only growing adds */
    USUAL_RANK = 4, /* the highest that any runtime takes */
};

/* The batch as a factor of one axis, whose dim is outer * samples * whatever is left. */
typedef struct Place {
    int axis;
    Dim outer;
} Place;

/* For indices into the whole batch, while shrinking: sample s has the elements that it would have in first place, plus
 * s times a stride. There is none, one for all elements, or one for each position along the last axis. Elements whose
 * stride is not 0 are not negative. */
typedef struct Strides {
    int count;
    Dim items[MAX_RANK];
} Strides;

typedef struct Batched {
    Value *holder;          /* has the elements in order, under any shape, so that views cost nothing */
    Dim before;             /* the product of the factors that change more slowly than the sample's number */
    const Strides *strides; /* or NULL */
} Batched;

typedef struct MappedValue {
    bool varies; /* see mark_varying() */
    const Batched *batched;
    const Batched *first_sample; /* of a shared value, as last asked for */
} MappedValue;

/* Where a size can be had at run time. */
typedef struct SizeSource {
    Dim size;
    Value *tensor; /* has it at |axis|; or NULL */
    Node *view;    /* an old one that gives it to |axis|; or NULL */
    int axis;
    Value *vector; /* of that one element, once it has been computed */
} SizeSource;

typedef struct Mapping {
    Fitting *fitting;
    Arena *arena;
    Analysis *analysis;
    DimStore *dims;
    Dim from, to; /* the numbers of samples; one of them is 1 */
    Node *node;   /* the old one that is being mapped; new ones stand before it */
    int depth;    /* of a search through the nodes before it */
    /* The export's batch was 1, so a Transpose may have taken it behind other dims only because that cost nothing. */
    bool prefers_front;
    const char *refusal;
    const Node *refused;
    VECTOR(MappedValue) values; /* by id */
    VECTOR(SizeSource) sizes;
} Mapping;

static inline bool is_shrinking(const Mapping *m)
{
    return !dim_is(m->from, 1);
}

static inline bool same_dim(const Mapping *m, Dim a, Dim b)
{
    return dim_equal(m->dims, a, b) == TRUTH_YES;
}

static inline bool is_one(const Mapping *m, Dim dim)
{
    return same_dim(m, dim, DIM_ONE);
}

static inline bool is_output_read(const Node *node, int output)
{
    return node->outputs[output] && node->outputs[output]->use_count > 0;
}

/* ---- new_nodes.c: new nodes ---- */

/* Valid until the next value is made. */
MappedValue *mapped_value(Mapping *m, const Value *value);

/* NULL for a shared or an absent value. */
const Batched *batched_of(Mapping *m, const Value *value);

/* Blames the current node, unless there is a refusal already. Returns NULL. */
void *refuse_batch(Mapping *m, const char *reason);

/* With the facts applied. A value without a shape has that of a scalar. */
Shape old_shape(Mapping *m, const Value *value);
bool same_shape(const Mapping *m, const Shape *a, const Shape *b);
Dim multiply_dims(const Mapping *m, const Shape *shape, int begin, int end);

/* States the shape of a new value, and returns it. */
Value *with_shape(Mapping *m, Value *value, const Shape *shape);

bool can_put(Mapping *m, Op op, Value *const *inputs, int input_count);
Value *put_node(Mapping *m, Op op, Value *const *inputs, int input_count);
Value *put_constant(Mapping *m, const Tensor *tensor);
Value *put_integers(Mapping *m, const int64_t *items, int count);
Value *put_cast(Mapping *m, Value *x, DType dtype);
Value *put_transpose(Mapping *m, Value *x, const int64_t *perm, int rank);

/* A node that does for the new batch what |node| did. With |keeps_record|, the format's record of |node| may spell it.
 * It takes over the names if |node| is the current one. Its outputs have only their types. */
Node *put_successor(Mapping *m, Node *node, Op op, Value *const *inputs, int input_count, bool keeps_record);

/* Gives |value| the name of |old|, and what the file says of it. */
void take_over_value(Mapping *m, Value *value, Value *old);

/* The same, unless |old| is absent or an output of its graph. */
void inherit_name(Mapping *m, Value *value, Value *old);

/* Moves the name of |node|, its marks and its bodies. */
void take_over_node(Node *successor, Node *node);

/* ---- sizes.c: dims at run time ---- */

/* Offer the dims of a value that will be in the new graph, and of an old view. */
void offer_sizes(Mapping *m, Value *tensor);
void offer_view_sizes(Mapping *m, Node *view);

/* An int64 vector. */
Value *put_sizes(Mapping *m, const Shape *sizes);
bool can_put_size(Mapping *m, Dim size);

/* One size, from the first |sources| that were offered. NULL, and no refusal, when they do not give it. */
Value *put_size_from(Mapping *m, Dim size, size_t sources);

/* A vector of that one element. */
Value *put_entry(Mapping *m, Value *vector, int64_t index);

/* |vector| with |removed| entries at |index| replaced by |entry|. */
Value *put_spliced(Mapping *m, Value *vector, int index, int removed, Dim entry);

/* ---- targets.c ---- */

/* Like put_size_from(), for the dim that an old Reshape gave to |axis|. */
Value *put_reshaped_dim(Mapping *m, const Node *node, int axis, size_t sources);

/* ---- reshape.c ---- */

/* The elements of |x| in order, under a shape with as many. Right for every size. */
Value *put_view(Mapping *m, Value *x, const Shape *to);

/* ---- places.c: where the batch sits. |shape| is an old one. ---- */

const Batched *batched_at(Mapping *m, Value *holder, const Shape *shape, Place place, const Strides *strides);
Dim elements_before(const Mapping *m, const Shape *shape, Place place);
Shape new_shape(const Mapping *m, const Shape *shape, Place place);

/* Whether the batch lies within |axis| of |shape| when so many elements come before it. */
bool place_at_axis(const Mapping *m, const Shape *shape, Dim before, int axis, Place *place);

/* Likewise for any axis, and best one that the batch has to itself. */
bool find_place(const Mapping *m, const Shape *shape, Dim before, Place *place);

/* The new value with the batch at |place|. That takes a copy if the batch is elsewhere, which only growing allows. */
Value *place_batch(Mapping *m, const Batched *batched, const Shape *shape, Place place);

const Batched *move_to_front(Mapping *m, const Batched *batched);

/* |value| as a batched one with the batch at |place|: a shared one is cut down or repeated. */
const Batched *as_batched(Mapping *m, Value *value, const Shape *shape, Place place);

/* Both of those, for a reader that has no use for strides. */
Value *value_with_batch(Mapping *m, Value *value, const Shape *shape, Place place);

/* ---- lanes/: how each operator can take a batch ---- */

typedef struct LaneOperand {
    int axis;        /* counted with the padding; NO_AXIS for an operand that must be shared */
    int padding;     /* leading dims of 1 that line it up with the others */
    bool broadcasts; /* a shared operand need not be repeated along a dim of 1, or along a stacked batch */
    Value *setting;  /* takes the operand's place */
} LaneOperand;

/* Axes of a node's operands and outputs along which it treats each index alone and alike. */
typedef struct Lane {
    Op op;
    LaneOperand *operands; /* with room for the optional ones that the node lacks */
    int operand_count;
    int *output_axes;
} Lane;

Lane lane_create(Mapping *m, const Node *node);
Shape lane_operand_shape(Mapping *m, const Node *node, const Lane *lane, int index);

/* The lane of that number, which is below MAX_RANK and mostly its axis in the first output. False if there is none. */
bool find_lane(Mapping *m, const Node *node, int number, Lane *lane);

/* Changes the settings that spell the old dim of the lane. */
bool set_lane_size(Mapping *m, const Node *node, Lane *lane, Dim size);

/* The node at a rank that is one higher, with a stacked batch as its lane. */
bool find_stacked_lane(Mapping *m, const Node *node, Lane *lane);

/* ---- lanes/calls.c ---- */

/* For a composite operator. A lane's number tells the axis of the first operand that varies. */
bool find_call_lane(Mapping *m, const Node *call, int number, Lane *lane);

/* ---- lanes/choice.c ---- */

enum {
    COST_MOVE = 10, /* of the batch within an operand, which takes a copy */
    COST_IMPOSSIBLE = 1 << 20,
};

typedef struct Choice {
    Lane lane;
    Dim outer;
    int cost;
} Choice;

Choice choose_lane(Mapping *m, const Node *node);

/* Whether that operand serves all samples as it is. */
bool stays_shared(Mapping *m, const Node *node, const Lane *lane, int index);

/* Whether all that lie on the lane have one dim there. If so, gives it. */
bool has_one_dim(Mapping *m, const Node *node, const Lane *lane, Dim *size);

/* The node's operands, with the lane's settings in their places. */
Value **lane_operands(Mapping *m, const Node *node, const Lane *lane);
bool can_spell_stacked(Mapping *m, const Node *node, const Lane *lane);

/* ---- nodes.c ---- */

/* Each is false after a refusal. */
bool map_nodes(Mapping *m, Graph *graph);

/* Rebuilds |node| with the batch on |lane|. Returns what became of each output. */
const Batched **follow_lane(Mapping *m, Node *node, Lane *lane, Dim outer);

/* ---- samples.c: shared values that were made for the exported batch ---- */

/* Proves that all samples have the same part of |value|, up to strides, and gives that of the first. */
const Batched *first_sample(Mapping *m, Value *value, Dim before);

/* ---- strides.c ---- */

/* For the result of |node|, given those of its operands that lie on the lane. False after a refusal. */
bool derive_strides(Mapping *m, const Node *node, const Batched *const *operands, const Strides **strides);

/* Whether |strides| still hold after a view or an Expand. */
bool keeps_strides(Mapping *m, const Node *node, const Strides *strides);

bool is_never_negative(Mapping *m, const Value *value);

/* ---- indexing.c ---- */

/* For a gather or a scatter that indexes the very axis that has the batch. */
const Batched *map_indexing(Mapping *m, Node *node);

/* ---- varying.c ---- */

/* Marks the values that will be batched. The inputs must have their marks. */
void mark_varying(Mapping *m, Graph *graph);
bool value_varies(Mapping *m, const Value *value);
bool reads_varying(Mapping *m, const Node *node);

int loop_carried_count(const Node *loop);

/* Whether the Loop has an operand for each carried value, and its body gives the condition and then each output. */
bool is_plain_loop(const Node *node);

/* ---- control.c ---- */

bool map_if(Mapping *m, Node *node);
bool map_loop(Mapping *m, Node *node);

/* Gives an input of a graph the batch at |place|, and its readers a stand-in with its old meta. */
void map_input(Mapping *m, Value *input, Place place);

/* Makes the graph give that output with the batch at |place|. */
bool map_output(Mapping *m, Graph *graph, int index, Place place);

/* ---- outputs.c ---- */

/* Where an output had the exported batch. */
typedef struct OutputPlace {
    int axis;      /* NO_AXIS when it showed none */
    int64_t outer; /* 0 when the batch is the innermost factor of that axis */
} OutputPlace;

/* |places| has an entry for each output of the model. Shrinking fills them in, and growing follows them. */
bool map_model_outputs(Mapping *m, const BatchInputs *batch, OutputPlace *places);

#endif
