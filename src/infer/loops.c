/* Loop and Scan: a guess at what the trips leave unchanged is weakened until the body proves it. */
#include "infer/control.h"

enum {
    MAX_GUESSES = 4,        /* passes over a loop's body in search of what its trips leave unchanged */
    MAX_NESTED_GUESSES = 2, /* deeper loops make no guesses, so that the passes do not multiply */
};

/* The body's inputs from |first_carried| on receive its first |carried_count| results of the trip before. */
typedef struct Iteration {
    Graph *body;
    Meta *inputs; /* a guess that holds on the first trip */
    int first_carried, carried_count;
    const Dim *limit; /* for a Loop, whose input 0 counts the trips: their greatest number, or DIM_UNKNOWN */
    Meta *results;    /* what holds for the body's results on every trip */
    bool runs;
} Iteration;

static void number_the_trip(Infer *in, Value *counter, Dim limit)
{
    Dim trip = value_element_symbol(in->analysis, counter, DTYPE_I64, 0);
    dim_assume_less_equal(in->dims, DIM_ZERO, trip);
    dim_assume_less_equal(in->dims, trip, dim_constant(BEYOND_ANY_SIZE));
    if (!dim_is_unknown(limit))
        dim_assume_less_equal(in->dims, dim_add(in->dims, trip, DIM_ONE), limit);
    Meta meta = counter->meta;
    meta.contents = &trip;
    value_set_meta(in->analysis, counter, meta);
}

/* One pass over the body. Says whether the carried values met the guess, which is weakened otherwise. */
static bool infer_trip(Infer *in, Iteration *loop)
{
    Graph *body = loop->body;
    dim_scope_enter(in->dims);
    for (size_t i = 0; i < body->inputs.count; i++) {
        loop->inputs[i].constant = NULL;
        value_set_meta(in->analysis, body->inputs.items[i], loop->inputs[i]);
    }
    if (loop->limit)
        number_the_trip(in, body->inputs.items[0], *loop->limit);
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
    state->guesses++;
    state->muted++;
    for (int guess = 0; guess < MAX_GUESSES && !stable && state->guesses <= MAX_NESTED_GUESSES; guess++)
        stable = infer_trip(in, loop);
    state->guesses--;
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

Status infer_loop(Infer *in, Meta *out)
{
    static const Dim truth = {.offset = 1};
    Graph *body = in->node->bodies[0];
    int carried = (int)body->inputs.count - LOOP_CARRIED;
    if (carried < 0 || (carried > 0 && in->input_count != LOOP_CARRIED + carried) || in->output_count < carried ||
        graph_output_count(body) <= in->output_count)
        return infer_unknown_bodies(in);
    Dim limit = scalar_operand(in, LOOP_TRIPS);
    Iteration loop = {body, ARENA_ARRAY(in->scratch, Meta, LOOP_CARRIED + carried), LOOP_CONDITION, carried + 1,
                      &limit};
    loop.inputs[LOOP_TRIPS] = loop_counter(body->inputs.items[LOOP_TRIPS], DTYPE_I64);
    loop.inputs[LOOP_CONDITION] = loop_counter(body->inputs.items[LOOP_CONDITION], DTYPE_BOOL);
    loop.inputs[LOOP_CONDITION].contents = &truth;
    for (int i = LOOP_CARRIED; i < LOOP_CARRIED + carried; i++)
        loop.inputs[i] = operand_meta(in, i);
    infer_iteration(in, &loop);

    bool entered = (!infer_input(in, LOOP_CONDITION) || proves_true(in, in->inputs[LOOP_CONDITION])) &&
                   (!infer_input(in, LOOP_TRIPS) || infer_proves_at_least(in, limit, 1));
    Dim trips = proves_true(in, &loop.results[0]) ? limit : DIM_UNKNOWN;
    for (int i = 0; i < in->output_count; i++) {
        if (i < carried)
            out[i] = loop.inputs[LOOP_CARRIED + i];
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
    if (dim_is_unknown(*length))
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

Status infer_scan(Infer *in, const ScanParams *params, Meta *out)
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
        Meta operand = operand_meta(in, i);
        loop.inputs[i] = operand;
        if (i >= carried)
            TRY(scanned_slice(in, &operand, listed_axis(params->input_axes, i - carried), &length, &loop.inputs[i]));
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
    return entered && !loop.runs ? REJECT(in, "its body can never run") : STATUS_OK;
}
