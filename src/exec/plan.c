#include "exec/plan.h"

#include "exec/forecast.h"
#include "exec/fuse.h"

#define MOST_RESERVED_BYTES ((size_t)1 << 30) /* larger models have weights that fill huge pages by themselves */

struct Planner {
    Machine *machine;
    Schedule *whole;

    /* These last while the same inputs are given, with the same types. */
    Arena *arena;
    Datum *inputs;
    Forecast *forecast;    /* NULL before the first run */
    WeightCache **weights; /* by step of |whole| */

    /* These last until some sizes break a fusion, as when a dim that was 1 starts to broadcast. */
    Arena *fusion_arena;
    Fusions *fusions; /* NULL until the steps are chosen */
    Schedule schedule;
};

/* The operand that a kernel may rearrange once and for all, or NULL. */
static const Value *packed_weights(const Step *step)
{
    bool packs = op_has_trait(step->op->kind, OP_PACKS_WEIGHTS) && step->input_count > PACKED_OPERAND;
    return packs ? step->inputs[PACKED_OPERAND] : NULL;
}

static WeightCache *new_cache(Arena *arena)
{
    WeightCache *cache = ARENA_NEW(arena, WeightCache);
    cache->arena = arena;
    return cache;
}

static void cache_stored_weights(Arena *arena, Schedule *schedule)
{
    for (size_t i = 0; i < schedule->count; i++) {
        Step *step = &schedule->steps[i];
        step->weights = packed_weights(step) && value_is_stored(packed_weights(step)) ? new_cache(arena) : NULL;
        for (int body = 0; body < step->node->body_count; body++)
            cache_stored_weights(arena, &step->bodies[body]);
    }
}

/* Packed weights are read from end to end at every run, which is faster when they lie together. */
static void reserve_for_weights(Arena *arena, const Schedule *schedule)
{
    size_t bytes = 0;
    for (size_t i = 0; i < schedule->count && bytes < MOST_RESERVED_BYTES; i++) {
        const Value *weights = packed_weights(&schedule->steps[i]);
        bytes += weights && weights->constant ? tensor_bytes(weights->constant) : 0;
    }
    bytes = bytes < MOST_RESERVED_BYTES ? bytes : MOST_RESERVED_BYTES;
    arena_reserve(arena, bytes + bytes / 2); /* packing pads them */
}

Planner *planner_create(Machine *machine, Schedule *schedule)
{
    Planner *planner = ARENA_NEW(machine->arena, Planner);
    planner->machine = machine;
    planner->whole = schedule;
    planner->arena = arena_create(machine->arena);
    Arena *weights = arena_create(machine->arena);
    cache_stored_weights(weights, schedule);
    if (!machine->options.device)
        reserve_for_weights(weights, schedule);
    return planner;
}

static bool has_same_inputs(const Planner *planner, const Datum *inputs)
{
    for (size_t i = 0; i < planner->whole->graph->inputs.count; i++) {
        const Datum *planned = &planner->inputs[i];
        if (planned->is_sequence != inputs[i].is_sequence || planned->tensor.dtype != inputs[i].tensor.dtype)
            return false;
    }
    return true;
}

/* Weights that are computed, or are the defaults of inputs, are constant only while this forecast holds. */
static void cache_forecast_weights(Planner *planner)
{
    const Schedule *whole = planner->whole;
    planner->weights = ARENA_ARRAY(planner->arena, WeightCache *, whole->count);
    for (size_t i = 0; i < whole->count; i++) {
        const Value *weights = packed_weights(&whole->steps[i]);
        planner->weights[i] = whole->steps[i].weights;
        if (weights && !planner->weights[i] && planner->forecast->knowledge[weights->id] == KNOWS_FOR_EVERY_SIZE)
            planner->weights[i] = new_cache(planner->arena);
    }
}

