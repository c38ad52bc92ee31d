/* Operators that make a tensor from a few numbers. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/paddle/decode/decoder.h"
#include "op/disputes.h"

enum {
    MAX_FILLED_ELEMENTS = 4096 /* a larger fill stays an operator */
};

static bool shape_to_tensor(DType dtype, IntList shape, int64_t max_count, Tensor *tensor)
{
    size_t bytes;
    if (shape.count > MAX_RANK || !tensor_checked_size(dtype, shape.items, shape.count, &bytes))
        return false;
    *tensor = tensor_describe(dtype, shape.items, shape.count);
    return tensor_count(tensor) <= max_count;
}

static bool parse_scalar(const char *text, const Tensor *scalar)
{
    char *end;
    long long integer = strtoll(text, &end, 10);
    if (!*end && dtype_is_integer(scalar->dtype))
        tensor_set_int(scalar, 0, integer);
    else
        tensor_set_float(scalar, 0, strtod(text, &end));
    return !*end;
}

/* "value" is a float in ProgramDesc, so "str_value" has the exact number. */
static Value *take_fill_value(Decoder *decoder)
{
    double number = 0;
    if (!take_float(decoder, "ValueTensor", "value", &number))
        return NULL;
    DType dtype = output_dtype(decoder);
    Value *literal = literal_number(decoder->e, dtype, number);
    const Attribute *attribute = attribute_find(decoder->record, "value");
    const char *text = attribute_text(decoder->record, "str_value", "");
    if (slot_find(&decoder->record->inputs, "ValueTensor"))
        return dtype != DTYPE_I64 || fabs(number) < (double)EXACT_IN_DOUBLE ? literal : NULL;
    if (text[0])
        return parse_scalar(text, literal->constant) ? literal : NULL;
    if (attribute && !attribute->count)
        return NULL;
    if (attribute && dtype_is_integer(dtype))
        tensor_set_int(literal->constant, 0, attribute->ints[0]);
    return literal;
}

bool decode_full(Decoder *decoder)
{
    Value *fill = decoder->inputs[FILL_VALUE] = take_fill_value(decoder);
    if (!fill || !decoder->inputs[FILL_SHAPE] ||
        attribute_int(decoder->record, "dtype", dtype_code(DTYPE_F32)) != dtype_code(output_dtype(decoder)))
        return false;
    IntList shape;
    Tensor described;
    if (!constant_ints(decoder, decoder->inputs[FILL_SHAPE], &shape) ||
        !shape_to_tensor(output_dtype(decoder), shape, MAX_FILLED_ELEMENTS, &described))
        return true;
    Tensor *tensor = ARENA_NEW(decoder->arena, Tensor);
    *tensor = tensor_allocate(decoder->arena, described.dtype, described.dims, described.rank);
    size_t size = tensor_bytes(fill->constant);
    for (size_t offset = 0; offset < tensor_bytes(tensor); offset += size)
        memcpy((char *)tensor->data + offset, fill->constant->data, size);
    decoder->op = PLAIN(OP_CONSTANT);
    decoder->constant = tensor;
    return true;
}

Attribute values_listed_by(const OpRecord *record)
{
    static const char names[] =
        "value values bool_values fp16_values fp32_values fp64_values int8_values int32_values int64_values";
    for (size_t i = 0; i < record->attributes.count; i++)
        if (record->attributes.items[i].count && name_in(record->attributes.items[i].name, names))
            return record->attributes.items[i];
    return (Attribute){0};
}

const Tensor *listed_values(Decoder *decoder, DType dtype)
{
    const OpRecord *record = decoder->record;
    Attribute values = values_listed_by(record);
    IntList shape = attribute_ints(record, "shape");
    if (!strcmp(record->type, "full_int_array"))
        shape = (IntList){arena_copy(decoder->arena, &(int64_t){values.count}, sizeof(int64_t)), 1};
    Tensor *tensor = ARENA_NEW(decoder->arena, Tensor);
    if (!shape_to_tensor(dtype, shape, values.count, tensor) || tensor_count(tensor) != values.count)
        return NULL;
    tensor->data = arena_buffer(decoder->arena, tensor_bytes(tensor));
    for (int i = 0; i < values.count; i++) {
        if (dtype_is_integer(dtype))
            tensor_set_int(tensor, i, values.ints[i]);
        else
            tensor_set_float(tensor, i, values.floats[i]);
    }
    return tensor;
}

bool decode_values(Decoder *decoder)
{
    decoder->constant = listed_values(decoder, output_dtype(decoder));
    return decoder->constant != NULL;
}

bool decode_full_like(Decoder *decoder)
{
    Value *fill = take_fill_value(decoder);
    if (!fill)
        return false;
    Expander *e = open_body(decoder);
    Value *shape = apply_shape(e, e->inputs[0]);
    e->outputs[0] = APPLY(e, PLAIN(OP_CONSTANT_OF_SHAPE), shape, fill);
    return true;
}

bool decode_full_batch(Decoder *decoder)
{
    IntList dims = attribute_ints(decoder->record, "shape");
    int64_t from = attribute_int(decoder->record, "input_dim_idx", 0);
    int64_t to = attribute_int(decoder->record, "output_dim_idx", 0);
    Value *fill = take_fill_value(decoder);
    if (!fill || to < 0 || to >= dims.count || from < 0 || from >= MAX_RANK)
        return false;
    Expander *e = open_body(decoder);
    Value *before = literal_ints(e, dims.items, (int)to);
    Value *batch = APPLY(e, op_shape(from, from + 1), e->inputs[0]);
    Value *after = literal_ints(e, dims.items + to + 1, dims.count - (int)to - 1);
    Value *shape = APPLY(e, op_along(OP_CONCAT, 0), before, batch, after);
    e->outputs[0] = APPLY(e, PLAIN(OP_CONSTANT_OF_SHAPE), shape, fill);
    return true;
}

/* Its bounds may have shape [1]. */
bool decode_range(Decoder *decoder)
{
    Expander *e = open_body(decoder);
    Value *bounds[3];
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        if (type_of(decoder->inputs[i])->dtype != output_dtype(decoder))
            return false;
        bounds[i] = APPLY(e, op_reshape(), e->inputs[i], literal_ints(e, NULL, 0));
    }
    e->outputs[0] = apply_op(e, PLAIN(OP_RANGE), bounds, COUNT_OF(bounds), 1)[0];
    return true;
}

bool decode_one_hot(Decoder *decoder)
{
    int64_t depth = -1;
    if (!take_int(decoder, "depth_tensor", "depth", &depth) || depth <= 0 ||
        attribute_int(decoder->record, "allow_out_of_range", false))
        return false;
    const Tensor *off_on =
        model_int_tensor(decoder->around.graph->model, output_dtype(decoder), 1, (int64_t[]){0, 1}, 2);
    decoder->op.along.axis = -1;
    decoder->inputs[ONE_HOT_DEPTH] = literal_number(decoder->e, DTYPE_I64, (double)depth);
    decoder->inputs[ONE_HOT_VALUES] = literal_tensor(decoder->e, off_on);
    return true;
}
