/* What the files of --max-rank share.
 *
 * A tensor of too high a rank is never made. It is held as another tensor with the same elements, beside the sizes of
 * its own axes. Each node that reads one is done on a view in which the axes that it treats alike are merged. */
#ifndef REFOLD_REWRITES_FIT_RANK_LOWERING_H
#define REFOLD_REWRITES_FIT_RANK_LOWERING_H

#include "rewrites/fit/fitting.h"
#include "rewrites/shared/match.h"

/* A length, as inference knows it and as the model can compute it. */
typedef struct Size {
    Dim dim;
    Value *vector; /* int64[1]. NULL for a constant, and for a size that hold_result() is yet to measure. */
} Size;

typedef struct Sizes {
    int rank;
    Size of[MAX_RANK];
} Sizes;

/* An arrangement of axes: which of them stands at each position. */
typedef struct AxisOrder {
    int rank;
    int axes[MAX_RANK];
} AxisOrder;

typedef struct Held {
    Value *carrier; /* has the elements, under any shape */
    Sizes sizes;
    AxisOrder order; /* of the axes in |carrier|. A Transpose only changes this, since parts may be taken first. */
    Value *in_order; /* a carrier with the axes in their own order, once one has been made */
} Held;

/* The new node that is to make a value of the original. */
typedef struct Takeover {
    Value *value;
    Node *node;
} Takeover;

typedef struct Lowering {
    Fitting *fitting;
    Arena *arena;
    DimStore *dims;
    int max_rank;
    Held **held; /* by the id of a value of too high a rank */
    Node *root;  /* the node being lowered; new ones stand before it */
    bool failed; /* it cannot be lowered. What was emitted for it is still well formed, and is never used. */
    VECTOR(Takeover) takeovers;
} Lowering;

/* ---- New nodes: new_nodes.c ---- */

bool can_emit(const Lowering *l, Op op, Value *const *inputs, int input_count);
Node *emit_node(Lowering *l, Op op, Value *const *inputs, int input_count, int output_count);
#define EMIT(l, op, ...) (emit_node(l, op, OPERANDS(__VA_ARGS__), 1)->outputs[0])

/* A node like the root, with these parameters and first operands. */
Node *emit_like_root(Lowering *l, Op op, Value *const *inputs, int input_count);

Value *emit_integers(Lowering *l, int rank, const int64_t *items, int count);

/* Gives |value| a shape that is known by construction, and returns it. */
Value *declare_shape(Lowering *l, Value *value, const Sizes *sizes);

/* ---- Arithmetic on sizes: sizes.c ---- */

/* False for a size that is yet to be measured. */
bool size_is_known(Size size);

/* The elements of a short list, if inference knows them all. */
bool known_integers(const Lowering *l, const Value *list, Integers *integers);

bool same_dim(const Lowering *l, Dim a, Dim b);
bool may_be_zero(const Lowering *l, Size size);
Size fixed_size(int64_t length);
Size measure_axis(Lowering *l, Value *tensor, int axis);
Size vector_element(Lowering *l, Value *vector, int index);
Size size_add(Lowering *l, Size a, Size b);
Size size_sub(Lowering *l, Size a, Size b);
Size size_mul(Lowering *l, Size a, Size b);
Size size_div(Lowering *l, Size a, Size b);
Size size_product(Lowering *l, const Sizes *sizes, int begin, int end);

/* |if_zero| where |test| is 0, else |otherwise|. */
Size size_choose(Lowering *l, Size test, Size if_zero, Size otherwise);

Value *emit_sizes(Lowering *l, const Size *sizes, int count);
void sizes_push(Sizes *sizes, Size size);
void sizes_append(Sizes *sizes, const Sizes *more, int begin, int end);

/* ---- Views: views.c ---- */

/* The elements of |x| under that shape, which has as many. It is exact for empty tensors too, in every opset. */
Value *emit_view(Lowering *l, Value *x, const Sizes *to);

/* ---- Axes that are merged: groups.c ---- */

/* Neighbouring axes of one class may be merged. Classes are the caller's own numbers from 0, or these. */
enum {
    CLASS_ALONE = -1, /* is merged only with CLASS_UNIT */
    CLASS_UNIT = -2,  /* is 1 in every operand, so it may go with any axis */
};

/* Group i has the axes from starts[i] up to starts[i + 1]. */
typedef struct Groups {
    int count;
    int starts[MAX_RANK + 1];
} Groups;

