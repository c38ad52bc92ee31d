#include "exec/forecast.h"

#include "exec/evaluate.h"
#include "infer/concrete.h"

enum {
    /* Computed values up to this size are remembered, so that their readers can be skipped while they stay the same. */
    REMEMBERED_BYTES = 4096
};

static void learn(Forecast *forecast, const Value *value, Knowledge knowledge, const Tensor *shape)
{
    forecast->knowledge[value->id] = knowledge;
    forecast->shapes[value->id] = (Tensor *)shape;
}

/* The least that is known of any operand. */
static Knowledge operand_knowledge(Forecast *forecast, const Step *step)
{
    Knowledge least = KNOWS_FOR_EVERY_SIZE;
    for (int i = 0; i < step->input_count; i++) {
        const Value *value = step->inputs[i];
        if (value && value->constant)
            learn(forecast, value, KNOWS_FOR_EVERY_SIZE, value->constant);
        Knowledge known = value ? forecast->knowledge[value->id] : KNOWS_FOR_EVERY_SIZE;
        if (known < KNOWS_ELEMENTS && op_is_sizing_operand(step->op->kind, i))
            known = KNOWS_NOTHING;
        least = known < least ? known : least;
    }
    return least;
}

static Knowledge output_knowledge(Forecast *forecast, const Step *step)
{
    OpKind kind = step->op->kind;
    Knowledge operands = operand_knowledge(forecast, step);
    if (op_has_trait(kind, OP_CONTROL | OP_SEQUENCE) || kind == OP_OPAQUE || operands == KNOWS_NOTHING)
        return KNOWS_NOTHING;
    if (operands >= KNOWS_ELEMENTS && !op_has_trait(kind, OP_IMPURE))
        return operands;
    if (op_has_trait(kind, OP_MEASURES))
        return KNOWS_ELEMENTS;
    return op_has_trait(kind, OP_DATA_SIZED) ? KNOWS_NOTHING : KNOWS_SHAPE;
}

/* A computed value has to last if its reader runs more often than its maker. */
static void keep_for_reader(Forecast *forecast, const Value *value, Knowledge reader)
{
    if (value && forecast->knowledge[value->id] >= KNOWS_ELEMENTS && forecast->knowledge[value->id] > reader)
        forecast->is_kept[value->id] = true;
}

static void classify_step(Forecast *forecast, size_t index)
{
    const Step *step = &forecast->whole->steps[index];
    Knowledge knowledge = output_knowledge(forecast, step);
    forecast->step_knowledge[index] = knowledge;
    for (int i = 0; i < step->input_count; i++)
        keep_for_reader(forecast, step->inputs[i], knowledge);
    for (size_t i = 0; i < step->captures.count; i++)
        keep_for_reader(forecast, step->captures.items[i], KNOWS_NOTHING);
    if (knowledge == KNOWS_NOTHING)
        return;
    Tensor *shapes = ARENA_ARRAY(forecast->arena, Tensor, step->output_count);
    forecast->prepared[index].shapes = shapes;
    forecast->is_stale[index] = true;
    forecast->step_of[step->node->id] = index + 1;
    for (int i = 0; i < step->output_count; i++)
        if (step->outputs[i])
            learn(forecast, step->outputs[i], knowledge, &shapes[i]);
}

static void classify_input(Forecast *forecast, const Value *input, const Datum *given, Live *argument)
{
    if (argument->is_sequence)
        return;
    bool is_given = tensor_is_present(&given->tensor);
    learn(forecast, input, is_given ? KNOWS_SHAPE : KNOWS_FOR_EVERY_SIZE,
          arena_copy(forecast->arena, &argument->shape, sizeof(Tensor)));
    if (is_given)
        return;
    forecast->is_kept[input->id] = true;
    machine_assign(forecast->machine, input, live_retain(argument));
}

