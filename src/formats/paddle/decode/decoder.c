/* What the decoding functions take operands and build bodies with. */
#include "formats/paddle/decode/decoder.h"

const Declared *type_of(const Value *value)
{
    static const Declared unknown;
    return value->source ? &((const Variable *)value->source)->type : &unknown;
}

DType output_dtype(const Decoder *decoder)
{
    return decoder->outputs.items[0] ? decoder->outputs.items[0]->type.dtype : DTYPE_UNKNOWN;
}

const Slot *use_slot(Decoder *decoder, const char *slots)
{
    const Slot *slot = slot_find(&decoder->record->inputs, slots);
    if (slot)
        decoder->slot_is_used[slot - decoder->record->inputs.items] = true;
    return slot;
}

Value *current_value(const Decoder *decoder, const Variable *variable)
{
    return variable ? state_of(decoder->lifter, variable)->current : NULL;
}

Value *take_slot(Decoder *decoder, const char *slots)
{
    Value *value = current_value(decoder, slot_single(&decoder->record->inputs, slots));
    if (value)
        use_slot(decoder, slots);
    return value;
}

static const Tensor *constant_of(const Decoder *decoder, const Value *value)
{
    if (!value || !value->constant || !dtype_is_computable(value->constant->dtype))
        return NULL;
    return value->source && may_be_mutated(decoder->lifter, value->source) ? NULL : value->constant;
}

static bool take_numbers(Decoder *decoder, const char *slots, const char *attributes, Attribute *numbers)
{
    const Slot *slot = slot_find(&decoder->record->inputs, slots);
    if (!slot) {
        const Attribute *attribute = attribute_find(decoder->record, attributes);
        *numbers = attribute ? *attribute : (Attribute){0};
        return true;
    }
    const Tensor *tensor = constant_of(decoder, take_slot(decoder, slots));
    if (!tensor || tensor_count(tensor) > MAX_CONTENTS)
        return false;
    decoder->absorbed[slot - decoder->record->inputs.items] = tensor;
    attribute_fill(decoder->arena, numbers, tensor);
    return true;
}

bool take_ints(Decoder *decoder, const char *slots, const char *attributes, IntList *ints)
{
    Attribute numbers;
    if (!take_numbers(decoder, slots, attributes, &numbers))
        return false;
    if (numbers.count)
        *ints = (IntList){numbers.ints, numbers.count};
    return true;
}

bool take_int(Decoder *decoder, const char *slots, const char *attributes, int64_t *number)
{
    IntList ints = {number, 1};
    if (!take_ints(decoder, slots, attributes, &ints))
        return false;
    *number = ints.items[0];
    return ints.count == 1;
}

bool take_float(Decoder *decoder, const char *slots, const char *attributes, double *number)
{
    Attribute numbers;
    if (!take_numbers(decoder, slots, attributes, &numbers))
        return false;
    if (numbers.count)
        *number = numbers.floats[0];
    return numbers.count <= 1;
}

bool constant_ints(Decoder *decoder, const Value *value, IntList *ints)
{
    const Tensor *tensor = constant_of(decoder, value);
    if (!tensor || tensor_count(tensor) > MAX_CONTENTS)
        return false;
    Attribute numbers;
    attribute_fill(decoder->arena, &numbers, tensor);
    *ints = (IntList){numbers.ints, numbers.count};
    return true;
}

bool is_channels_first(const OpRecord *record)
{
    return name_in(attribute_text(record, "data_format data_layout", "NCHW"), "NCHW NCDHW NCL NC AnyLayout");
}

Value *literal_ints(Decoder *decoder, const int64_t *items, int count)
{
    return graph_add_literal(decoder->graph, model_int_tensor(decoder->graph->model, DTYPE_I64, 1, items, count));
}

Value *literal_number(Decoder *decoder, DType dtype, double number)
{
    Tensor *tensor = ARENA_NEW(decoder->arena, Tensor);
    *tensor = tensor_allocate(decoder->arena, dtype, NULL, 0);
    tensor_set_float(tensor, 0, number);
    return graph_add_literal(decoder->graph, tensor);
}

static const char *inner_name(Decoder *decoder)
{
    return source_make_name(decoder->arena, decoder->lifter->source, decoder->record->type, NULL);
}

Node *apply_node(Decoder *decoder, Op op, Value *const *inputs, int input_count, int output_count)
{
    Node *node = node_create(decoder->graph->result, &op, inputs, input_count, output_count);
    for (int i = 0; i < output_count; i++)
        node_add_output(node, i, inner_name(decoder));
    return node;
}

void open_body(Decoder *decoder)
{
    int output_count = (int)decoder->outputs.count;
    decoder->call =
        node_create(decoder->graph->result, &PLAIN(OP_CALL), decoder->inputs, decoder->input_count, output_count);
    decoder->graph = node_add_body(decoder->call);
    decoder->results = ARENA_ARRAY(decoder->lifter->scratch, Value *, output_count);
    for (int i = 0; i < decoder->input_count; i++) {
        Value *input = graph_add_input(decoder->graph, inner_name(decoder));
        if (decoder->inputs[i]) {
            input->source = decoder->inputs[i]->source;
            decoder->inputs[i] = input;
        }
    }
}

Op op_along(OpKind kind, int64_t axis)
{
    return (Op){kind, .along = {axis}};
}

Op op_reshape(void)
{
    return (Op){OP_RESHAPE, .reshape = {ZERO_IS_LITERAL}};
}

Op op_shape(int64_t start, int64_t end)
{
    return (Op){OP_SHAPE, .shape = {start, end, DTYPE_I64}};
}

Op op_cast(DType dtype)
{
    return (Op){OP_CAST, .cast = {dtype}};
}

Op op_scale(double factor, double bias)
{
    return (Op){OP_SCALE, .scale = {factor, bias}};
}
