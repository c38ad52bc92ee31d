#include "rewrites/run/layout/layout.h"

Value *layout_apply(Layout *layout, Op op, Value *const *inputs, int input_count)
{
    return add_before(layout->s, layout->node, &op, inputs, input_count);
}

Value *layout_integers(Layout *layout, const int64_t *items, int count)
{
    return specializer_add_constant(layout->s, model_int_tensor(layout->s->model, DTYPE_I64, 1, items, count));
}

static Value *axis_range(Layout *layout, int first, int count)
{
    int64_t axes[MAX_RANK] = {0};
    for (int i = 0; i < count; i++)
        axes[i] = first + i;
    return layout_integers(layout, axes, count);
}

Value *layout_unsqueeze(Layout *layout, Value *x, int first, int count)
{
    return count ? LAYOUT_APPLY(layout, (Op){OP_UNSQUEEZE}, x, axis_range(layout, first, count)) : x;
}

static Twin find_twin(const Layout *layout, const Value *value)
{
    return value && value->id < layout->twins.count ? layout->twins.items[value->id] : (Twin){0};
}

static void note_twin(Layout *layout, const Value *value, Twin twin)
{
    while (layout->twins.count <= value->id)
        VECTOR_PUSH(layout->s->scratch, &layout->twins, (Twin){0});
    layout->twins.items[value->id] = twin;
}

Value *layout_source(const Layout *layout, const Value *value)
{
    Twin twin = find_twin(layout, value);
    return twin.is_source ? twin.value : NULL;
}

static bool are_unit_axes(const Meta *meta, int first, int end)
{
    for (int axis = first; axis < end; axis++) {
        if (!meta->ranked || !dim_is(meta->dims[axis], 1))
            return false;
    }
    return true;
}

/* Applies |transpose|, which swaps the axes from 1 up to |middle| with those after them. Where one of the two groups
 * has a single element, views do that without a copy. */
static Value *swap_axis_groups(Layout *layout, Value *x, Op transpose)
{
    int rank = transpose.transpose.perm.count;
    int middle = (int)transpose.transpose.perm.items[1];
    if (are_unit_axes(&x->meta, 1, middle)) {
        Value *rest = LAYOUT_APPLY(layout, (Op){OP_SQUEEZE}, x, axis_range(layout, 1, middle - 1));
        return layout_unsqueeze(layout, rest, 1 + rank - middle, middle - 1);
    }
    if (are_unit_axes(&x->meta, middle, rank)) {
        Value *rest = LAYOUT_APPLY(layout, (Op){OP_SQUEEZE}, x, axis_range(layout, middle, rank - middle));
        return layout_unsqueeze(layout, rest, 1, rank - middle);
    }
    return LAYOUT_APPLY(layout, transpose, x);
}

/* The operand of the Transpose that makes |value|, if that is its twin. */
static Value *transposed_twin(const Value *value)
{
    const Node *node = specializable_producer(value, OP_TRANSPOSE);
    int rank = value->meta.rank;
    if (!node || node->op.transpose.perm.count != rank)
        return NULL;
    for (int axis = 0; axis < rank; axis++) {
        if (node->op.transpose.perm.items[axis] != channels_last_axis(axis, rank))
            return NULL;
    }
    return node_input(node, 0);
}

Value *layout_twin(Layout *layout, Value *value)
{
    Value *twin = find_twin(layout, value).value;
    if (twin && value_is_visible(twin, layout->node))
        return twin;
    twin = transposed_twin(value);
    if (!twin)
        twin = swap_axis_groups(layout, value, transpose_to_channels_last(layout->s->model->arena, value->meta.rank));
    note_twin(layout, value, (Twin){twin, false});
    return twin;
}

void layout_replace(Layout *layout, int index, Value *twin)
{
    Value *old = layout->node->outputs[index];
    Value *result =
        swap_axis_groups(layout, twin, transpose_to_channels_first(layout->s->model->arena, old->meta.rank));
    value_store_meta(result, old->meta);
    note_twin(layout, result, (Twin){twin, true});
    specializer_replace(layout->s, old, result);
}

Value **layout_operands(Layout *layout, int count)
{
    const Node *node = layout->node;
    Value **inputs = ARENA_ARRAY(layout->s->scratch, Value *, larger(count, node->input_count));
    inputs[0] = layout_twin(layout, node_input(node, 0));
    for (int i = 1; i < node->input_count; i++)
        inputs[i] = node_input(node, i);
    return inputs;
}

void layout_remake(Layout *layout, const Op *op, Value *const *inputs, int input_count)
{
    Node *old = layout->node;
    Node *made = specializer_add_node(layout->s, old, old, op, inputs, input_count, old->output_count);
    for (int i = 0; i < old->output_count; i++) {
        if (old->outputs[i] && old->outputs[i]->meta.rank == 0) /* as the scale of a DynamicQuantizeLinear */
            specializer_replace(layout->s, old->outputs[i], made->outputs[i]);
        else if (old->outputs[i])
            layout_replace(layout, i, made->outputs[i]);
    }
}

static bool has_known_ranks(const Node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        if (node_input(node, i) && !node_input(node, i)->meta.ranked)
            return false;
    }
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && !node->outputs[i]->meta.ranked)
            return false;
    }
    return true;
}

static void visit_node(void *context, Node *node)
{
    Layout *layout = context;
    if (!node_may_be_specialized(node) || !node_input(node, 0) || !node_output(node, 0) || !has_known_ranks(node))
        return;
    layout->node = node;
    carry_windows(layout);
    carry_elementwise(layout);
    carry_along_axes(layout);
    carry_views(layout);
}

void put_channels_last(Specializer *s)
{
    if (s->is_on_cpu)
        graph_walk(s->model->graph, visit_node, &(Layout){.s = s});
}
