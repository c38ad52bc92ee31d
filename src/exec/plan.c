#include "exec/plan.h"

#include "exec/evaluate.h"
#include "exec/fuse.h"
#include "infer/concrete.h"

enum {
    KEPT_PLANS = 8
};

typedef struct Ready {
    const Value *value;
    Live *live;
} Ready;

typedef struct Plan {
    Arena *arena;  /* NULL while the entry is unused */
    Datum *inputs; /* their types and shapes only */
    Live **fallbacks;
    VECTOR(Ready) ready;
    Schedule schedule;
} Plan;

struct Planner {
    Machine *machine;
    Schedule *schedule;
    Plan plans[KEPT_PLANS];
    size_t made;
};

/* How much of a value is known before the run. Each level includes those before it. */
typedef enum Knowledge {
    KNOWS_NOTHING,
    KNOWS_SHAPE,
    KNOWS_ELEMENTS, /* the machine holds them */
    KNOWS_FOR_EVERY_PLAN,
} Knowledge;

typedef struct Draft {
    Machine *machine;
    Plan *plan;
    Arena *arena, *step_arena;
    Knowledge *knowledge;  /* these two by value */
    const Tensor **shapes; /* NULL where unknown */
} Draft;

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

Planner *planner_create(Machine *machine, Schedule *schedule)
{
    Planner *planner = ARENA_NEW(machine->arena, Planner);
    planner->machine = machine;
    planner->schedule = schedule;
    cache_stored_weights(machine->arena, schedule);
    return planner;
}

static void learn(Draft *draft, const Value *value, Knowledge knowledge, const Tensor *shape)
{
    if (!value)
        return;
    draft->knowledge[value->id] = knowledge;
    draft->shapes[value->id] = shape;
}

/* The least that is known of any operand. */
static Knowledge operand_knowledge(Draft *draft, const Step *step)
{
    Knowledge least = KNOWS_FOR_EVERY_PLAN;
    for (int i = 0; i < step->input_count; i++) {
        const Value *value = step->inputs[i];
        if (value && value->constant)
            learn(draft, value, KNOWS_FOR_EVERY_PLAN, value->constant);
        Knowledge known = value ? draft->knowledge[value->id] : KNOWS_FOR_EVERY_PLAN;
        if (known < KNOWS_ELEMENTS && op_is_sizing_operand(step->op->kind, i))
            known = KNOWS_NOTHING;
        least = known < least ? known : least;
    }
    return least;
}

static Status compute_now(Draft *draft, const Step *step, Knowledge knowledge)
{
    Machine *machine = draft->machine;
    Step uncached = *step;
    uncached.weights = NULL;
    TRY(machine_run_step(machine, &uncached, draft->step_arena));
    for (int i = 0; i < step->output_count; i++) {
        const Live *result = step->outputs[i] ? machine->slots[step->outputs[i]->id] : NULL;
        if (result)
            learn(draft, step->outputs[i], knowledge, &result->shape);
    }
    return STATUS_OK;
}

/* Leaves |out| NULL when the rule fails. The run will meet that failure again, and report it in its place. */
static Status infer_shapes(Draft *draft, const Step *step, const Tensor **out)
{
    Machine *machine = draft->machine;
    Tensor *inputs = ARENA_ARRAY(draft->step_arena, Tensor, step->input_count);
    for (int i = 0; i < step->input_count; i++) {
        if (!step->inputs[i])
            continue;
        inputs[i] = *draft->shapes[step->inputs[i]->id];
        const Live *live = machine->slots[step->inputs[i]->id];
        if (live && op_is_sizing_operand(step->op->kind, i))
            TRY(live_read(machine->store, machine->diag, live, PLACE_HOST, &inputs[i]));
    }
    Tensor *outputs = ARENA_ARRAY(draft->plan->arena, Tensor, step->output_count);
    Diag ignored;
    if (infer_concrete(draft->step_arena, &ignored, step->op, inputs, step->input_count, outputs, step->output_count) ==
        STATUS_OK)
        *out = outputs;
    return STATUS_OK;
}

