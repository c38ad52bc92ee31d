/* Folding leaves a body that always fails only in a pinned node, with all that hides its error from a runtime that
 * checks shapes on loading. Fitting may have replaced just that. No valid run enters the body, so any other will do. */
#include "rewrites/fit/fitting.h"

/* Where the body of a Loop or a Scan has the values that go from one trip to the next. They are its first results. */
typedef struct Carried {
    int first_input, count;
} Carried;

static Carried carried_by(const Node *node)
{
    int input_count = (int)node->bodies[0]->inputs.count;
    if (node->op.kind == OP_LOOP)
        return (Carried){LOOP_CONDITION, input_count - LOOP_CONDITION};
    if (node->op.kind == OP_SCAN)
        return (Carried){0, input_count - (int)node->op.scan.num_scan_inputs};
    return (Carried){0};
}

/* The node's output tells more than the result of a body that fails. A Loop has no output for its condition. */
static const Meta *type_of_result(const Node *node, const Graph *body, int index)
{
    const Value *output = node_output(node, index - (node->op.kind == OP_LOOP));
    return output ? &output->meta : &graph_output(body, index)->meta;
}

/* After no trip, a runtime shapes a stacked output by the body's result, and takes 0 for a dim that it does not know.
 */
static Tensor declared_for_stacking(const Value *result, DType dtype)
{
    const Declared *declared = result->declared;
    Tensor tensor = {dtype};
    for (; declared && tensor.rank < declared->rank && tensor.rank < MAX_RANK; tensor.rank++)
        tensor.dims[tensor.rank] = declared->dims[tensor.rank].size < 0 ? 0 : declared->dims[tensor.rank].size;
    return tensor;
}

static Value *stand_in(Expander *e, const Node *node, const Value *result, const Meta *type)
{
    if (type->kind == TYPE_SEQUENCE)
        return apply_op(e, (Op){OP_SEQUENCE_EMPTY, .cast = {type->dtype}}, NULL, 0, 1)[0];
    Value *zero = literal_number(e, type->dtype, 0);
    if (node->op.kind == OP_IF)
        return APPLY(e, PLAIN(OP_IDENTITY), zero);
    Tensor shape = declared_for_stacking(result, type->dtype);
    return APPLY(e, PLAIN(OP_EXPAND), zero, literal_ints(e, shape.dims, shape.rank));
}

static bool has_stand_ins(const Node *node, const Graph *body)
{
    for (int i = carried_by(node).count; i < graph_output_count(body); i++) {
        const Meta *type = type_of_result(node, body, i);
        if ((type->kind != TYPE_TENSOR && type->kind != TYPE_SEQUENCE) || !dtype_is_computable(type->dtype))
            return false;
    }
    return true;
}

static void blank_body(Fitting *fitting, const Node *node, Graph *body)
{
    Carried carried = carried_by(node);
    int count = graph_output_count(body);
    Node *last_failing = body->result->previous;
    Expander *e = expander_create(fitting->arena, body, fitting_namer(fitting));
    Value **results = ARENA_ARRAY(fitting->arena, Value *, count);
    for (int i = 0; i < count; i++)
        results[i] = i < carried.count ? body->inputs.items[carried.first_input + i]
                                       : stand_in(e, node, graph_output(body, i), type_of_result(node, body, i));
    graph_set_outputs(body, results, count);
    for (Node *old = last_failing, *previous; old; old = previous) {
        previous = old->previous;
        node_remove(old);
    }
}

static void blank_bodies_of(void *context, Node *node)
{
    bool has_plain_bodies = node->op.kind == OP_IF || node->op.kind == OP_LOOP || node->op.kind == OP_SCAN;
    for (int i = 0; has_plain_bodies && node->pinned && i < node->body_count; i++)
        if (node->bodies[i]->never_runs && has_stand_ins(node, node->bodies[i]))
            blank_body(context, node, node->bodies[i]);
}

void blank_failing_bodies(Fitting *fitting)
{
    graph_walk(fitting->model->graph, blank_bodies_of, fitting);
}
