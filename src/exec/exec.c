#include "exec/exec.h"

#include "exec/plan.h"

struct Executor {
    const Model *model;
    Arena *arena;
    Schedule schedule; /* made at the first run */
    Machine machine;
    Planner *planner; /* NULL unless it plans */
    bool is_clean;    /* the last run reached its end, so the machine can serve the next */
    ExecStats stats;
};

Executor *executor_create(Arena *arena, const Model *model, ExecOptions options)
{
    if (options.plan)
        options.hooks = (ExecHooks){0};
    Executor *executor = ARENA_NEW(arena, Executor);
    executor->model = model;
    executor->arena = arena;
    executor->machine = (Machine){
        .arena = arena_create(arena),
        .options = options,
        .stats = &executor->stats,
        .run_arena = arena_create(arena),
        .streams = streams_create(arena, model, options.seeded_like),
    };
    return executor;
}

const ExecStats *executor_stats(const Executor *executor)
{
    return &executor->stats;
}

/* Drops every value, however the run that made them ended. */
static void abandon_values(Machine *machine)
{
    Backend *device = machine->options.device;
    if (!machine->store)
        return;
    if (device) {
        Diag ignored;
        (void)device->finish(device, &ignored);
    }
    store_abandon(machine->store);
    machine->store = NULL;
    arena_clear(machine->arena);
}

static void start_afresh(Executor *executor)
{
    Machine *machine = &executor->machine;
    abandon_values(machine);
    machine->scratch = arena_create(machine->arena);
    machine->slots = ARENA_ARRAY(machine->arena, Live *, executor->model->value_count);
    machine->store = store_create(machine->arena, &machine->options, executor->model->files);
    executor->planner = NULL;
}

static Status bind_input(Machine *machine, const Value *input, const Datum *datum, Live **out)
{
    if (datum->is_sequence)
        return live_from_datum(machine->store, machine->diag, datum, out);
    const Tensor *tensor = tensor_is_present(&datum->tensor) ? &datum->tensor : input->fallback;
    if (!tensor && value_is_optional(input))
        return live_sequence(machine->store, machine->diag, DTYPE_UNKNOWN, 0, out);
    if (!tensor)
        return FAIL(machine->diag, STATUS_BAD_USAGE, "input '%s' is missing", input->name);
    *out = live_borrow(machine->store, tensor);
    (*out)->is_shape_data = looks_like_shape_data(tensor);
    return STATUS_OK;
}

/* Takes over the reference. */
static Status export_output(Machine *machine, Arena *results, Live *live, Datum *out)
{
    *out = (Datum){0};
    if (!live)
        return STATUS_OK;
    if (!live->is_sequence)
        return live_export(machine->store, machine->diag, live, results, &out->tensor);
    Tensor *items = ARENA_ARRAY(results, Tensor, live->item_count);
    for (int64_t i = 0; i < live->item_count; i++)
        TRY(live_export(machine->store, machine->diag, live_retain(live->items[i]), results, &items[i]));
    *out = (Datum){.tensor = live->shape, .is_sequence = true, .items = items, .item_count = live->item_count};
    live_release(machine->store, live);
    return STATUS_OK;
}

static Status run_main_graph(Executor *executor, Arena *results, const Datum *inputs, Datum *outputs)
{
    Machine *machine = &executor->machine;
    const Graph *graph = executor->model->graph;
    if (!executor->schedule.graph)
        TRY(schedule_model(executor->arena, machine->diag, executor->model, &executor->schedule));
    Live **arguments = ARENA_ARRAY(machine->run_arena, Live *, graph->inputs.count);
    Live **values = ARENA_ARRAY(machine->run_arena, Live *, graph_output_count(graph));
    for (size_t i = 0; i < graph->inputs.count; i++)
        TRY(bind_input(machine, graph->inputs.items[i], &inputs[i], &arguments[i]));
    const Schedule *schedule = &executor->schedule;
    if (machine->options.plan) {
        if (!executor->planner)
            executor->planner = planner_create(machine, &executor->schedule);
        TRY(planner_prepare(executor->planner, inputs, arguments, &schedule));
    }
    TRY(machine_run_schedule(machine, schedule, arguments, values));
    Backend *device = machine->options.device;
    if (device)
        TRY(device->finish(device, machine->diag));
    for (int i = 0; i < graph_output_count(graph); i++)
        TRY(export_output(machine, results, values[i], &outputs[i]));
    store_end_run(machine->store);
    return STATUS_OK;
}

Status executor_run(Executor *executor, Arena *results, Diag *diag, const Datum *inputs, Datum *outputs)
{
    Machine *machine = &executor->machine;
    executor->stats = (ExecStats){0};
    arena_recycle(machine->run_arena);
    machine->diag = diag;
    machine->trips = 0;
    streams_rewind(machine->streams);
    machine->is_planning = false;
    if (!executor->is_clean)
        start_afresh(executor);
    executor->is_clean = false;
    Status status = run_main_graph(executor, results, inputs, outputs);
    executor->is_clean = status == STATUS_OK;
    if (status != STATUS_OK)
        abandon_values(machine);
    return status;
}
