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
            VECTOR_PUSH(rw->scratch, &pending, source_node_of(node_input(node, i)));
    }
}

/* After no trip, ONNX Runtime shapes a stacked output by what it inferred of the body's result while loading. */
static void pin_if_shape_may_change(void *context, Node *node)
{
    if (node->op.kind != OP_LOOP)
        return;
    const Graph *body = node->bodies[0];
    int carried = (int)body->inputs.count - LOOP_CARRIED;
    for (int i = carried; i >= 0 && i < node->output_count && i + 1 < graph_output_count(body); i++) {
        const Value *stacked = node->outputs[i];
        const Value *result = graph_output(body, i + 1);
        bool may_make_no_trip = stacked && stacked->use_count > 0 && !stacked->meta.ranked;
        if (may_make_no_trip && result && is_sharper_than_declared(result))
            pin_with_sources(context, node);
    }
}

/* A body that can never run goes with its owner. Where that is pinned, or is a Scan, which no rule removes, the body's
 * error must stay hidden from a runtime that checks shapes on loading. */
static void pin_if_failing_body_stays(void *context, Node *node)
{
    bool has_failing_body = false;
    for (int i = 0; i < node->body_count; i++)
        has_failing_body |= node->bodies[i]->never_runs;
    bool stays = false;
    for (const Node *owner = node; has_failing_body && owner; owner = owner->graph->owner) {
        if (owner->composite)
            return; /* its body is not saved */
        stays |= owner->pinned || node->op.kind == OP_SCAN;
    }
    if (stays)
        pin_with_sources(context, node);
}

/* Both lists are by node id. */
typedef struct LoadChecks {
    Rewriter *rw;
    bool has_opaque;
    bool *may_sharpen;  /* folding may show a runtime more of its outputs' shapes */
    bool *feeds_branch; /* it lies in a body that need not run, or such a node depends on it */
} LoadChecks;

static void mark_sharpening(void *context, Node *node)
{
    LoadChecks *checks = context;
    checks->has_opaque |= node->op.kind == OP_OPAQUE;
    bool may_sharpen = node->body_count > 0 && !node->composite;
    for (int i = 0; i < node->input_count; i++) {
        const Value *operand = node_input(node, i);
        const Node *source = source_node_of(operand);
        may_sharpen |= operand && !operand->constant && op_is_sizing_operand(node->op.kind, i);
        may_sharpen |= source && checks->may_sharpen[source->id];
    }
    checks->may_sharpen[node->id] = may_sharpen;
}

/* Goes backwards, so that a node's readers come before it. */
static void pin_before_unknown_operators(LoadChecks *checks, const Graph *graph, bool feeds_branch)
{
    for (const Node *node = graph->result; node; node = node->previous) {
        bool is_checked = feeds_branch || checks->feeds_branch[node->id];
        for (int i = 0; i < node->body_count; i++)
            pin_before_unknown_operators(checks, node->bodies[i], is_checked || node->op.kind != OP_CALL);
        for (int i = 0; is_checked && i < node->input_count; i++) {
            Node *source = source_node_of(node_input(node, i));
            if (source)
                checks->feeds_branch[source->id] = true;
            if (source && node->op.kind == OP_OPAQUE && checks->may_sharpen[source->id])
                pin_with_sources(checks->rw, source);
        }
    }
}

void pin_shapes_inferred_on_loading(Rewriter *rw)
{
    Graph *graph = rw->model->graph;
    graph_walk(graph, pin_if_shape_may_change, rw);
    graph_walk(graph, pin_if_failing_body_stays, rw);
    /* A runtime refuses a model with a node whose shapes cannot fit, even in a branch that is never taken. We remove
     * such a branch, but cannot tell it from a sound one where an unknown operator is in it or leads to it. */
    LoadChecks checks = {rw, .may_sharpen = ARENA_ARRAY(rw->scratch, bool, rw->model->node_count),
                         .feeds_branch = ARENA_ARRAY(rw->scratch, bool, rw->model->node_count)};
    graph_walk(graph, mark_sharpening, &checks);
    if (checks.has_opaque)
        pin_before_unknown_operators(&checks, graph, false);
    arena_clear(rw->scratch);
}
