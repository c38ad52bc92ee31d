/* If, Call, Loop and Scan. */
#include <inttypes.h>

#include "exec/machine.h"

typedef VECTOR(Live *) Lives;

/* What Loop and Scan share. The body's inputs are [leading, carried, sliced]; its outputs [leading, carried, stacked].
 */
typedef struct Iteration {
    Machine *machine;
    const Operation *operation;
    const Schedule *body;
    int carried_count, stacked_count;
    Live **body_inputs, **body_outputs;
    Live **carried_in, **carried_out; /* within those two */
    Lives *stacks;
} Iteration;

static Status check_body(Machine *machine, const Schedule *body, int input_count, int output_count)
{
    if (body->graph->inputs.count == (size_t)input_count && graph_output_count(body->graph) == output_count)
        return STATUS_OK;
    return FAIL(machine->diag, STATUS_REJECTED, "its body has %zu inputs and %d outputs, not %d and %d",
                body->graph->inputs.count, graph_output_count(body->graph), input_count, output_count);
}

static Status run_if(Machine *machine, const Operation *operation, const Schedule *bodies)
{
    int64_t condition;
    TRY(live_read_scalar(machine->store, machine->diag, operation_input(operation, IF_CONDITION), "condition",
                         &condition));
    const Schedule *branch = &bodies[condition ? 0 : 1];
    TRY(check_body(machine, branch, 0, operation->output_count));
    return machine_run_schedule(machine, branch, NULL, operation->outputs);
}

static Status run_call(Machine *machine, const Operation *operation, const Schedule *body)
{
    TRY(check_body(machine, body, operation->input_count, operation->output_count));
    for (int i = 0; i < operation->input_count; i++)
        live_retain(operation->inputs[i]);
    return machine_run_schedule(machine, body, operation->inputs, operation->outputs);
}

/* The node's operands have the same layout as the body's inputs. */
static Status start_iteration(Iteration *iteration, int leading_inputs, int leading_outputs, int64_t sliced_count)
{
    const Operation *operation = iteration->operation;
    Machine *machine = iteration->machine;
    int64_t carried_count = operation->input_count - leading_inputs - sliced_count;
    if (carried_count < 0 || carried_count > operation->output_count)
        return FAIL(machine->diag, STATUS_REJECTED, "its operands do not match its outputs");
    int body_output_count = leading_outputs + operation->output_count;
    TRY(check_body(machine, iteration->body, operation->input_count, body_output_count));
    iteration->carried_count = (int)carried_count;
    iteration->stacked_count = operation->output_count - iteration->carried_count;
    iteration->body_inputs = ARENA_ARRAY(operation->arena, Live *, operation->input_count);
    iteration->body_outputs = ARENA_ARRAY(operation->arena, Live *, body_output_count);
    iteration->carried_in = iteration->body_inputs + leading_inputs;
    iteration->carried_out = iteration->body_outputs + leading_outputs;
    iteration->stacks = ARENA_ARRAY(operation->arena, Lives, iteration->stacked_count);
    for (int i = 0; i < iteration->carried_count; i++)
        iteration->carried_in[i] = live_retain(operation->inputs[leading_inputs + i]);
    return STATUS_OK;
}

static Status run_trip(Iteration *iteration, int64_t trip)
{
    Machine *machine = iteration->machine;
    int64_t max_trips = machine->options.max_trips;
    if (max_trips && machine->trips++ == max_trips)
        return FAIL(machine->diag, STATUS_LIMIT, "the loops take more than %" PRId64 " trips", max_trips);
    TRY(progress_step(machine->options.progress, machine->diag, "running", trip, 0));
    TRY(machine_run_schedule(machine, iteration->body, iteration->body_inputs, iteration->body_outputs));
    for (int i = 0; i < iteration->carried_count; i++)
        iteration->carried_in[i] = iteration->carried_out[i];
    for (int i = 0; i < iteration->stacked_count; i++)
        VECTOR_PUSH(iteration->operation->arena, &iteration->stacks[i],
                    iteration->carried_out[iteration->carried_count + i]);
    return STATUS_OK;
}