/* Merges fixed axes wherever it can, and dynamic ones only until there are |most| groups. There may remain more. */
Groups group_axes(const Sizes *sizes, const int64_t *classes, int most);

int group_of_axis(const Groups *groups, int axis);

/* The size of each group. Where one of its axes has not been measured, it has only a dim. */
Sizes merge_sizes(Lowering *l, const Sizes *sizes, const Groups *groups);

/* ---- Held tensors: held.c ---- */

/* Any operand of the root. */
Held held_operand(Lowering *l, int index);

/* Likewise, with the axes in their own order. */
Held ordered_operand(Lowering *l, int index);

Held held_as(Value *carrier, const Sizes *sizes);
Held held_in_order(Lowering *l, const Held *x);
Held held_transposed(const Held *x, const AxisOrder *permutation);

/* Without an axis that is 1. */
Held held_without_axis(const Held *x, int axis);

/* With axes of 1 put in front so that there are |lead| more, and behind up to |rank|. |x| must be in order. */
Held held_extended(const Held *x, int lead, int rank);

/* The sizes by position in the carrier, and the position of an axis. */
Sizes stored_sizes(const Held *x);
int stored_position(const Held *x, int axis);

/* The carrier, with one axis for each group of positions. */
Value *emit_grouped(Lowering *l, const Held *x, const Groups *groups);

/* |carrier| has one axis for each group of the positions in |layout|. Sizes that are not known yet are read from it. */
Held hold_result(Lowering *l, Value *carrier, const Held *layout, const Groups *groups);

/* A dim of one of the root's outputs, to be measured unless it is constant or that of |former|. */
Size output_size(Lowering *l, int output, int axis, Size former);

/* Makes |result| that output of the root, if it is there. */
void deliver(Lowering *l, int output, const Held *result);

/* The same for a result whose axes are merged or of 1 where the output's are not, or the reverse. */
void deliver_reshaped(Lowering *l, int output, const Held *result);

/* ---- Broadcasting: broadcasts.c ---- */

/* Operands in order and of one rank, whose first |result.rank| axes broadcast. */
typedef struct Broadcast {
    Held *operands;
    int count;
    Sizes result;
} Broadcast;

/* Finds the result's first |rank| sizes, and at most |most| groups of them. Where the operands take too many turns in
 * being 1, as few leading axes as will do are expanded first. */
Groups align_broadcast(Lowering *l, Broadcast *broadcast, int rank, int most);

/* As emit_grouped() for |x| in order, but without leading axes of 1, so that a weight stays the tensor that it was. */
Value *emit_trimmed(Lowering *l, const Held *x, const Groups *groups, int least_rank);

/* ---- Transposes: transpose_plan.c ---- */

/* The next arrangement on a shortest way from |from| to ascending order, when each step permutes |most| blocks. */
AxisOrder next_arrangement(const AxisOrder *from, int most);

/* ---- Bodies: boundaries.c ---- */

/* Edits the model, so that what passes into or out of the bodies of |node| has a low rank. Says whether it did. */
bool merge_at_boundaries(Fitting *fitting, Node *node);

/* ---- Operators. Each sets |failed| or delivers all outputs. ---- */

/* shapes.c */
void lower_view(Lowering *l);
void lower_reshape(Lowering *l);
void lower_transpose(Lowering *l);
void lower_measure(Lowering *l);
void lower_fill(Lowering *l);

/* stretches.c */
Held emit_expansion(Lowering *l, const Held *x, const Sizes *target, const Sizes *result);
void lower_expand(Lowering *l);
void lower_tile(Lowering *l);
void lower_pad(Lowering *l);
void lower_slice(Lowering *l);

/* broadcasts.c */
void lower_elementwise(Lowering *l);
void lower_broadcast(Lowering *l);

/* products.c */
void lower_matmul(Lowering *l);
void lower_einsum(Lowering *l);

/* along_axes.c */
void lower_along_axis(Lowering *l);
void lower_channels(Lowering *l);
void lower_quantization(Lowering *l);
void lower_reduce(Lowering *l);
void lower_matrices(Lowering *l);
void lower_concat(Lowering *l);
void lower_split(Lowering *l);

/* indexing.c */
void lower_gather(Lowering *l);
void lower_by_elements(Lowering *l);
void lower_by_coordinates(Lowering *l);
void lower_one_hot(Lowering *l);

#endif
