/* Runs one tensor operator: settles its output shapes, chooses the host or the device, and calls the kernel. */
#include <limits.h>
#include <string.h>

#include "exec/evaluate.h"
#include "exec/machine.h"
#include "infer/concrete.h"
#include "kernels/cpu/cpu.h"
#include "op/operands.h"

/* A kernel call in the making. |inputs| runs on past the call's operands, into the extras of its fusion. */
typedef struct Launch {
    Machine *machine;
    const Operation *operation;
    KernelCall call;
    Tensor *inputs;
    Fusion fusion;
} Launch;

static bool is_sizing(const Launch *launch, int index)
{
    return index < launch->call.input_count && op_is_sizing_operand(launch->call.op->kind, index);
}

static Status describe_inputs(Launch *launch)
{
    const Operation *operation = launch->operation;
    for (int i = 0; i < operation->input_count; i++) {
        const Live *input = operation->inputs[i];
        if (!input)
            continue;
        if (input->is_sequence)
            return FAIL(launch->call.diag, STATUS_REJECTED, "operand %d is a sequence, not a tensor", i);
        launch->inputs[i] = input->shape;
        if (is_sizing(launch, i))
            TRY(live_read(launch->machine->store, launch->call.diag, input, PLACE_HOST, &launch->inputs[i]));
    }
    return STATUS_OK;
}

static Status describe_outputs(Launch *launch)
{
    const Operation *operation = launch->operation;
    KernelCall *call = &launch->call;
    if (operation->prepared)
        memcpy(call->outputs, operation->prepared->shapes, (size_t)call->output_count * sizeof(Tensor));
    else
        TRY(infer_concrete(call->scratch, call->diag, call->op, call->inputs, call->input_count, call->outputs,
                           call->output_count));
    /* What cuts a tensor into any number of parts needs the sizes of those that nobody reads. */
    if (call->op != &operation->node->op || op_output_arity(call->op->kind).most == VARIADIC)
        return STATUS_OK;
    for (int i = 0; i < call->output_count; i++) {
        if (!node_output(operation->node, i))
            call->outputs[i] = (Tensor){0};
    }
    return STATUS_OK;
}

static bool is_shape_arithmetic(const Launch *launch)
{
    const Operation *operation = launch->operation;
    if (op_has_trait(operation->op->kind, OP_MEASURES))
        return true;
    for (int i = 0; i < operation->input_count; i++) {
        if (operation->inputs[i] && !operation->inputs[i]->is_shape_data)
            return false;
    }
    if (op_has_trait(operation->op->kind, OP_DATA_SIZED))
        return false;
    for (int i = 0; i < operation->output_count; i++) {
        if (!is_small(&launch->call.outputs[i]))
            return false;
    }
    return true;
}

static void count_fallback(Machine *machine, const char *type)
{
    ExecStats *stats = machine->stats;
    stats->fallback_nodes++;
    for (size_t i = 0; i < stats->fallback_types.count; i++) {
        if (strcmp(stats->fallback_types.items[i], type) == 0)
            return;
    }
    VECTOR_PUSH(machine->run_arena, &stats->fallback_types, type);
}

static Place choose_place(const Launch *launch)
{
    Machine *machine = launch->machine;
    Backend *device = machine->options.device;
    if (!device || machine->is_planning)
        return PLACE_HOST;
    bool data_sized = op_has_trait(launch->call.op->kind, OP_DATA_SIZED);
    if (launch->call.fusion || (!data_sized && device->supports(device, &launch->call))) {
        machine->stats->device_nodes++;
        return PLACE_DEVICE;
    }
    count_fallback(machine, launch->operation->node->type);
    return PLACE_HOST;
}

static Status place_inputs(Launch *launch, Place place)
{
    const Operation *operation = launch->operation;
    for (int i = 0; i < operation->input_count; i++) {
        if (!operation->inputs[i] || is_sizing(launch, i))
            continue;
        bool is_extra = i >= launch->call.input_count; /* it may stand where an absent operand would */
        bool in_place = place == PLACE_HOST && !is_extra && reads_unaligned(operation->op, &launch->inputs[i], i);
        TRY(live_read(launch->machine->store, launch->call.diag, operation->inputs[i],
                      in_place ? PLACE_HOST_UNALIGNED : place, &launch->inputs[i]));
    }
    return STATUS_OK;
}

static Status allocate_outputs(const Launch *launch, Place place, bool is_shape_data)
{
    const KernelCall *call = &launch->call;
    Live **outputs = launch->operation->outputs;
    for (int i = 0; i < call->output_count; i++) {
        if (!call_output(call, i))
            continue;
        TRY(live_allocate(launch->machine->store, call->diag, place, &call->outputs[i], &outputs[i]));
        outputs[i]->is_shape_data = is_shape_data;
    }
    return STATUS_OK;
}