/* With no trip to tell the type and shape, they are as the body declares them, with 0 for a dynamic dim. */
static Status stack_nothing(const Iteration *iteration, int output, int64_t axis, Live **out)
{
    Machine *machine = iteration->machine;
    const Graph *body = iteration->body->graph;
    const Value *item = graph_output(body, (int)(iteration->carried_out - iteration->body_outputs) + output);
    const Declared *declared = item ? item->declared : NULL;
    if (!declared || declared->dtype == DTYPE_UNKNOWN)
        return FAIL(machine->diag, STATUS_UNSUPPORTED, "it makes no trip, and output %d has no declared type", output);
    Tensor empty = {.dtype = declared->dtype, .rank = declared->ranked ? declared->rank + 1 : 1};
    if (empty.rank > MAX_RANK || axis < -empty.rank || axis >= empty.rank)
        return FAIL(machine->diag, STATUS_REJECTED, "output %d cannot be stacked along axis %" PRId64, output, axis);
    int position = (int)(axis < 0 ? axis + empty.rank : axis);
    for (int i = 0; i < empty.rank - 1; i++)
        empty.dims[i + (i >= position)] = declared->dims[i].size < 0 ? 0 : declared->dims[i].size;
    size_t bytes;
    if (!tensor_checked_size(empty.dtype, empty.dims, empty.rank, &bytes))
        return FAIL(machine->diag, STATUS_REJECTED, "the declared dims of output %d are too large", output);
    return live_allocate(machine->store, machine->diag, PLACE_HOST, &empty, out);
}

static void reverse_lives(Lives *lives)
{
    for (size_t front = 0, back = lives->count; front + 1 < back; front++, back--) {
        Live *moved = lives->items[front];
        lives->items[front] = lives->items[back - 1];
        lives->items[back - 1] = moved;
    }
}

static int64_t item_or_zero(IntList list, int index)
{
    return index < list.count ? list.items[index] : 0;
}

static Status finish_iteration(Iteration *iteration, IntList axes, IntList directions)
{
    Machine *machine = iteration->machine;
    Live **outputs = iteration->operation->outputs;
    for (int i = 0; i < iteration->carried_count; i++)
        outputs[i] = iteration->carried_in[i];
    for (int i = 0; i < iteration->stacked_count; i++) {
        Lives *stack = &iteration->stacks[i];
        Op op = {.kind = OP_STACK, .along = {item_or_zero(axes, i)}};
        int output = iteration->carried_count + i;
        if (item_or_zero(directions, i))
            reverse_lives(stack);
        if (stack->count)
            TRY(machine_run_part(machine, iteration->operation, &op, stack->items, (int64_t)stack->count,
                                 &outputs[output]));
        else
            TRY(stack_nothing(iteration, output, op.along.axis, &outputs[output]));
        for (size_t j = 0; j < stack->count; j++)
            live_release(machine->store, stack->items[j]);
    }
    return STATUS_OK;
}

/* A body may declare its trip number and its condition as vectors of one element. */
static Status pass_scalar(Iteration *iteration, int input, DType dtype, int64_t value)
{
    const Declared *declared = iteration->body->graph->inputs.items[input]->declared;
    int rank = declared && declared->ranked && declared->rank == 1;
    Machine *machine = iteration->machine;
    return live_scalar(machine->store, machine->diag, dtype, rank, value, &iteration->body_inputs[input]);
}

