/* One graph for every file format: nodes in execution order, values in SSA form, use lists.
 * Everything lives in the model's arena, and a removed node or value stays readable. */
#ifndef REFOLD_GRAPH_GRAPH_H
#define REFOLD_GRAPH_GRAPH_H

#include "base/map.h"
#include "base/vector.h"
#include "graph/target.h"

typedef struct Graph Graph;

/* One operand of one node. */
typedef struct Use {
    Value *value; /* NULL when the operand is absent */
    Node *node;
    struct Use *previous, *next; /* among the uses of |value| */
} Use;

typedef enum ValueKind {
    VALUE_RESULT,   /* made by |producer| */
    VALUE_INPUT,    /* of its graph */
    VALUE_CONSTANT, /* stored by name: an initializer or a parameter */
    VALUE_LITERAL,  /* a constant that the file spells as an attribute of the node that reads it */
} ValueKind;

/* A name that the original and the rewritten model both have denotes the same tensor in both. */
struct Value {
    const char *name; /* NULL only for a literal */
    ValueKind kind;
    uint32_t id; /* below model->value_count */
    Graph *graph;
    Node *producer;
    Use *uses; /* from its own graph and from the bodies within it */
    int use_count;
    /* Its storage is written in place while it can still be read, perhaps through a view. No rule touches a node that
     * reads or makes it, and it gains no readers. */
    bool overwritten;
    bool created; /* by a rule */
    /* For constants, literals and the results of Constant nodes. NULL there when the elements cannot be had (strings,
     * sparse tensors, a missing parameter file); |declared| then has the type. */
    const Tensor *constant;
    const Tensor *fallback;   /* for an input that a caller may leave out */
    const Declared *declared; /* or NULL */
    Meta meta;                /* as of the last analysis */
    const void *source;       /* the format's record of it; NULL when created */
};

/* A node's operator never changes; a rule makes a new node instead. Its operands may be replaced. */
struct Node {
    Op op;
    const char *name; /* may be empty */
    const char *type; /* as the file spells it, with any foreign domain: "Reshape", "reshape2", "com.microsoft.Gelu" */
    Graph *graph;     /* NULL once removed */
    Node *previous, *next;
    Use *inputs;
    Value **outputs; /* an entry is NULL when that output is absent */
    Graph **bodies;  /* opaque nodes have them too */
    int input_count, output_count, body_count;
    uint32_t id;    /* below model->node_count */
    uint64_t order; /* grows along its graph */
    /* The version of the dim facts under which inferring it would change nothing; 0 once an operand or a meta differs.
     */
    uint64_t settled_version;
    uint64_t attribute_hash;  /* of an opaque node's attributes, which |op| does not hold */
    int attribute_count;      /* of those, for a format in which one may be left to its default */
    bool pinned;              /* no rule replaces it or looks through it; it still goes when nothing reads it */
    bool reads_sparse;        /* pinned, because what a rule made of a sparse operand would be dense */
    bool keeps_stored_shapes; /* a writer adds nothing to what the file says of its results */
    bool has_effect;          /* stays even when nothing reads it */
    bool implicit;            /* the file spells it as part of its readers, so it is not counted */
    /* The format's record, which spells |op| with operands in the same roles. NULL when the writer must encode |op|. */
    const void *source;
    const void *origin; /* for a created node, the record of the one it replaces, for its doc string and metadata */
    const struct Composite *composite; /* for a call whose body is an expansion */
    const char *rule;                  /* the last rule that made it or changed an operand, or NULL */
    Node *inlined_from; /* in a graph specialized for a run, the removed node whose body it was in; for messages */
};

typedef VECTOR(Value *) Values;
typedef VECTOR(Node *) Nodes;

struct Graph {
    Model *model;
    Node *owner; /* NULL for the main graph */
    Node *first;
    Node *result; /* always the last node; its operands are the graph's outputs */
    Values inputs;
    /* In file order, with created ones last. A rewritten model drops those that nothing reads. A body reads the
     * values of enclosing graphs directly. */
    Values constants;
    bool never_runs; /* as of the last analysis: a body with a node that fails whenever it is reached */
    const void *source;
};

