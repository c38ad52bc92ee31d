/* The operators on sequences of tensors and on optional values. Sequences share their items, so only splitting and
 * joining copy elements. */
#include <inttypes.h>

#include "exec/machine.h"
#include "op/operands.h"

enum {
    MAX_SPLIT_PARTS = 1 << 20
};

static Status check_item(Machine *machine, const Live *item, DType dtype)
{
    if (!item || item->is_sequence || item->shape.dtype != dtype)
        return FAIL(machine->diag, STATUS_REJECTED, "an item is not a tensor of type %s", dtype_name(dtype));
    return STATUS_OK;
}

/* Leaves |position| as it is when the operand is absent. Only an insertion may name the place past the last item. */
static Status read_position(Machine *machine, const Operation *operation, int operand, int64_t *position)
{
    int64_t count = operation->inputs[SEQUENCE_X]->item_count;
    OpKind kind = operation->op->kind;
    const Live *given = operation_input(operation, operand);
    if (given || !op_operand(kind, operand)->optional)
        TRY(live_read_scalar(machine->store, machine->diag, given, "position", position));
    if (*position < -count || *position >= count + (kind == OP_SEQUENCE_INSERT))
        return FAIL(machine->diag, STATUS_REJECTED, "position %" PRId64 " is outside a sequence of %" PRId64, *position,
                    count);
    if (*position < 0)
        *position += count;
    return STATUS_OK;
}

static void share_items(Live **to, Live *const *from, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = live_retain(from[i]);
}

static Status construct(Machine *machine, const Operation *operation)
{
    DType dtype = operation->inputs[0]->shape.dtype;
    for (int i = 0; i < operation->input_count; i++)
        TRY(check_item(machine, operation->inputs[i], dtype));
    TRY(live_sequence(machine->store, machine->diag, dtype, operation->input_count, operation->outputs));
    share_items(operation->outputs[0]->items, operation->inputs, operation->input_count);
    return STATUS_OK;
}

static Status insert(Machine *machine, const Operation *operation)
{
    const Live *old = operation->inputs[INSERT_INTO];
    Live *item = operation_input(operation, INSERT_ITEM);
    int64_t position = old->item_count;
    TRY(check_item(machine, item, old->shape.dtype));
    TRY(read_position(machine, operation, INSERT_POSITION, &position));
    if (position == old->item_count)
        return live_append(machine->store, machine->diag, old, item, operation->outputs);
    TRY(live_sequence(machine->store, machine->diag, old->shape.dtype, old->item_count + 1, operation->outputs));
    Live **items = operation->outputs[0]->items;
    share_items(items, old->items, position);
    items[position] = live_retain(item);
    share_items(items + position + 1, old->items + position, old->item_count - position);
    return STATUS_OK;
}

static Status erase(Machine *machine, const Operation *operation)
{
    const Live *old = operation->inputs[ERASE_FROM];
    int64_t position = -1;
    TRY(read_position(machine, operation, ERASE_POSITION, &position));
    TRY(live_sequence(machine->store, machine->diag, old->shape.dtype, old->item_count - 1, operation->outputs));
    Live **items = operation->outputs[0]->items;
    share_items(items, old->items, position);
    share_items(items + position, old->items + position + 1, old->item_count - position - 1);
    return STATUS_OK;
}

static Status item_at(Machine *machine, const Operation *operation)
{
    int64_t position = 0;
    TRY(read_position(machine, operation, SEQUENCE_POSITION, &position));
    operation->outputs[0] = live_retain(operation->inputs[SEQUENCE_X]->items[position]);
    return STATUS_OK;
}

static Status join(Machine *machine, const Operation *operation)
{
    const Live *sequence = operation->inputs[SEQUENCE_X];
    if (sequence->item_count == 0)
        return FAIL(machine->diag, STATUS_REJECTED, "the sequence is empty");
    const SequenceParams *params = &operation->op->sequence;
    Op op = {.kind = params->new_axis ? OP_STACK : OP_CONCAT, .along = {params->axis}};
    return machine_run_part(machine, operation, &op, sequence->items, sequence->item_count, operation->outputs);
}

/* Gives the vector of sizes that cuts |length| as the operand asks: as listed, in equal chunks, or into ones. */
static Status find_part_sizes(Machine *machine, Live *operand, int64_t length, Live **out)
{
    int64_t chunk = 1;
    bool listed = operand && operand->shape.rank > 0;
    if (operand && !listed)
        TRY(live_read_scalar(machine->store, machine->diag, operand, "size of a part", &chunk));
    if (chunk < 1)
        return FAIL(machine->diag, STATUS_REJECTED, "the size of a part is %" PRId64, chunk);
    int64_t count = listed ? tensor_count(&operand->shape) : length / chunk + (length % chunk != 0);
    if (count > MAX_SPLIT_PARTS)
        return FAIL(machine->diag, STATUS_LIMIT, "it would make more than %d parts", MAX_SPLIT_PARTS);
    if (listed) {
        *out = live_retain(operand);
        return STATUS_OK;
    }
    Tensor sizes = tensor_describe(DTYPE_I64, &count, 1);
    TRY(live_allocate(machine->store, machine->diag, PLACE_HOST, &sizes, out));
    for (int64_t i = 0; i < count; i++)
        tensor_set_int(&sizes, i, i + 1 < count ? chunk : length - i * chunk);
    (*out)->is_shape_data = true;
    return STATUS_OK;
}

