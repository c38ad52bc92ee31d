/* Leaves less arithmetic on shapes for each new size. What the symbolic shapes prove to be fixed becomes a constant,
 * and what several nodes compute, as the layers of a decoder do with its positions, is computed once. */
#include "rewrites/run/specializer.h"

/* The small constants and the nodes of one graph so far. */
typedef struct Seen {
    Specializer *s;
    Table constants, nodes;
} Seen;

static uint64_t hash_dims(uint64_t hash, const Dim *dims, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        hash = hash_mix(hash, (uint64_t)dims[i].offset);
    return hash;
}

static bool dims_are_identical(const Dim *a, const Dim *b, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (!dim_identical(a[i], b[i]))
            return false;
    return true;
}

static bool has_same_contents(const void *value, const void *other)
{
    const Meta *a = &((const Value *)value)->meta;
    const Meta *b = &((const Value *)other)->meta;
    return a->dtype == b->dtype && a->rank == b->rank && dims_are_identical(a->dims, b->dims, a->rank) &&
           dims_are_identical(a->contents, b->contents, meta_constant_count(a));
}

static bool has_fixed_contents(const Meta *meta)
{
    int64_t count = meta->contents ? meta_constant_count(meta) : 0;
    for (int64_t i = 0; i < count; i++)
        if (!dim_is_constant(meta->contents[i]))
            return false;
    return meta->contents != NULL;
}

static Value *as_constant(Specializer *s, const Meta *meta)
{
    int64_t count = meta_constant_count(meta);
    int64_t dims[MAX_RANK];
    for (int axis = 0; axis < meta->rank; axis++)
        dims[axis] = meta->dims[axis].offset;
    Tensor tensor = tensor_allocate(s->model->arena, meta->dtype, dims, meta->rank);
    for (int64_t i = 0; i < count; i++)
        tensor_set_int(&tensor, i, meta->contents[i].offset);
    return specializer_add_constant(s, &tensor);
}

/* The one constant that stands for all values with these contents, or |value| itself if they are not fixed. */
static Value *shared_constant(Seen *seen, Value *value)
{
    const Meta *meta = &value->meta;
    if (!has_fixed_contents(meta))
        return value;
    uint64_t hash = hash_dims((uint64_t)meta->rank, meta->contents, meta_constant_count(meta));
    Value *constant = table_find(&seen->constants, hash, has_same_contents, value);
    if (!constant) {
        constant = as_constant(seen->s, meta);
        table_insert(seen->s->scratch, &seen->constants, hash, constant);
    }
    return constant;
}

static bool does_the_same(const void *earlier, const void *later)
{
    const Node *a = earlier;
    const Node *b = later;
    if (a->input_count != b->input_count || a->output_count != b->output_count || !op_equal(&a->op, &b->op))
        return false;
    for (int i = 0; i < a->input_count; i++)
        if (node_input(a, i) != node_input(b, i))
            return false;
    for (int i = 0; i < a->output_count; i++)
        if (!a->outputs[i] != !b->outputs[i])
            return false;
    return true;
}

static Node *first_with_operands(Seen *seen, Node *node)
{
    uint64_t hash = op_hash(&node->op);
    for (int i = 0; i < node->input_count; i++)
        hash = hash_mix(hash, node_input(node, i) ? node_input(node, i)->id : UINT64_MAX);
    Node *first = table_find(&seen->nodes, hash, does_the_same, node);
    if (!first)
        table_insert(seen->s->scratch, &seen->nodes, hash, node);
    return first ? first : node;
}

static void merge_node(Seen *seen, Node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && node_input(node, i)->constant)
            node_set_input(node, i, shared_constant(seen, node_input(node, i)));
    const Node *twin = first_with_operands(seen, node);
    for (int i = 0; i < node->output_count; i++) {
        Value *first = node->outputs[i] ? shared_constant(seen, twin->outputs[i]) : NULL;
        if (first != node->outputs[i])
            specializer_replace(seen->s, node->outputs[i], first);
    }
}

/* specializer_replace() may add an Identity for a body's output, which has to stay. */
static bool may_merge(const Node *node)
{
    return node_may_be_specialized(node) && node->body_count == 0 && !node_has_trait(node, OP_IMPURE) &&
           node->op.kind != OP_CONSTANT && node->op.kind != OP_IDENTITY;
}

static void merge_within(Specializer *s, Graph *graph)
{
    Seen seen = {s};
    FOR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->body_count; i++)
            merge_within(s, node->bodies[i]);
        if (may_merge(node))
            merge_node(&seen, node);
    }
}

void merge_repeated_work(Specializer *s)
{
    /* With the facts, a Reshape's target could be replaced by what the Reshape needs, and wrong sizes would pass. */
    arena_destroy(s->analysis->arena);
    s->analysis = analysis_create(arena_create(s->model->arena), s->model, (AnalysisOptions){0});
    analysis_run(s->analysis);
    s->is_edited = true;
    merge_within(s, s->model->graph);
}
