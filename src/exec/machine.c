#include "exec/machine.h"

#include "base/clock.h"
#include "exec/timing.h"

/* Gives a reference, or NULL when |value| is absent or has no elements to give. */
static Live *machine_fetch(Machine *machine, const Value *value)
{
    if (!value)
        return NULL;
    const Tensor *elements = value_elements(value);
    if (machine->slots[value->id] || !elements)
        return live_retain(machine->slots[value->id]);
    Live *live = live_borrow(machine->store, elements);
    live->is_shape_data = is_small(elements);
    /* Keeping a weight keeps its aligned or uploaded copy. */
    if (machine->options.plan)
        machine->slots[value->id] = live_retain(live);
    return live;
}

void machine_assign(Machine *machine, const Value *value, Live *live)
{
    live_release(machine->store, machine->slots[value->id]);
    machine->slots[value->id] = live;
}

static Status to_data(Machine *machine, Arena *arena, Live *const *lives, int count, Datum **out)
{
    *out = ARENA_ARRAY(arena, Datum, count);
    for (int i = 0; i < count; i++)
        TRY(live_to_datum(machine->store, machine->diag, lives[i], &(*out)[i]));
    return STATUS_OK;
}

static Status offer_to_hook(Machine *machine, const Operation *operation, Provided *provided)
{
    const ExecHooks *hooks = &machine->options.hooks;
    Datum *inputs;
    Datum *outputs = ARENA_ARRAY(operation->arena, Datum, operation->output_count);
    TRY(to_data(machine, operation->arena, operation->inputs, operation->input_count, &inputs));
    TRY(hooks->provide(hooks->context, operation->arena, operation->node, inputs, outputs, provided));
    for (int i = 0; *provided != PROVIDED_NOTHING && i < operation->output_count; i++) {
        const Datum *output = &outputs[i];
        if (*provided == PROVIDED_LASTING && !output->is_sequence && tensor_is_present(&output->tensor))
            operation->outputs[i] = live_borrow(machine->store, &output->tensor);
        else
            TRY(live_from_datum(machine->store, machine->diag, output, &operation->outputs[i]));
        if (operation->outputs[i])
            operation->outputs[i]->is_shape_data = looks_like_shape_data(&output->tensor);
    }
    return STATUS_OK;
}

static Status show_to_hook(Machine *machine, const Operation *operation)
{
    const ExecHooks *hooks = &machine->options.hooks;
    Datum *computed;
    TRY(to_data(machine, operation->arena, operation->outputs, operation->output_count, &computed));
    Datum *shown = arena_copy(operation->arena, computed, (size_t)operation->output_count * sizeof *computed);
    TRY(hooks->observe(hooks->context, operation->node, shown));
    for (int i = 0; i < operation->output_count; i++) {
        Live *old = operation->outputs[i];
        if (!old || old->is_sequence || shown[i].tensor.data == computed[i].tensor.data)
            continue;
        operation->outputs[i] = live_borrow(machine->store, &shown[i].tensor);
        operation->outputs[i]->is_shape_data = old->is_shape_data;
        live_release(machine->store, old);
    }
    return STATUS_OK;
}

static Status dispatch(Machine *machine, const Step *step, const Operation *operation)
{
    if (step->op->kind == OP_OPAQUE)
        return FAIL(machine->diag, STATUS_UNSUPPORTED, "there is no kernel for this operator");
    for (int i = 0; i < step->input_count; i++) {
        if (step->inputs[i] && !operation->inputs[i])
            return FAIL(machine->diag, STATUS_UNSUPPORTED, "the elements of operand %d are not available", i);
    }
    if (op_has_trait(step->op->kind, OP_CONTROL))
        return machine_run_control(machine, operation, step->bodies);
    if (op_has_trait(step->op->kind, OP_SEQUENCE))
        return machine_run_sequence(machine, operation);
    return machine_run_operator(machine, operation);
}

/* The time of control flow goes to the nodes in its bodies. */
static Status dispatch_timed(Machine *machine, const Step *step, const Operation *operation)
{
    if (!(machine->options.profile || machine->options.trace) || step->bodies)
        return dispatch(machine, step, operation);
    Backend *device = machine->options.device;
    double start = now_ms();
    TRY(dispatch(machine, step, operation));
    if (device)
        TRY(device->finish(device, machine->diag));
    timing_record(machine, operation, start);
    return STATUS_OK;
}

