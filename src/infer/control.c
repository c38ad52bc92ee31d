/* Nodes with bodies. What is learned in a body that need not run stays in its scope. */
#include "infer/state.h"

enum {
    MAX_TRIALS = 4,        /* passes over a loop's body in search of what its trips leave unchanged */
    MAX_NESTED_TRIALS = 2, /* deeper loops make no guesses, so that the passes do not multiply */
};

static const Meta nothing_known;

/* Infers |body| in the current scope. False when one of its nodes can never run. */
static bool infer_body(Analysis *analysis, Graph *body)
{
    AnalysisState *state = analysis->state;
    bool outer_failed = state->failed;
    state->failed = false;
    describe_constants(analysis, body);
    if (analysis->visit_body && !state->trials && !state->calls)
        analysis->visit_body(analysis->context, body);
    else
        infer_nodes(analysis, body);
    bool runs = !state->failed;
    state->failed = outer_failed;
    return runs;
}

static const Meta *body_result(Infer *in, const Graph *body, int index)
{
    Value *value = node_input(body->result, index);
    return value ? read_meta(in->analysis, in->scratch, value) : &nothing_known;
}

/* For bodies that run in a way that we do not know. */
static Status infer_unknown_bodies(Infer *in)
{
    for (int i = 0; i < in->node->body_count; i++) {
        Graph *body = in->node->bodies[i];
        dim_scope_enter(in->dims);
        for (size_t j = 0; j < body->inputs.count; j++) {
            const Declared *declared = body->inputs.items[j]->declared;
            body->inputs.items[j]->meta = declared ? (Meta){declared->kind, declared->dtype} : nothing_known;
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
        if (dim_identical(kept[i], DIM_UNKNOWN))
            continue;
        if (dim_depth(in->dims, kept[i]) > depth || !infer_proves_equal(in, kept[i], other[i])) {
            kept[i] = DIM_UNKNOWN;
            all = false;
        }
    }
    *items = kept;
    return all;
}

/* Weakens |meta| until it holds for |other| too, by the facts of the current scope, and has no symbol of that scope.
 * Says whether it already did. */
static bool cover(Infer *in, Meta *meta, const Meta *other)
{
    int depth = dim_scope_depth(in->dims) - 1;
    if (!meta->ranked)
        return true;
    bool same_rank = other->ranked && other->rank == meta->rank && other->kind == meta->kind;
    bool same_dims = same_rank && keep_common(in, depth, &meta->dims, other->dims, meta->rank);
    if (!same_rank || (!same_dims && meta->kind == TYPE_SEQUENCE)) {
        *meta = (Meta){meta->kind, meta->dtype};
        return false;
    }
    if (meta->contents && same_dims && other->contents && meta_constant_count(meta) == meta_constant_count(other))
        return keep_common(in, depth, &meta->contents, other->contents, meta_constant_count(meta));
    bool unchanged = same_dims && !meta->contents;
    meta->contents = NULL;
    return unchanged;
}

/* The one element of an operand, or DIM_UNKNOWN. */
static Dim scalar_operand(Infer *in, int operand)
{
    return meta_constant_count(in->inputs[operand]) == 1 ? infer_element(in, operand, 0) : DIM_UNKNOWN;
}

/* ---- If ---- */

typedef struct Branch {
    bool runs;
    Meta *results;
} Branch;

/* Infers a branch under its condition. Each of |merged|, if given, is weakened to cover the branch's result. */
static Branch infer_branch(Infer *in, int index, Dim condition, Meta *merged)
{
    Graph *body = in->node->bodies[index];
    Dim wanted = dim_constant(index == 0);
    bool known = !dim_identical(condition, DIM_UNKNOWN);
    bool never_taken = known && dim_equal(in->dims, condition, wanted) == TRUTH_NO;
    dim_scope_enter(in->dims);
    if (known && in->analysis->options.learn_facts)
        dim_assume_equal(in->dims, condition, wanted);
    in->analysis->state->muted += never_taken;
    Branch branch = {infer_body(in->analysis, body) && !never_taken, ARENA_ARRAY(in->scratch, Meta, in->output_count)};
    in->analysis->state->muted -= never_taken;
    for (int i = 0; i < in->output_count; i++) {
        branch.results[i] = *body_result(in, body, i);
        if (merged)
            cover(in, &merged[i], &branch.results[i]);
    }
    dim_scope_leave(in->dims);
    return branch;
}

static Status infer_if(Infer *in, Meta *out)
{
    if (in->node->body_count != 2 || !infer_input(in, 0) || in->node->bodies[0]->inputs.count ||
        in->node->bodies[1]->inputs.count)
        return infer_unknown_bodies(in);
    Dim condition = in->inputs[0]->dtype == DTYPE_BOOL ? scalar_operand(in, 0) : DIM_UNKNOWN;
    Branch then_branch = infer_branch(in, 0, condition, NULL);
    for (int i = 0; i < in->output_count; i++)
        out[i] = then_branch.results[i];
    Branch else_branch = infer_branch(in, 1, condition, out);
    if (then_branch.runs && else_branch.runs)
        return STATUS_OK;
    if (!then_branch.runs && !else_branch.runs)
        return REJECT(in, "no branch that it can take can run");
    for (int i = 0; i < in->output_count; i++)
        out[i] = (then_branch.runs ? then_branch : else_branch).results[i];
    if (dim_identical(condition, DIM_UNKNOWN))
        return STATUS_OK;
    return infer_require(in, REQUIRE_EQUAL, condition, dim_constant(then_branch.runs),
                         "the condition and the only branch that can run");
}

/* ---- Loop and Scan ---- */

/* The body's inputs from |first_carried| on receive its first |carried_count| results of the trip before. */
typedef struct Iteration {
    Graph *body;
    Meta *inputs; /* a guess that holds on the first trip */
    int first_carried, carried_count;
    Meta *results; /* what holds for the body's results on every trip */
    bool runs;
} Iteration;

/* One pass over the body. Says whether the carried values met the guess, which is weakened otherwise. */
static bool infer_trip(Infer *in, Iteration *loop)
{
    Graph *body = loop->body;
    dim_scope_enter(in->dims);
    for (size_t i = 0; i < body->inputs.count; i++) {
        loop->inputs[i].constant = NULL;
        value_set_meta(in->analysis, body->inputs.items[i], loop->inputs[i]);
    }
    loop->runs = infer_body(in->analysis, body);
    bool stable = true;
    for (int i = 0; i < graph_output_count(body); i++) {
        const Meta *result = body_result(in, body, i);
        loop->results[i] = *result;
        cover(in, &loop->results[i], result);
        if (i < loop->carried_count)
            stable &= cover(in, &loop->inputs[loop->first_carried + i], result);
    }
    dim_scope_leave(in->dims);
    return stable;
}

static void infer_iteration(Infer *in, Iteration *loop)
{
    AnalysisState *state = in->analysis->state;
    loop->results = ARENA_ARRAY(in->scratch, Meta, graph_output_count(loop->body));
    bool stable = false;
    state->trials++;
    state->muted++;
    for (int trial = 0; trial < MAX_TRIALS && !stable && state->trials <= MAX_NESTED_TRIALS; trial++)
        stable = infer_trip(in, loop);
    state->trials--;
    state->muted--;
    for (int i = 0; i < loop->carried_count && !stable; i++) {
        Meta *carried = &loop->inputs[loop->first_carried + i];
        *carried = (Meta){carried->kind, carried->dtype};
    }
    /* The guess is proved by now, and stays so even where a rewritten body no longer shows it. */
    Meta *proved = arena_copy(in->scratch, loop->inputs, loop->body->inputs.count * sizeof(Meta));
    infer_trip(in, loop);
    loop->inputs = proved;
}

/* The results of all trips along a new axis. Runtimes disagree about its shape when there are none. */
static Status stack_trips(Infer *in, const Meta *result, int64_t along, Dim trips, bool entered, Meta *out)
{
    *out = (Meta){TYPE_TENSOR, result->dtype};
    if (!result->ranked || !entered)
        return STATUS_OK;
    int axis;
    TRY(infer_axis(in, along, result->rank + 1, &axis));
    Shape shape = {0};
    shape_append(&shape, result->dims, axis);
    shape_push(&shape, trips);
    shape_append(&shape, result->dims + axis, result->rank - axis);
    return infer_set_shape(in, out, &shape);
}

/* The trip number and the condition are scalars, unless the body declares vectors. */
static Meta loop_counter(const Value *input, DType dtype)
{
    static const Dim one = {.offset = 1};
    bool is_vector = input->declared && input->declared->ranked && input->declared->rank == 1;
    return (Meta){TYPE_TENSOR, dtype, true, is_vector, &one};
}

static bool proves_true(Infer *in, const Meta *meta)
{
    return meta->contents && meta_constant_count(meta) == 1 && infer_proves_at_least(in, meta->contents[0], 1);
}

static Status infer_loop(Infer *in, Meta *out)
{
    static const Dim truth = {.offset = 1};
    Graph *body = in->node->bodies[0];
    int carried = (int)body->inputs.count - 2;
    if (carried < 0 || (carried > 0 && in->input_count != carried + 2) || in->output_count < carried ||
        graph_output_count(body) <= in->output_count)
        return infer_unknown_bodies(in);
    Iteration loop = {body, ARENA_ARRAY(in->scratch, Meta, carried + 2), 1, carried + 1};
    loop.inputs[0] = loop_counter(body->inputs.items[0], DTYPE_I64);
    loop.inputs[1] = loop_counter(body->inputs.items[1], DTYPE_BOOL);
    loop.inputs[1].contents = &truth;
    for (int i = 2; i < carried + 2; i++)
        loop.inputs[i] = in->inputs[i] ? *in->inputs[i] : nothing_known;
    infer_iteration(in, &loop);

    Dim limit = infer_input(in, 0) ? scalar_operand(in, 0) : DIM_UNKNOWN;
    bool entered = (!infer_input(in, 1) || proves_true(in, in->inputs[1])) &&
                   (!infer_input(in, 0) || infer_proves_at_least(in, limit, 1));
    Dim trips = proves_true(in, &loop.results[0]) ? limit : DIM_UNKNOWN;
    for (int i = 0; i < in->output_count; i++) {
        if (i < carried)
            out[i] = loop.inputs[i + 2];
        else
            TRY(stack_trips(in, &loop.results[i + 1], 0, trips, entered, &out[i]));
    }
    return entered && !loop.runs ? REJECT(in, "its body can never run") : STATUS_OK;
}

/* What the body sees of a scanned operand. */
static Status scanned_slice(Infer *in, const Meta *x, int64_t along, Dim *length, Meta *slice)
{
    *slice = (Meta){TYPE_TENSOR, x->dtype};
    if (!x->ranked)
        return STATUS_OK;
    int axis;
    TRY(infer_axis(in, along, x->rank, &axis));
    if (dim_identical(*length, DIM_UNKNOWN))
        *length = x->dims[axis];
    TRY(infer_require(in, REQUIRE_EQUAL, *length, x->dims[axis], "the lengths of the scanned operands"));
    Shape shape = {0};
    shape_append(&shape, x->dims, axis);
    shape_append(&shape, x->dims + axis + 1, x->rank - axis - 1);
    return infer_set_shape(in, slice, &shape);
}

static int64_t listed_axis(IntList axes, int index)
{
    return index < axes.count ? axes.items[index] : 0;
}

static Status infer_scan(Infer *in, const ScanParams *params, Meta *out)
{
    Graph *body = in->node->bodies[0];
    if (params->num_scan_inputs < 1 || params->num_scan_inputs > in->input_count ||
        body->inputs.count != (size_t)in->input_count || graph_output_count(body) != in->output_count ||
        in->output_count < in->input_count - params->num_scan_inputs)
        return infer_unknown_bodies(in);
    int carried = in->input_count - (int)params->num_scan_inputs;
    Iteration loop = {body, ARENA_ARRAY(in->scratch, Meta, in->input_count), 0, carried};
    Dim length = DIM_UNKNOWN;
    for (int i = 0; i < in->input_count; i++) {
        const Meta *operand = in->inputs[i] ? in->inputs[i] : &nothing_known;
        loop.inputs[i] = *operand;
        if (i >= carried)
            TRY(scanned_slice(in, operand, listed_axis(params->input_axes, i - carried), &length, &loop.inputs[i]));
    }
    infer_iteration(in, &loop);

    bool entered = infer_proves_at_least(in, length, 1);
    for (int i = 0; i < in->output_count; i++) {
        if (i < carried)
            out[i] = loop.inputs[i];
        else
            TRY(stack_trips(in, &loop.results[i], listed_axis(params->output_axes, i - carried), length, entered,
                            &out[i]));
    }
    return STATUS_OK;
}

/* ---- Call ---- */

/* The body always runs, so it shares the caller's scope. It is not offered for rewriting. */
static Status infer_call(Infer *in, Meta *out)
{
    Graph *body = in->node->bodies[0];
    for (size_t i = 0; i < body->inputs.count; i++) {
        const Meta *operand = infer_input(in, (int)i);
        value_set_meta(in->analysis, body->inputs.items[i], operand ? *operand : nothing_known);
    }
    in->analysis->state->calls++;
    bool runs = infer_body(in->analysis, body);
    in->analysis->state->calls--;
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