static Status measure_now(Draft *draft, const Step *step, const Tensor *shape)
{
    Machine *machine = draft->machine;
    Tensor result = *shape;
    Live *live;
    TRY(live_allocate(machine->store, machine->diag, PLACE_HOST, &result, &live));
    live->is_shape_data = true;
    measure_operand(step->op, draft->shapes[step->inputs[0]->id], &result);
    machine_assign(machine, step->outputs[0], live);
    learn(draft, step->outputs[0], KNOWS_ELEMENTS, shape);
    return STATUS_OK;
}

static void keep_step(Draft *draft, Step *step, const Tensor *shapes)
{
    Plan *plan = draft->plan;
    Knowledge weights = packed_weights(step) ? draft->knowledge[packed_weights(step)->id] : KNOWS_NOTHING;
    if (weights == KNOWS_FOR_EVERY_PLAN && !step->weights)
        step->weights = new_cache(draft->machine->arena);
    Step *kept = &plan->schedule.steps[plan->schedule.count++];
    *kept = *step;
    if (weights == KNOWS_ELEMENTS)
        kept->weights = new_cache(plan->arena);
    if (!shapes)
        return;
    kept->prepared = arena_copy(plan->arena, &(Prepared){.shapes = shapes}, sizeof(Prepared));
    for (int i = 0; i < step->output_count; i++)
        learn(draft, step->outputs[i], KNOWS_SHAPE, &shapes[i]);
}

static Status draft_step(Draft *draft, Step *step)
{
    OpKind kind = step->op->kind;
    Knowledge knowledge = operand_knowledge(draft, step);
    if (op_has_trait(kind, OP_CONTROL | OP_SEQUENCE) || kind == OP_OPAQUE)
        knowledge = KNOWS_NOTHING;
    if (knowledge >= KNOWS_ELEMENTS && !op_has_trait(kind, OP_IMPURE))
        return compute_now(draft, step, knowledge);
    const Tensor *shapes = NULL;
    if (knowledge >= KNOWS_SHAPE && !op_has_trait(kind, OP_DATA_SIZED))
        TRY(infer_shapes(draft, step, &shapes));
    if (shapes && op_has_trait(step->op->kind, OP_MEASURES) && step->outputs[0])
        return measure_now(draft, step, shapes);
    keep_step(draft, step, shapes);
    return STATUS_OK;
}

static void draft_inputs(Draft *draft, const Datum *inputs, Live *const *arguments)
{
    Plan *plan = draft->plan;
    const Values *values = &plan->schedule.graph->inputs;
    plan->inputs = arena_copy(plan->arena, inputs, values->count * sizeof *inputs);
    plan->fallbacks = ARENA_ARRAY(plan->arena, Live *, values->count);
    for (size_t i = 0; i < values->count; i++) {
        if (arguments[i]->is_sequence)
            continue;
        bool is_given = tensor_is_present(&inputs[i].tensor);
        learn(draft, values->items[i], is_given ? KNOWS_SHAPE : KNOWS_ELEMENTS, &arguments[i]->shape);
        if (is_given)
            continue;
        plan->fallbacks[i] = live_retain(arguments[i]);
        machine_assign(draft->machine, values->items[i], live_retain(arguments[i]));
    }
}

/* Moves a computed value from the machine into the plan. */
static void hold_ready(Draft *draft, const Value *value)
{
    if (!value || value->kind != VALUE_RESULT || value_is_stored(value) || !draft->machine->slots[value->id])
        return;
    VECTOR_PUSH(draft->plan->arena, &draft->plan->ready, (Ready){value, draft->machine->slots[value->id]});
    draft->machine->slots[value->id] = NULL;
}

