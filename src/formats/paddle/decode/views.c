#include <string.h>

#include "formats/paddle/decode/decoder.h"

bool decode_reshape(Decoder *decoder)
{
    decoder->op.reshape.zero = ZERO_COPIES_UNLESS_EMPTY;
    return decoder->inputs[RESHAPE_SHAPE] != NULL;
}

/* It takes its shape from "dims" in eager mode. The predictor leaves the shape as it is. */
bool decode_view_shape(Decoder *decoder)
{
    decoder->op.reshape = (ReshapeParams){ZERO_IS_LITERAL, .may_be_skipped = true};
    return decoder->inputs[RESHAPE_SHAPE] != NULL;
}

bool decode_squeeze(Decoder *decoder)
{
    decoder->op.squeeze.lenient = true;
    return true;
}

bool decode_unsqueeze(Decoder *decoder)
{
    decoder->op.unsqueeze.sequential = true;
    return decoder->inputs[UNSQUEEZE_AXES] != NULL;
}

bool decode_merge_axes(Decoder *decoder)
{
    decoder->op.merge_axes.first = attribute_int(decoder->record, "start_axis", 1);
    decoder->op.merge_axes.last = attribute_int(decoder->record, "stop_axis", 1);
    return true;
}

/* Paddle flattens a scalar to [1], not to [1,1]. */
bool decode_flatten(Decoder *decoder)
{
    decoder->op.along.axis = attribute_int(decoder->record, "axis", 1);
    return type_of(decoder->inputs[0])->rank > 0;
}

bool decode_transpose(Decoder *decoder)
{
    IntList listed = attribute_ints(decoder->record, "axis perm");
    int64_t *perm = ARENA_ARRAY(decoder->arena, int64_t, listed.count);
    uint32_t seen = 0;
    for (int i = 0; i < listed.count; i++) {
        perm[i] = listed.items[i] < 0 ? listed.items[i] + listed.count : listed.items[i];
        if (perm[i] < 0 || perm[i] >= listed.count || perm[i] >= MAX_RANK || seen >> perm[i] & 1)
            return false;
        seen |= 1U << perm[i];
    }
    decoder->op.transpose.perm = (IntList){perm, listed.count};
    return true;
}

bool decode_shape(Decoder *decoder)
{
    decoder->op = op_shape(0, INT64_MAX);
    decoder->op.shape.dtype = strcmp(decoder->record->type, "shape64") == 0 ? DTYPE_I64 : DTYPE_I32;
    return decoder->op.shape.dtype == output_dtype(decoder);
}

bool decode_dropout(Decoder *decoder)
{
    const OpRecord *record = decoder->record;
    double probability = 0.5;
    if (!attribute_int(record, "is_test", false) ||
        !take_float(decoder, "dropout_prob", "dropout_prob p", &probability))
        return false;
    if (strcmp(attribute_text(record, "dropout_implementation mode", ""), "upscale_in_train") != 0)
        decoder->op = op_scale(1.0F - (float)probability, 0);
    return true;
}

void add_xshape_result(Decoder *decoder)
{
    Expander *e = open_body(decoder);
    Value *x = e->inputs[0];
    Value *dims = APPLY(e, op_along(OP_CONCAT, 0), INT_VECTOR(e, 0), apply_shape(e, x));
    DType declared = type_of(decoder->inputs[0])->dtype;
    DType dtype = dtype_is_computable(declared) ? declared : DTYPE_F32;
    e->outputs[0] = apply_decoded(decoder, e->inputs);
    e->outputs[1] = APPLY(e, PLAIN(OP_CONSTANT_OF_SHAPE), dims, literal_number(e, dtype, 0));
}
