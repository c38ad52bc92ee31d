/* Operators that move elements, other than views and slices. */
#include <string.h>

#include "formats/paddle/decode/decoder.h"

bool decode_axis(Decoder *decoder)
{
    return take_int(decoder, "AxisTensor Axis", "axis Axis dim", &decoder->op.along.axis);
}

bool decode_split(Decoder *decoder)
{
    if (attribute_int(decoder->record, "num", 0) > 0) {
        if (slot_find(&decoder->record->inputs, "Sections SectionsTensorList"))
            return false;
        decoder->inputs[SPLIT_SIZES] = NULL;
    }
    return take_int(decoder, "AxisTensor", "axis", &decoder->op.split.axis);
}

bool decode_expand(Decoder *decoder)
{
    decoder->op.expand.minus_one_keeps = true;
    return decoder->inputs[EXPAND_SHAPE] != NULL;
}

/* pad lists a pair for each axis. pad3d lists pairs for width, height and depth. */
bool decode_pad(Decoder *decoder)
{
    static const char *const modes[] = {
        [PAD_CONSTANT] = "constant", [PAD_REFLECT] = "reflect", [PAD_EDGE] = "replicate", [PAD_WRAP] = "circular"};
    IntList pairs = {0};
    double fill = 0;
    bool is_3d = !strcmp(decoder->record->type, "pad3d");
    if (!take_ints(decoder, "Paddings", "paddings", &pairs) ||
        !take_float(decoder, "pad_value", "pad_value value", &fill))
        return false;
    if (is_3d ? pairs.count != 6 : pairs.count % 2 || pairs.count > 2 * MAX_RANK)
        return false;
    int rank = is_3d ? 5 : pairs.count / 2;
    int width_axis = is_channels_first(decoder->record) ? 4 : 3;
    int64_t pads[2 * MAX_RANK] = {0};
    for (int i = 0; i < pairs.count; i++)
        pads[(is_3d ? width_axis - i / 2 : i / 2) + i % 2 * rank] = pairs.items[i];
    decoder->inputs[PAD_PADS] = literal_ints(decoder->e, pads, 2 * rank);
    decoder->inputs[PAD_VALUE] = literal_number(decoder->e, output_dtype(decoder), fill);
    for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
        decoder->op.pad.mode = (PadMode)mode;
        if (!strcmp(attribute_text(decoder->record, "mode", "constant"), modes[mode]))
            return true;
    }
    return false;
}

/* Indices of shape [n,1] count as [n]. */
bool decode_gather(Decoder *decoder)
{
    if (!decode_axis(decoder))
        return false;
    if (type_of(decoder->inputs[GATHER_INDICES])->rank > 1) {
        Expander *e = open_body(decoder);
        Value *indices = APPLY(e, PLAIN(OP_SQUEEZE), e->inputs[GATHER_INDICES], INT_VECTOR(e, 1));
        e->outputs[0] = APPLY(e, decoder->op, e->inputs[GATHER_X], indices);
    }
    return true;
}

/* The padding index gives a row of zeros, whatever the table holds. */
bool decode_embedding(Decoder *decoder)
{
    int64_t padding = attribute_int(decoder->record, "padding_idx", -1);
    if (padding == -1)
        return true;
    Expander *e = open_body(decoder);
    Value *ids = e->inputs[GATHER_INDICES];
    Value *rows = APPLY(e, decoder->op, e->inputs[GATHER_X], ids);
    Value *column = APPLY(e, PLAIN(OP_UNSQUEEZE), ids, INT_VECTOR(e, -1));
    Value *is_padding = APPLY(e, PLAIN(OP_EQUAL), column,
                              literal_number(e, type_of(decoder->inputs[GATHER_INDICES])->dtype, (double)padding));
    e->outputs[0] = APPLY(e, PLAIN(OP_WHERE), is_padding, literal_number(e, output_dtype(decoder), 0), rows);
    return true;
}

bool decode_trilu(Decoder *decoder)
{
    const OpRecord *record = decoder->record;
    decoder->op.trilu.upper = !attribute_int(record, "lower", name_in(record->type, "tril tril_"));
    decoder->inputs[TRILU_K] = literal_number(decoder->e, DTYPE_I64, (double)attribute_int(record, "diagonal", 0));
    return true;
}

bool decode_pixel_shuffle(Decoder *decoder)
{
    decoder->op.blocks = (BlocksParams){attribute_int(decoder->record, "upscale_factor", 1), .channels_first = true};
    return is_channels_first(decoder->record);
}

bool decode_channels_first(Decoder *decoder)
{
    return is_channels_first(decoder->record);
}

bool decode_new_array(Decoder *decoder)
{
    decoder->op.cast.to = output_dtype(decoder);
    return decoder->outputs.items[0]->type.kind == TYPE_SEQUENCE;
}

/* Paddle would let the items differ in type. */
bool decode_array_write(Decoder *decoder)
{
    return type_of(decoder->inputs[decoder->input_count - 1])->dtype == output_dtype(decoder);
}
