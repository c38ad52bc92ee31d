/* Bodies in general, and calls. */
#include "infer/control.h"

#include "op/expansion.h"

bool infer_body(Analysis *analysis, Graph *body)
{
    AnalysisState *state = analysis->state;
    bool outer_failed = state->failed;
    state->failed = false;
    describe_constants(analysis, body);
    if (analysis->visit_body && !state->guesses && !state->calls)
        analysis->visit_body(analysis->context, body);
    else
        infer_nodes(analysis, body);
    body->never_runs = state->failed;
    state->failed = outer_failed;
    return !body->never_runs;
}

const Meta *body_result(Infer *in, const Graph *body, int index)
{
    Value *value = node_input(body->result, index);
    return value ? read_meta(in->analysis, in->scratch, value) : ARENA_NEW(in->scratch, Meta);
}

Meta operand_meta(const Infer *in, int operand)
{
    return infer_input(in, operand) ? *in->inputs[operand] : (Meta){0};
}

Status infer_unknown_bodies(Infer *in)
{
    for (int i = 0; i < in->node->body_count; i++) {
        Graph *body = in->node->bodies[i];
        dim_scope_enter(in->dims);
        for (size_t j = 0; j < body->inputs.count; j++) {
            const Declared *declared = body->inputs.items[j]->declared;
            Meta type = declared ? (Meta){declared->kind, declared->dtype} : (Meta){0};
            value_set_meta(in->analysis, body->inputs.items[j], type);
        }
        infer_body(in->analysis, body);
        dim_scope_leave(in->dims);
    }
    return STATUS_OK;
}

/* Keeps the items that are equal in |other| and can be spelled in a scope of |depth|. Says whether all were. */
static bool keep_common(Infer *in, int depth, const Dim **items, const Dim *other, int64_t count)
{
    Dim *kept = arena_copy(in->scratch, *items, (size_t)count * sizeof(Dim));
    bool all = true;
    for (int64_t i = 0; i < count; i++) {
        if (dim_is_unknown(kept[i]))
            continue;
        bool equal =
            dim_identical(kept[i], other[i]) || (dim_is_total(kept[i]) && infer_proves_equal(in, kept[i], other[i]));
        if (!equal || dim_depth(kept[i]) > depth) {
            kept[i] = DIM_UNKNOWN;
            all = false;
        }
    }
    *items = kept;
    return all;
}

bool cover(Infer *in, Meta *meta, const Meta *other)
{
    int depth = dim_scope_depth(in->dims) - 1;
    if (!meta->ranked)
        return true;
    bool same_rank = other->ranked && other->rank == meta->rank && other->kind == meta->kind;
    bool same_dims = same_rank && keep_common(in, depth, &meta->dims, other->dims, meta->rank);
    if (!same_rank) {
        *meta = (Meta){meta->kind, meta->dtype};
        return false;
    }
    if (meta->contents && same_dims && other->contents && meta_constant_count(meta) == meta_constant_count(other))
        return keep_common(in, depth, &meta->contents, other->contents, meta_constant_count(meta));
    bool unchanged = same_dims && !meta->contents;
    meta->contents = NULL;
    return unchanged;
}

Dim scalar_operand(Infer *in, int operand)
{
    const Meta *meta = infer_input(in, operand);
    return meta && meta_constant_count(meta) == 1 ? infer_element(in, operand, 0) : DIM_UNKNOWN;
}

/* The body always runs, so it shares the caller's scope. It is not offered for rewriting. */
static Status infer_call(Infer *in, Meta *out)
{
    Graph *body = in->node->bodies[0];
    for (size_t i = 0; i < body->inputs.count; i++)
        value_set_meta(in->analysis, body->inputs.items[i], operand_meta(in, (int)i));
    bool learn_facts = in->analysis->options.learn_facts;
    if (in->node->composite && in->node->composite->expansion->is_lenient)
        in->analysis->options.learn_facts = false;
    in->analysis->state->calls++;
    bool runs = infer_body(in->analysis, body);
    in->analysis->state->calls--;
    in->analysis->options.learn_facts = learn_facts;
    for (int i = 0; i < in->output_count; i++)
        out[i] = *body_result(in, body, i);
    return runs ? STATUS_OK : REJECT(in, "its body can never run");
}

Status infer_control(Infer *in, const Op *op, Meta *out)
{
    if (op->kind == OP_IF)
        return infer_if(in, out);
    if (op->kind == OP_OPAQUE || in->node->body_count != 1)
        return infer_unknown_bodies(in);
    if (op->kind == OP_LOOP)
        return infer_loop(in, out);
    return op->kind == OP_SCAN ? infer_scan(in, &op->scan, out) : infer_call(in, out);
}
