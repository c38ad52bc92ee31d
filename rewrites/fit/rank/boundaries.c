/* Tensors of a high rank that leave an If, or go round a Loop. They are merged on one side of the boundary and split on
 * the other, by views that are then lowered like any. */
#include "rewrites/fit/rank/lowering.h"

/* Neighbouring axes whose lengths follow from their product: at most one is dynamic, and none is 0. */
typedef struct Span {
    Meta meta;
    int first, last;
    int64_t fixed_product;
} Span;

static bool find_span(const Value *value, int max_rank, Span *span)
{
    const Meta *meta = &value->meta;
    int excess = meta->kind == TYPE_TENSOR && meta->ranked ? meta->rank - max_rank : 0;
    for (int last = meta->rank - 1; excess > 0 && last >= excess; last--) {
        *span = (Span){*meta, last - excess, last, 1};
        int dynamic = 0;
        bool overflows = false;
        for (int i = span->first; i <= last; i++) {
            if (dim_is_constant(meta->dims[i]))
                overflows |= __builtin_mul_overflow(span->fixed_product, meta->dims[i].offset, &span->fixed_product);
            else
                dynamic++;
        }
        if (dynamic <= 1 && span->fixed_product > 0 && !overflows)
            return true;
    }
    return false;
}

static Value *add_node(Fitting *fitting, Node *before, Op op, Value *const *inputs, int input_count)
{
    return node_add_output(node_create(before, &op, inputs, input_count, 1), 0, fitting_new_name(fitting));
}

static Value *add_integer(Node *before, int64_t integer)
{
    return graph_add_literal(before->graph, model_int_tensor(before->graph->model, DTYPE_I64, 1, &integer, 1));
}

static void merge_operand(Fitting *fitting, Node *node, int index, const Span *span)
{
    Op merge = {.kind = OP_MERGE_AXES, .merge_axes = {span->first, span->last}};
    node_set_input(node, index, add_node(fitting, node, merge, OPERANDS(node_input(node, index))));
}

static int merged_axis(const Span *span, int axis)
{
    if (axis > span->last)
        return axis - (span->last - span->first);
    return axis < span->first ? axis : span->first;
}

/* |merged| has become a tensor of lower rank. Its readers, which all stand at |before| or later, get it split. */
static void split_for_readers(Fitting *fitting, Node *before, Value *merged, const Span *span)
{
    Use *readers = merged->uses;
    Value *shape = add_node(fitting, before, op_shape(0, INT64_MAX), OPERANDS(merged));
    Value *entries[MAX_RANK];
    for (int i = 0; i < span->meta.rank; i++) {
        int axis = merged_axis(span, i);
        if (dim_is_constant(span->meta.dims[i])) {
            entries[i] = add_integer(before, span->meta.dims[i].offset);
            continue;
        }
        entries[i] = add_node(fitting, before, op_along(OP_GATHER, 0), OPERANDS(shape, add_integer(before, axis)));
        if (axis == span->first)
            entries[i] = add_node(fitting, before, PLAIN(OP_DIV),
                                  OPERANDS(entries[i], add_integer(before, span->fixed_product)));
    }
    Value *target = add_node(fitting, before, op_along(OP_CONCAT, 0), entries, span->meta.rank);
    Value *split = add_node(fitting, before, op_reshape(), OPERANDS(merged, target));
    for (Use *next; readers; readers = next) {
        next = readers->next;
        node_set_input(readers->node, use_index(readers), split);
    }
    split->name = merged->name;
    split->declared = merged->declared;
    merged->name = fitting_name_after(fitting, merged->name);
    merged->declared = NULL;
    merged->source = NULL;
}

bool merge_at_boundaries(Fitting *fitting, Node *node)
{
    bool is_loop = node->op.kind == OP_LOOP;
    if ((!is_loop && node->op.kind != OP_IF) || node->has_effect || !fitting->model->target.format->newest_opset)
        return false;
    Graph *body = node->bodies[0];
    bool has_merged = false;
    int count = is_loop ? node->input_count - LOOP_CARRIED : node->output_count;
    int first_result = is_loop ? 1 : 0; /* a Loop's body gives its condition first */
    for (int i = 0; i < count; i++) {
        Value *value = is_loop ? body->inputs.items[LOOP_CARRIED + i] : node->outputs[i];
        Span span;
        if (!value || !find_span(value, fitting->goal.max_rank, &span))
            continue;
        for (int k = 0; k < node->body_count; k++)
            merge_operand(fitting, node->bodies[k]->result, first_result + i, &span);
        if (is_loop) {
            merge_operand(fitting, node, LOOP_CARRIED + i, &span);
            split_for_readers(fitting, body->first, value, &span);
        }
        if (node_output(node, i))
            split_for_readers(fitting, node->next, node->outputs[i], &span);
        has_merged = true;
    }
    return has_merged;
}
