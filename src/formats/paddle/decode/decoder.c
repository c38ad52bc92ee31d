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
    return variable ? contents_at(decoder, variable)->current : NULL;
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
    return value->source && contents_at(decoder, value->source)->may_be_mutated ? NULL : value->constant;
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
    Attribute numbers = {0};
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
    Attribute numbers = {0};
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
    Attribute numbers = {0};
    attribute_fill(decoder->arena, &numbers, tensor);
    *ints = (IntList){numbers.ints, numbers.count};
    return true;
}

static const char *inner_name(void *context)
{
    Decoder *decoder = context;
    return source_make_name(decoder->arena, decoder->around.source, decoder->record->type, NULL);
}

Namer decoder_namer(Decoder *decoder)
{
    return (Namer){inner_name, decoder};
}

Node *append_node(Decoder *decoder, Op op)
{
    int input_count = decoder->constant ? 0 : decoder->input_count;
    Node *node =
        node_create(decoder->around.graph->result, &op, decoder->inputs, input_count, (int)decoder->outputs.count);
    node->type = decoder->record->type;
    for (int i = 0; i < node->output_count; i++)
        if (decoder->outputs.items[i])
            node_add_output(node, i, NULL)->constant = decoder->constant;
    return node;
}

Expander *open_body(Decoder *decoder)
{
    decoder->call = append_node(decoder, PLAIN(OP_CALL));
    return decoder->e = call_open_body(decoder->around.scratch, decoder->call, decoder_namer(decoder));
}

Value **body_operands(const Decoder *decoder)
{
    return arena_copy(decoder->around.scratch, decoder->e->inputs, (size_t)decoder->input_count * sizeof(Value *));
}

Value *apply_decoded(Decoder *decoder, Value **operands)
{
    return apply_op(decoder->e, decoder->op, operands, decoder->input_count, 1)[0];
}