static Status run_loop(Machine *machine, const Operation *operation, const Schedule *body)
{
    Iteration iteration = {.machine = machine, .operation = operation, .body = body};
    TRY(start_iteration(&iteration, LOOP_CARRIED, 1, 0));
    int64_t trip_count = INT64_MAX;
    int64_t condition = 1;
    if (operation->inputs[LOOP_TRIPS])
        TRY(live_read_scalar(machine->store, machine->diag, operation->inputs[LOOP_TRIPS], "trip count", &trip_count));
    if (operation->inputs[LOOP_CONDITION])
        TRY(live_read_scalar(machine->store, machine->diag, operation->inputs[LOOP_CONDITION], "condition",
                             &condition));
    for (int64_t trip = 0; trip < trip_count && condition; trip++) {
        TRY(pass_scalar(&iteration, LOOP_TRIPS, DTYPE_I64, trip));
        TRY(pass_scalar(&iteration, LOOP_CONDITION, DTYPE_BOOL, 1));
        TRY(run_trip(&iteration, trip));
        TRY(live_read_scalar(machine->store, machine->diag, iteration.body_outputs[0], "condition", &condition));
        live_release(machine->store, iteration.body_outputs[0]);
    }
    return finish_iteration(&iteration, (IntList){0}, (IntList){0});
}

static Status find_scan_length(const Iteration *iteration, int64_t *length)
{
    const Operation *operation = iteration->operation;
    const ScanParams *scan = &operation->op->scan;
    for (int i = 0; i < scan->num_scan_inputs; i++) {
        const Live *input = operation->inputs[iteration->carried_count + i];
        int64_t axis = item_or_zero(scan->input_axes, i);
        if (!input || axis < -input->shape.rank || axis >= input->shape.rank)
            return FAIL(iteration->machine->diag, STATUS_REJECTED, "scan input %d has no axis %" PRId64, i, axis);
        int64_t dim = input->shape.dims[axis < 0 ? axis + input->shape.rank : axis];
        if (i > 0 && dim != *length)
            return FAIL(iteration->machine->diag, STATUS_REJECTED, "the scan inputs differ in length");
        *length = dim;
    }
    return STATUS_OK;
}

static Status slice_scan_inputs(Iteration *iteration, int64_t trip, int64_t length)
{
    Machine *machine = iteration->machine;
    const Operation *operation = iteration->operation;
    const ScanParams *scan = &operation->op->scan;
    for (int i = 0; i < scan->num_scan_inputs; i++) {
        int input = iteration->carried_count + i;
        int64_t position = item_or_zero(scan->input_directions, i) ? length - 1 - trip : trip;
        Op gather = {.kind = OP_GATHER, .along = {item_or_zero(scan->input_axes, i)}};
        Live *operands[] = {operation->inputs[input], NULL};
        TRY(live_scalar(machine->store, machine->diag, DTYPE_I64, 0, position, &operands[GATHER_INDICES]));
        TRY(machine_run_part(machine, operation, &gather, operands, 2, &iteration->body_inputs[input]));
        live_release(machine->store, operands[GATHER_INDICES]);
    }
    return STATUS_OK;
}

static Status run_scan(Machine *machine, const Operation *operation, const Schedule *body)
{
    const ScanParams *scan = &operation->op->scan;
    if (scan->num_scan_inputs < 1)
        return FAIL(machine->diag, STATUS_REJECTED, "it has no input to scan");
    Iteration iteration = {.machine = machine, .operation = operation, .body = body};
    TRY(start_iteration(&iteration, 0, 0, scan->num_scan_inputs));
    int64_t length = 0;
    TRY(find_scan_length(&iteration, &length));
    for (int64_t trip = 0; trip < length; trip++) {
        TRY(slice_scan_inputs(&iteration, trip, length));
        TRY(run_trip(&iteration, trip));
    }
    return finish_iteration(&iteration, scan->output_axes, scan->output_directions);
}

Status machine_run_control(Machine *machine, const Operation *operation, const Schedule *bodies)
{
    OpKind kind = operation->op->kind;
    if (operation->node->body_count != (kind == OP_IF ? 2 : 1))
        return FAIL(machine->diag, STATUS_REJECTED, "it has %d bodies", operation->node->body_count);
    switch (kind) {
    case OP_IF:
        return run_if(machine, operation, bodies);
    case OP_LOOP:
        return run_loop(machine, operation, bodies);
    case OP_SCAN:
        return run_scan(machine, operation, bodies);
    default:
        return run_call(machine, operation, bodies);
    }
}