static Status perform(Machine *machine, const Step *step, const Operation *operation)
{
    const ExecHooks *hooks = &machine->options.hooks;
    unsigned interest = hooks->interest ? hooks->interest(hooks->context, step->node) : EXEC_OFFER | EXEC_OBSERVE;
    Provided provided = PROVIDED_NOTHING;
    if (hooks->provide && (interest & EXEC_OFFER) && !op_has_trait(step->op->kind, OP_CONTROL))
        TRY(offer_to_hook(machine, operation, &provided));
    if (provided == PROVIDED_NOTHING)
        TRY(dispatch_timed(machine, step, operation));
    return hooks->observe && (interest & EXEC_OBSERVE) ? show_to_hook(machine, operation) : STATUS_OK;
}

Status machine_blame(Machine *machine, const Node *node, Status status)
{
    if (!machine->stats->failed_node)
        machine->stats->failed_node = node;
    for (; node; node = node->inlined_from)
        diag_locate(machine->diag, "%s '%s'", node->type, node_label(node));
    return status;
}

Status machine_run_step(Machine *machine, const Step *step, Arena *arena)
{
    Live **inputs = ARENA_ARRAY(arena, Live *, step->input_count);
    Live **outputs = ARENA_ARRAY(arena, Live *, step->output_count);
    for (int i = 0; i < step->input_count; i++)
        inputs[i] = machine_fetch(machine, step->inputs[i]);
    Operation operation = {
        .node = step->node,
        .op = step->op,
        .prepared = step->prepared,
        .weights = step->weights,
        .inputs = inputs,
        .outputs = outputs,
        .input_count = step->input_count,
        .output_count = step->output_count,
        .arena = arena,
    };
    Status status = perform(machine, step, &operation);
    if (status != STATUS_OK)
        return machine_blame(machine, step->node, status);
    for (int i = 0; i < step->input_count; i++)
        live_release(machine->store, inputs[i]);
    for (int i = 0; i < step->output_count; i++) {
        if (step->outputs[i])
            machine_assign(machine, step->outputs[i], outputs[i]);
        else
            live_release(machine->store, outputs[i]);
    }
    return STATUS_OK;
}

static Status collect_outputs(Machine *machine, const Schedule *schedule, Live **outputs)
{
    const Graph *graph = schedule->graph;
    for (int i = 0; i < graph_output_count(graph); i++) {
        const Value *value = graph_output(graph, i);
        outputs[i] = machine_fetch(machine, value);
        if (value && !outputs[i])
            return FAIL(machine->diag, STATUS_UNSUPPORTED, "the elements of output %d are not available", i);
    }
    for (int i = 0; i < graph_output_count(graph); i++) {
        const Value *value = graph_output(graph, i);
        if (value && value->graph == graph && !value_is_stored(value) && !schedule_keeps(schedule, value))
            machine_assign(machine, value, NULL);
    }
    return STATUS_OK;
}

Status machine_run_schedule(Machine *machine, const Schedule *schedule, Live *const *inputs, Live **outputs)
{
    const Graph *graph = schedule->graph;
    for (size_t i = 0; i < graph->inputs.count; i++)
        machine_assign(machine, graph->inputs.items[i], inputs[i]);
    Arena *arena = arena_create(machine->arena);
    for (size_t i = 0; i < schedule->count; i++) {
        const Step *step = &schedule->steps[i];
        if (!graph->owner)
            TRY(progress_step(machine->options.progress, machine->diag, "running", (int64_t)i,
                              (int64_t)schedule->count));
        TRY(machine_run_step(machine, step, arena));
        arena_clear(arena);
        for (size_t j = 0; j < step->dying.count; j++)
            machine_assign(machine, step->dying.items[j], NULL);
    }
    arena_destroy(arena);
    TRY(collect_outputs(machine, schedule, outputs));
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (!schedule_keeps(schedule, graph->inputs.items[i]))
            machine_assign(machine, graph->inputs.items[i], NULL);
    return STATUS_OK;
}
