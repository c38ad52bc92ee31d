/* Images with their channels last, which the canonical operators take between two transposes. */
#include "formats/paddle/decode/decoder.h"

bool is_channels_first(const OpRecord *record)
{
    return name_in(attribute_text(record, LAYOUT_ATTRIBUTES, "NCHW"), "NCHW NCDHW NCL NC AnyLayout");
}

ChannelMoves channel_moves(int rank)
{
    ChannelMoves moves = {0};
    for (int i = 1; i < rank; i++) {
        moves.to_first[i] = i == 1 ? rank - 1 : i - 1;
        moves.to_last[moves.to_first[i]] = i;
    }
    return moves;
}

bool arrange_channels(Decoder *decoder, ImageStep *step)
{
    if (is_channels_first(decoder->record)) {
        if (step) {
            Expander *e = open_body(decoder);
            e->outputs[0] = step(decoder, e->inputs);
        }
        return true;
    }
    int rank = type_of(decoder->inputs[0])->rank;
    if (rank < 2 || !name_in(attribute_text(decoder->record, LAYOUT_ATTRIBUTES, ""), "NLC NHWC NDHWC"))
        return false;
    ChannelMoves moves = channel_moves(rank);
    Expander *e = open_body(decoder);
    Value **operands = body_operands(decoder);
    operands[0] = APPLY(e, op_transpose(e, moves.to_first, rank), operands[0]);
    Value *result = (step ? step : apply_decoded)(decoder, operands);
    e->outputs[0] = APPLY(e, op_transpose(e, moves.to_last, rank), result);
    return true;
}
