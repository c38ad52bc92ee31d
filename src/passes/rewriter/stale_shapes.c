/* Runtimes act on the shapes that a file declares, right or wrong, and on those that they infer while loading it. This
 * file keeps a rewrite from giving either a new effect. */
#include <string.h>

#include "passes/state.h"

/* True also when no input has that name, since it then ties the dim to nothing. */
static bool is_named_after(Rewriter *rw, Dim dim, const char *name)
{
    const Values *inputs = &rw->model->graph->inputs;
    bool is_taken = false;
    for (size_t i = 0; i < inputs->count; i++) {
        const Value *input = inputs->items[i];
        for (int axis = 0; input->declared && input->meta.ranked && axis < input->declared->rank; axis++) {
            const char *own = input->declared->dims[axis].name;
            if (!own || strcmp(own, name) != 0)
                continue;
            if (dim_equal(rewriter_dims(rw), dim, input->meta.dims[axis]) == TRUTH_YES)
                return true;
            is_taken = true;
        }
    }
    return !is_taken;
}

bool declaration_is_confirmed(Rewriter *rw, const Value *value)
{
    const Declared *declared = value->declared;
    const Meta *meta = &value->meta;
    if (!declared || !declared->ranked || value->kind != VALUE_RESULT)
        return true;
    if (!meta->ranked || meta->rank != declared->rank)
        return false;
    for (int axis = 0; axis < meta->rank; axis++) {
        DeclaredDim claim = declared->dims[axis];
        if (claim.size >= 0 && dim_equal(rewriter_dims(rw), meta->dims[axis], dim_constant(claim.size)) != TRUTH_YES)
            return false;
        if (claim.name && !is_named_after(rw, meta->dims[axis], claim.name))
            return false;
    }
    return true;
}

bool may_gain_readers(Rewriter *rw, const Value *value)
{
    return declaration_is_confirmed(rw, value) || count_output_uses(value) == 0;
}

/* Whether we know a dim or the rank of |value| that its declaration leaves open. */
static bool is_sharper_than_declared(const Value *value)
{
    const Declared *declared = value->declared;
    const Meta *meta = &value->meta;
    if (!meta->ranked || !declared || !declared->ranked || declared->rank != meta->rank)
        return meta->ranked;
    for (int axis = 0; axis < meta->rank; axis++)
        if (dim_is_constant(meta->dims[axis]) && declared->dims[axis].size < 0)
            return true;
    return false;
}

static void pin_with_sources(Rewriter *rw, Node *node)
{
    Nodes pending = {0};
    VECTOR_PUSH(rw->scratch, &pending, node);
    while (pending.count > 0) {
        node = pending.items[--pending.count];
        if (!node || node->keeps_stored_shapes)
            continue;
        node->pinned = node->keeps_stored_shapes = true;
        for (int i = 0; i < node->body_count; i++)
            for (Node *inner = node->bodies[i]->first; inner; inner = inner->next)
                VECTOR_PUSH(rw->scratch, &pending, inner);
        for (int i = 0; i < node->input_count; i++)
            VECTOR_PUSH(rw->scratch, &pending, node_input(node, i) ? node_input(node, i)->producer : NULL);
    }
}

/* After no trip, ONNX Runtime shapes a stacked output by what it inferred of the body's result while loading. */
static void pin_if_shape_may_change(void *context, Node *node)
{
    if (node->op.kind != OP_LOOP)
        return;
    const Graph *body = node->bodies[0];
    int carried = (int)body->inputs.count - 2;
    for (int i = carried; i >= 0 && i < node->output_count && i + 1 < graph_output_count(body); i++) {
        const Value *stacked = node->outputs[i];
        const Value *result = graph_output(body, i + 1);
        bool may_make_no_trip = stacked && stacked->use_count > 0 && !stacked->meta.ranked;
        if (may_make_no_trip && result && is_sharper_than_declared(result))
            pin_with_sources(context, node);
    }
}

void pin_loops_without_trips(Rewriter *rw)
{
    graph_walk(rw->model->graph, pin_if_shape_may_change, rw);
    arena_clear(rw->scratch);
}