static Status run_data_sized(Launch *launch)
{
    const KernelCall *call = &launch->call;
    TRY(place_inputs(launch, choose_place(launch)));
    TRY(cpu_run(call));
    for (int i = 0; i < call->output_count; i++) {
        if (call_output(call, i))
            TRY(live_copy(launch->machine->store, call->diag, &call->outputs[i], &launch->operation->outputs[i]));
    }
    return STATUS_OK;
}

/* Once a kernel has packed its weights, it is unlikely to read them from the file again. */
static Status run_on_host(const Launch *launch)
{
    const KernelCall *call = &launch->call;
    bool may_pack = call->weights && !call->weights->packed;
    TRY(cpu_run(call));
    for (int i = PACKED_OPERAND; may_pack && call->weights->packed && i < call->input_count; i++)
        live_drop_pages(launch->machine->store, launch->operation->inputs[i]);
    return STATUS_OK;
}

static Status run_kernel(Launch *launch)
{
    const KernelCall *call = &launch->call;
    bool is_shape_data = !call->fusion && is_shape_arithmetic(launch);
    if (!call_has_work(call))
        return allocate_outputs(launch, PLACE_HOST, is_shape_data);
    Place place = is_shape_data ? PLACE_HOST : choose_place(launch);
    TRY(allocate_outputs(launch, place, is_shape_data));
    if (op_has_trait(call->op->kind, OP_MEASURES)) {
        measure_operand(call->op, &call->inputs[0], &call->outputs[0]);
        return STATUS_OK;
    }
    TRY(place_inputs(launch, place));
    Backend *device = launch->machine->options.device;
    return place == PLACE_DEVICE ? device->run(device, call) : run_on_host(launch);
}

static void run_view(const Launch *launch)
{
    const Operation *operation = launch->operation;
    if (!call_output(&launch->call, 0))
        return;
    operation->outputs[0] = live_view(launch->machine->store, operation->inputs[0], &launch->call.outputs[0]);
}

static void adopt_fusion(Launch *launch, const Fusion *fusion)
{
    launch->fusion = *fusion;
    launch->call.input_count -= launch->fusion.extra_count;
    launch->fusion.extras = launch->inputs + launch->call.input_count;
    launch->call.fusion = &launch->fusion;
}

Status machine_run_operator(Machine *machine, const Operation *operation)
{
    OpKind kind = operation->op->kind;
    if (kind == OP_IDENTITY && operation_input(operation, 0) && operation->output_count == 1) {
        operation->outputs[0] = live_retain(operation->inputs[0]); /* it may be a sequence */
        return STATUS_OK;
    }
    if (operation->prepared && operation->prepared->is_view && operation->output_count == 1) {
        operation->outputs[0] = live_view(machine->store, operation->inputs[0], operation->prepared->shapes);
        return STATUS_OK;
    }
    arena_recycle(machine->scratch);
    Launch launch = {.machine = machine, .operation = operation};
    launch.inputs = ARENA_ARRAY(machine->scratch, Tensor, operation->input_count);
    launch.call = (KernelCall){
        .op = operation->op,
        .inputs = launch.inputs,
        .outputs = ARENA_ARRAY(machine->scratch, Tensor, operation->output_count),
        .input_count = operation->input_count,
        .output_count = operation->output_count,
        .threads = machine->options.threads,
        .scratch = machine->scratch,
        .diag = machine->diag,
        .weights = operation->weights,
        .seed = streams_next_seed(machine->streams, operation->node),
    };
    if (operation->prepared && operation->prepared->fusion)
        adopt_fusion(&launch, operation->prepared->fusion);
    TRY(describe_inputs(&launch));
    TRY(describe_outputs(&launch));
    if (op_has_trait(kind, OP_DATA_SIZED))
        return run_data_sized(&launch);
    if (!op_has_trait(kind, OP_VIEW))
        return run_kernel(&launch);
    run_view(&launch);
    return STATUS_OK;
}

Status machine_run_part(Machine *machine, const Operation *whole, const Op *op, Live *const *inputs,
                        int64_t input_count, Live **output)
{
    if (input_count > INT_MAX)
        return FAIL(machine->diag, STATUS_LIMIT, "there are too many tensors to join");
    Operation part = {
        .node = whole->node,
        .op = op,
        .inputs = inputs,
        .outputs = output,
        .input_count = (int)input_count,
        .output_count = 1,
        .arena = whole->arena,
    };
    return machine_run_operator(machine, &part);
}