Forecast *forecast_create(Arena *arena, Machine *machine, const Schedule *whole, const Datum *inputs,
                          Live *const *arguments)
{
    const Graph *graph = whole->graph;
    Forecast *forecast = ARENA_NEW(arena, Forecast);
    *forecast = (Forecast){
        .machine = machine,
        .whole = whole,
        .knowledge = ARENA_ARRAY(arena, Knowledge, graph->model->value_count),
        .shapes = ARENA_ARRAY(arena, Tensor *, graph->model->value_count),
        .is_kept = ARENA_ARRAY(arena, bool, graph->model->value_count),
        .step_knowledge = ARENA_ARRAY(arena, Knowledge, whole->count),
        .prepared = ARENA_ARRAY(arena, Prepared, whole->count),
        .is_stale = ARENA_ARRAY(arena, bool, whole->count),
        .step_of = ARENA_ARRAY(arena, size_t, graph->model->node_count),
        .arena = arena,
        .step_arena = arena_create(arena),
    };
    for (size_t i = 0; i < graph->inputs.count; i++)
        classify_input(forecast, graph->inputs.items[i], &inputs[i], arguments[i]);
    for (size_t i = 0; i < whole->count; i++)
        classify_step(forecast, i);
    for (int i = 0; i < graph_output_count(graph); i++)
        keep_for_reader(forecast, graph_output(graph, i), KNOWS_NOTHING);
    return forecast;
}

static void mark_stale(Forecast *forecast, const Node *node)
{
    size_t number = forecast->step_of[node->id];
    if (number)
        forecast->is_stale[number - 1] = true;
}

static void mark_readers_stale(Forecast *forecast, const Value *value)
{
    FOR_EACH_USE (use, value)
        mark_stale(forecast, use->node);
}

/* Returns whether it changed. */
static bool update_shape(Tensor *known, const Tensor *shape)
{
    if (known->dtype == shape->dtype && tensor_same_shape(known, shape))
        return false;
    *known = *shape;
    return true;
}

static Status infer_shapes(Forecast *forecast, const Step *step, Tensor *outputs)
{
    Machine *machine = forecast->machine;
    Tensor *inputs = ARENA_ARRAY(forecast->step_arena, Tensor, step->input_count);
    for (int i = 0; i < step->input_count; i++) {
        if (!step->inputs[i])
            continue;
        inputs[i] = *forecast->shapes[step->inputs[i]->id];
        const Live *live = op_is_sizing_operand(step->op->kind, i) ? machine->slots[step->inputs[i]->id] : NULL;
        if (live)
            TRY(live_read(machine->store, machine->diag, live, PLACE_HOST, &inputs[i]));
    }
    Status status = infer_concrete(forecast->step_arena, machine->diag, step->op, inputs, step->input_count, outputs,
                                   step->output_count);
    return status == STATUS_OK ? status : machine_blame(machine, step->node, status);
}

static Status resize_step(Forecast *forecast, const Step *step, Prepared *prepared)
{
    Tensor *shapes = ARENA_ARRAY(forecast->step_arena, Tensor, step->output_count);
    TRY(infer_shapes(forecast, step, shapes));
    for (int i = 0; i < step->output_count; i++)
        if (update_shape(&prepared->shapes[i], &shapes[i]) && step->outputs[i])
            mark_readers_stale(forecast, step->outputs[i]);
    const Tensor *operand = step->input_count && step->inputs[0] ? forecast->shapes[step->inputs[0]->id] : NULL;
    prepared->is_view = operand && acts_as_view(step->op, operand, &shapes[0]);
    VECTOR_PUSH(forecast->arena, &forecast->resized, step);
    return STATUS_OK;
}

static Status measure_step(Forecast *forecast, const Step *step)
{
    Machine *machine = forecast->machine;
    Tensor *result = ARENA_ARRAY(forecast->step_arena, Tensor, step->output_count);
    Live *live;
    TRY(infer_shapes(forecast, step, result));
    if (!step->outputs[0])
        return STATUS_OK;
    TRY(live_allocate(machine->store, machine->diag, PLACE_HOST, result, &live));
    live->is_shape_data = true;
    measure_operand(step->op, forecast->shapes[step->inputs[0]->id], result);
    machine_assign(machine, step->outputs[0], live);
    return STATUS_OK;
}

static bool is_remembered(const Tensor *shape)
{
    return tensor_bytes(shape) <= REMEMBERED_BYTES;
}

/* Takes over the reference to |former|, which may be NULL. */
static void note_result(Forecast *forecast, const Value *value, Live *former)
{
    const Live *result = forecast->machine->slots[value->id];
    update_shape(forecast->shapes[value->id], result ? &result->shape : &(Tensor){0});
    if (!former || !result || !live_is_same_on_host(former, result))
        mark_readers_stale(forecast, value);
    live_release(forecast->machine->store, former);
}