static void hold_what_is_read(Draft *draft, const Schedule *whole)
{
    const Schedule *schedule = &draft->plan->schedule;
    for (const Step *step = schedule->steps; step < schedule->steps + schedule->count; step++) {
        for (int i = 0; i < step->input_count; i++)
            hold_ready(draft, step->inputs[i]);
        for (size_t i = 0; i < step->captures.count; i++)
            hold_ready(draft, step->captures.items[i]);
    }
    for (int i = 0; i < graph_output_count(schedule->graph); i++)
        hold_ready(draft, graph_output(schedule->graph, i));
    for (const Step *step = whole->steps; step < whole->steps + whole->count; step++) {
        for (int i = 0; i < step->output_count; i++) {
            if (step->outputs[i])
                machine_assign(draft->machine, step->outputs[i], NULL);
        }
    }
}

static Status draft_steps(Draft *draft, Schedule *whole)
{
    for (size_t i = 0; i < whole->count; i++) {
        TRY(draft_step(draft, &whole->steps[i]));
        arena_clear(draft->step_arena);
    }
    return STATUS_OK;
}

static Status make_plan(Planner *planner, const Datum *inputs, Live *const *arguments, Plan *plan)
{
    Machine *machine = planner->machine;
    Schedule *whole = planner->schedule;
    uint32_t value_count = whole->graph->model->value_count;
    *plan = (Plan){.arena = arena_create(machine->arena)};
    plan->schedule = (Schedule){.graph = whole->graph, .steps = ARENA_ARRAY(plan->arena, Step, whole->count)};
    Draft draft = {.machine = machine, .plan = plan, .arena = arena_create(plan->arena)};
    draft.step_arena = arena_create(draft.arena);
    draft.knowledge = ARENA_ARRAY(draft.arena, Knowledge, value_count);
    draft.shapes = ARENA_ARRAY(draft.arena, const Tensor *, value_count);
    draft_inputs(&draft, inputs, arguments);

    machine->is_planning = true;
    TRY(draft_steps(&draft, whole));
    machine->is_planning = false;
    fuse_steps(plan->arena, machine->options.device, draft.shapes, &plan->schedule);
    schedule_update_lifetimes(plan->arena, &plan->schedule);
    hold_what_is_read(&draft, whole);
    arena_destroy(draft.arena);
    return STATUS_OK;
}

static void discard_plan(Store *store, Plan *plan)
{
    if (!plan->arena)
        return;
    for (size_t i = 0; i < plan->ready.count; i++)
        live_release(store, plan->ready.items[i].live);
    for (size_t i = 0; i < plan->schedule.graph->inputs.count; i++)
        live_release(store, plan->fallbacks[i]);
    arena_destroy(plan->arena);
}

static bool plan_fits(const Plan *plan, const Datum *inputs)
{
    for (size_t i = 0; plan->arena && i < plan->schedule.graph->inputs.count; i++) {
        const Datum *planned = &plan->inputs[i], *given = &inputs[i];
        if (planned->is_sequence != given->is_sequence || planned->tensor.dtype != given->tensor.dtype ||
            !tensor_same_shape(&planned->tensor, &given->tensor))
            return false;
    }
    return plan->arena != NULL;
}

Status planner_prepare(Planner *planner, const Datum *inputs, Live **arguments, const Schedule **out)
{
    Machine *machine = planner->machine;
    Plan *plan = planner->plans;
    while (plan < planner->plans + KEPT_PLANS && !plan_fits(plan, inputs))
        plan++;
    if (plan == planner->plans + KEPT_PLANS) {
        plan = &planner->plans[planner->made++ % KEPT_PLANS];
        discard_plan(machine->store, plan);
        TRY(make_plan(planner, inputs, arguments, plan));
    }
    for (size_t i = 0; i < plan->schedule.graph->inputs.count; i++) {
        if (!plan->fallbacks[i])
            continue;
        live_release(machine->store, arguments[i]);
        arguments[i] = live_retain(plan->fallbacks[i]);
    }
    for (size_t i = 0; i < plan->ready.count; i++)
        machine_assign(machine, plan->ready.items[i].value, live_retain(plan->ready.items[i].live));
    *out = &plan->schedule;
    return STATUS_OK;
}