static void drop_axis(Machine *machine, Live *sequence, int axis)
{
    for (int64_t i = 0; i < sequence->item_count; i++) {
        Live *item = sequence->items[i];
        Tensor shape = item->shape;
        shape.rank--;
        for (int j = axis; j < shape.rank; j++)
            shape.dims[j] = shape.dims[j + 1];
        sequence->items[i] = live_view(machine->store, item, &shape);
        live_release(machine->store, item);
    }
}

static Status split(Machine *machine, const Operation *operation)
{
    const SequenceParams *params = &operation->op->sequence;
    const Tensor *x = &operation->inputs[SPLIT_TO_SEQUENCE_X]->shape;
    if (params->axis < -x->rank || params->axis >= x->rank)
        return FAIL(machine->diag, STATUS_REJECTED, "its operand has no axis %" PRId64, params->axis);
    int axis = (int)(params->axis < 0 ? params->axis + x->rank : params->axis);
    Live *operands[] = {operation->inputs[SPLIT_TO_SEQUENCE_X], NULL};
    TRY(find_part_sizes(machine, operation_input(operation, SPLIT_TO_SEQUENCE_SIZES), x->dims[axis],
                        &operands[SPLIT_SIZES]));
    int count = (int)tensor_count(&operands[SPLIT_SIZES]->shape);
    TRY(live_sequence(machine->store, machine->diag, x->dtype, count, operation->outputs));
    Op op = {.kind = OP_SPLIT, .split = {.axis = axis}};
    Operation part = *operation;
    part.op = &op;
    part.inputs = operands;
    part.input_count = 2;
    part.outputs = operation->outputs[0]->items;
    part.output_count = count;
    if (count > 0)
        TRY(machine_run_operator(machine, &part));
    live_release(machine->store, operands[SPLIT_SIZES]);
    if (!operation_input(operation, SPLIT_TO_SEQUENCE_SIZES) && !params->keepdims)
        drop_axis(machine, operation->outputs[0], axis);
    return STATUS_OK;
}

static Status run_optional(Machine *machine, const Operation *operation)
{
    OpKind kind = operation->op->kind;
    Live *operand = operation_input(operation, OPTIONAL_X);
    bool has_element = operand && operand->shape.dtype != DTYPE_UNKNOWN;
    if (kind == OP_OPTIONAL_EMPTY)
        return live_sequence(machine->store, machine->diag, DTYPE_UNKNOWN, 0, operation->outputs);
    if (kind == OP_OPTIONAL_HAS)
        return live_scalar(machine->store, machine->diag, DTYPE_BOOL, 0, has_element, operation->outputs);
    if (!has_element)
        return FAIL(machine->diag, STATUS_REJECTED, "its operand has no element");
    operation->outputs[0] = live_retain(operand);
    return STATUS_OK;
}

Status machine_run_sequence(Machine *machine, const Operation *operation)
{
    OpKind kind = operation->op->kind;
    if (operation->output_count != 1)
        return FAIL(machine->diag, STATUS_REJECTED, "it has %d outputs, not 1", operation->output_count);
    if (kind == OP_SEQUENCE_EMPTY)
        return live_sequence(machine->store, machine->diag, operation->op->cast.to, 0, operation->outputs);
    if (kind == OP_OPTIONAL_OF || kind == OP_OPTIONAL_EMPTY || kind == OP_OPTIONAL_HAS || kind == OP_OPTIONAL_GET)
        return run_optional(machine, operation);
    const Live *first = operation_input(operation, 0);
    bool wants_tensor = !op_operand(kind, 0)->sequence;
    if (!first || first->is_sequence == wants_tensor)
        return FAIL(machine->diag, STATUS_REJECTED, "operand 0 is not a %s", wants_tensor ? "tensor" : "sequence");
    switch (kind) {
    case OP_SEQUENCE_CONSTRUCT:
        return construct(machine, operation);
    case OP_SEQUENCE_INSERT:
        return insert(machine, operation);
    case OP_SEQUENCE_ERASE:
        return erase(machine, operation);
    case OP_SEQUENCE_AT:
        return item_at(machine, operation);
    case OP_SEQUENCE_LENGTH:
        return live_scalar(machine->store, machine->diag, DTYPE_I64, 0, first->item_count, operation->outputs);
    case OP_SPLIT_TO_SEQUENCE:
        return split(machine, operation);
    default:
        return join(machine, operation);
    }
}