static void start_plan(Planner *planner, const Datum *inputs, Live *const *arguments)
{
    if (planner->forecast)
        forecast_release(planner->forecast);
    arena_clear(planner->arena);
    planner->inputs = arena_copy(planner->arena, inputs, planner->whole->graph->inputs.count * sizeof *inputs);
    planner->forecast = forecast_create(planner->arena, planner->machine, planner->whole, inputs, arguments);
    planner->fusion_arena = arena_create(planner->arena);
    planner->fusions = NULL;
    cache_forecast_weights(planner);
}

static void mark_needed(bool *is_needed, Value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i])
            is_needed[values[i]->id] = true;
}

static bool has_needed_output(const bool *is_needed, const Step *step)
{
    for (int i = 0; i < step->output_count; i++)
        if (step->outputs[i] && is_needed[step->outputs[i]->id])
            return true;
    return false;
}

/* By step. The forecast stands in for those that it computes, and for those of which only the shapes matter. */
static bool *find_steps_to_run(Arena *arena, const Forecast *forecast)
{
    const Schedule *whole = forecast->whole;
    bool *runs = ARENA_ARRAY(arena, bool, whole->count);
    bool *is_needed = ARENA_ARRAY(arena, bool, whole->graph->model->value_count);
    for (int i = 0; i < graph_output_count(whole->graph); i++)
        mark_needed(is_needed, (Value *[]){graph_output(whole->graph, i)}, 1);
    for (size_t i = whole->count; i-- > 0;) {
        const Step *step = &whole->steps[i];
        bool has_effect = op_has_trait(step->op->kind, OP_IMPURE) || has_needed_output(is_needed, step);
        runs[i] =
            forecast->step_knowledge[i] == KNOWS_NOTHING || (forecast->step_knowledge[i] == KNOWS_SHAPE && has_effect);
        if (!runs[i])
            continue;
        mark_needed(is_needed, step->inputs, (size_t)step->input_count);
        mark_needed(is_needed, step->captures.items, step->captures.count);
    }
    return runs;
}

static void choose_steps(Planner *planner)
{
    const Schedule *whole = planner->whole;
    const Forecast *forecast = planner->forecast;
    Arena *arena = planner->fusion_arena;
    Schedule *schedule = &planner->schedule;
    arena_clear(arena);
    *schedule = (Schedule){whole->graph, ARENA_ARRAY(arena, Step, whole->count), .is_kept = forecast->is_kept};
    const bool *runs = find_steps_to_run(arena, forecast);
    for (size_t i = 0; i < whole->count; i++) {
        if (!runs[i])
            continue;
        Step *step = &schedule->steps[schedule->count++];
        *step = whole->steps[i];
        step->weights = planner->weights[i];
        step->prepared = forecast->step_knowledge[i] == KNOWS_SHAPE ? &forecast->prepared[i] : NULL;
    }
    planner->fusions = fuse_steps(arena, planner->machine->options.device, forecast->shapes, schedule);
    schedule_update_lifetimes(arena, schedule);
}

static void reuse_defaults(const Planner *planner, Live **arguments)
{
    const Values *inputs = &planner->whole->graph->inputs;
    for (size_t i = 0; i < inputs->count; i++) {
        if (!planner->forecast->is_kept[inputs->items[i]->id])
            continue;
        live_release(planner->machine->store, arguments[i]);
        arguments[i] = live_retain(planner->machine->slots[inputs->items[i]->id]);
    }
}

Status planner_prepare(Planner *planner, const Datum *inputs, Live **arguments, const Schedule **out)
{
    if (!planner->forecast || !has_same_inputs(planner, inputs))
        start_plan(planner, inputs, arguments);
    Forecast *forecast = planner->forecast;
    TRY(forecast_update(forecast, arguments));
    if (!planner->fusions)
        store_free_idle(planner->machine->store);
    if (!planner->fusions || !fusions_hold(planner->fusions, forecast->resized.items, forecast->resized.count))
        choose_steps(planner);
    reuse_defaults(planner, arguments);
    *out = &planner->schedule;
    return STATUS_OK;
}