struct Model {
    Arena *arena;
    Target read_as;
    Target target;           /* starts as |read_as|. Before its format is changed, the model must be detached. */
    const char *path;        /* for messages */
    const char *description; /* "ONNX, IR 8, opset 17" */
    const char *why_opaque;  /* where no standard operator could be decoded; else NULL */
    Graph *graph;
    const struct MappedFiles *files; /* that hold its constants, so that their pages can be let go; may be NULL */
    int64_t file_bytes;              /* weights in other files included */
    uint32_t value_count, node_count;
    bool lacks_weights;
    /* Set once the batch has been made dynamic. The input dims of this name are then equal and not 0, and no shape that
     * the file stored still holds. */
    const char *batch_name;
    /* Set by the passes when a rule fired. The writer then drops what nothing reads, stores each value's meta (whose
     * dims belong to |dims|) in place of the old shapes, and takes the inputs' shapes from |declared|. */
    bool rewritten;
    DimStore *dims;
    NameMap former_names;         /* of the inputs and outputs that the user renamed, by their new names */
    const NameMap *new_dim_names; /* by those in the records; may be NULL */
    void *source;
};

/* Stops before the result node. The current node must not be removed meanwhile. */
#define FOR_EACH_NODE(node, graph) for (Node *node = (graph)->first; (node)->next; (node) = (node)->next)
#define FOR_EACH_USE(use, value) for (Use *use = (value)->uses; use; (use) = (use)->next)

/* The model starts with an empty main graph. */
Model *model_create(Arena *arena, Target read_as, const char *path);

/* Adds an empty body to |owner|, which must be in a graph. */
Graph *node_add_body(Node *owner);

/* Names are borrowed. */
Value *graph_add_input(Graph *graph, const char *name);
Value *graph_add_constant(Graph *graph, const char *name, const Tensor *tensor);
Value *graph_add_literal(Graph *graph, const Tensor *tensor);
void graph_set_outputs(Graph *graph, Value *const *outputs, int count);

/* Inserts a node before |before|; pass graph->result to append. Its outputs start absent. */
Node *node_create(Node *before, const Op *op, Value *const *inputs, int input_count, int output_count);
Value *node_add_output(Node *node, int index, const char *name);
void node_set_input(Node *node, int index, Value *value);

/* Unsettles the nodes that make and read |value|, if its meta changes. */
void value_store_meta(Value *value, Meta meta);

/* Moves |node| and its outputs to stand before |before|, which may be in another graph. */
void node_move(Node *node, Node *before);

/* Takes |node| out of its graph and gives up its operands, and those of the nodes in its bodies. */
void node_remove(Node *node);

/* A tensor in the model's arena; |rank| is 0 for a scalar (|count| is then 1) or 1 for a vector. */
const Tensor *model_int_tensor(Model *model, DType dtype, int rank, const int64_t *items, int count);

/* NULL when absent or past the end. */
static inline Value *node_input(const Node *node, int index)
{
    return index < node->input_count ? node->inputs[index].value : NULL;
}

static inline Value *node_output(const Node *node, int index)
{
    return index < node->output_count ? node->outputs[index] : NULL;
}

/* What a run reads for a constant, or NULL. Unlike |constant|, it is not always fit to be saved. */
static inline const Tensor *value_elements(const Value *value)
{
    return value->constant || !value->declared ? value->constant : value->declared->digests;
}

static inline bool value_is_optional(const Value *value)
{
    return value->declared && value->declared->element;
}

static inline int use_index(const Use *use)
{
    return (int)(use - use->node->inputs);
}

static inline bool node_has_trait(const Node *node, unsigned traits)
{
    return op_has_trait(node->op.kind, traits);
}

static inline int graph_output_count(const Graph *graph)
{
    return graph->result->input_count;
}

static inline Value *graph_output(const Graph *graph, int index)
{
    return graph->result->inputs[index].value;
}

/* Whether |value| exists before |node| runs, in its graph or an enclosing one. */
bool value_is_visible(const Value *value, const Node *node);

/* For messages: its name, or else that of its first output. */
const char *node_label(const Node *node);

/* Calls |visit| for each node of |graph| and, after it, of its bodies. Result nodes are left out. */
void graph_walk(Graph *graph, void (*visit)(void *context, Node *node), void *context);

/* Calls |visit| for each named value of |graph| and its bodies, in the order in which a run makes them. */
void graph_walk_values(Graph *graph, void (*visit)(void *context, Value *value), void *context);

#endif