static Status compute_step(Forecast *forecast, const Step *step, Knowledge knowledge)
{
    Machine *machine = forecast->machine;
    Live **former = ARENA_ARRAY(forecast->step_arena, Live *, step->output_count);
    for (int i = 0; i < step->output_count; i++) {
        Live *live = step->outputs[i] ? machine->slots[step->outputs[i]->id] : NULL;
        former[i] = live && is_remembered(&live->shape) ? live_retain(live) : NULL;
    }
    Step uncached = *step;
    uncached.weights = NULL;
    bool measures = knowledge == KNOWS_ELEMENTS && op_has_trait(step->op->kind, OP_MEASURES);
    TRY(measures ? measure_step(forecast, step) : machine_run_step(machine, &uncached, forecast->step_arena));
    for (int i = 0; i < step->output_count; i++)
        if (step->outputs[i])
            note_result(forecast, step->outputs[i], former[i]);
    return STATUS_OK;
}

/* A large value that only served to compute others goes, and will be made again for the next sizes. */
static void drop_intermediates(Forecast *forecast, const Step *step)
{
    for (size_t i = 0; i < step->dying.count; i++) {
        const Value *value = step->dying.items[i];
        Knowledge knowledge = forecast->knowledge[value->id];
        if (knowledge < KNOWS_ELEMENTS || forecast->is_kept[value->id])
            continue;
        if (knowledge == KNOWS_ELEMENTS && is_remembered(forecast->shapes[value->id]))
            continue;
        machine_assign(forecast->machine, value, NULL);
        if (knowledge == KNOWS_ELEMENTS)
            mark_stale(forecast, value->producer);
    }
}

/* What was computed from a weight usually takes its place. */
static void drop_weights(Machine *machine, const Step *step)
{
    for (int i = 0; i < step->input_count; i++) {
        const Value *value = step->inputs[i];
        if (!value || !value_is_stored(value))
            continue;
        live_drop_pages(machine->store, machine->slots[value->id]);
        machine_assign(machine, value, NULL);
    }
}

static Status update_step(Forecast *forecast, size_t index)
{
    const Step *step = &forecast->whole->steps[index];
    Knowledge knowledge = forecast->step_knowledge[index];
    if (knowledge == KNOWS_SHAPE)
        return resize_step(forecast, step, &forecast->prepared[index]);
    TRY(compute_step(forecast, step, knowledge));
    drop_intermediates(forecast, step);
    if (knowledge == KNOWS_FOR_EVERY_SIZE)
        drop_weights(forecast->machine, step);
    return STATUS_OK;
}

static bool update_inputs(Forecast *forecast, Live *const *arguments)
{
    const Values *inputs = &forecast->whole->graph->inputs;
    bool has_changed = false;
    for (size_t i = 0; i < inputs->count; i++) {
        Tensor *known = forecast->shapes[inputs->items[i]->id];
        if (known && update_shape(known, &arguments[i]->shape)) {
            mark_readers_stale(forecast, inputs->items[i]);
            has_changed = true;
        }
    }
    return has_changed;
}

Status forecast_update(Forecast *forecast, Live *const *arguments)
{
    forecast->resized.count = 0;
    if (!update_inputs(forecast, arguments) && forecast->is_complete)
        return STATUS_OK;
    forecast->machine->is_planning = true;
    for (size_t i = 0; i < forecast->whole->count; i++) {
        if (!forecast->is_stale[i])
            continue;
        forecast->is_stale[i] = false;
        TRY(update_step(forecast, i));
        arena_clear(forecast->step_arena);
    }
    forecast->machine->is_planning = false;
    forecast->is_complete = true;
    return STATUS_OK;
}

void forecast_release(Forecast *forecast)
{
    const Schedule *whole = forecast->whole;
    for (size_t i = 0; i < whole->graph->inputs.count; i++)
        machine_assign(forecast->machine, whole->graph->inputs.items[i], NULL);
    for (const Step *step = whole->steps; step < whole->steps + whole->count; step++)
        for (int i = 0; i < step->output_count; i++)
            if (step->outputs[i])
                machine_assign(forecast->machine, step->outputs[i], NULL);
}
