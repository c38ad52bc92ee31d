/* Gradient operators, which an inference program has when one of its outputs is a derivative. */
#include "formats/paddle/decode/decoder.h"

static Value *shape_of(Decoder *decoder, Value *x)
{
    return APPLY(decoder, op_shape(0, INT64_MAX), x);
}

/* ProgramDesc's gradients find x's shape in XShape. NULL when that was made by something other than a view of x. */
static Value *take_forward_input(Decoder *decoder)
{
    const Variable *xshape = slot_single(&decoder->record->inputs, "XShape");
    Value *x = take_slot(decoder, "X");
    if (xshape) {
        use_slot(decoder, "XShape");
        x = xshape->is_shared ? NULL : state_of(decoder->lifter, xshape)->shape_of;
    }
    return x;
}

/* The gradient of any view is a reshape to x's shape. */
bool decode_view_grad(Decoder *decoder)
{
    const Slots *slots = &decoder->record->inputs;
    for (size_t i = 0; i < slots->count; i++)
        decoder->slot_is_used[i] = true; /* the forward target or axes do not matter */
    Value *x = take_forward_input(decoder);
    if (!x)
        return false;
    decoder->inputs[1] = shape_of(decoder, x);
    decoder->inputs[1]->producer->type = lifts_pir(decoder->lifter) ? "shape64" : "shape";
    decoder->op.reshape.zero = ZERO_COPIES_UNLESS_EMPTY;
    decoder->is_respelled = true;
    return true;
}

bool decode_transpose_grad(Decoder *decoder)
{
    if (!decode_transpose(decoder))
        return false;
    IntList forward = decoder->op.transpose.perm;
    int64_t *inverse = ARENA_ARRAY(decoder->arena, int64_t, forward.count);
    for (int i = 0; i < forward.count; i++)
        inverse[forward.items[i]] = i;
    decoder->op.transpose.perm.items = inverse;
    take_forward_input(decoder);
    decoder->is_respelled = true;
    return true;
}

static Value *multiply(Decoder *decoder, Value *a, Value *b)
{
    return APPLY(decoder, PLAIN(OP_MUL), a, b);
}

/* |forward| is the forward operator's output or its input, as the signature says. */
static Value *unary_gradient(Decoder *decoder, Value *forward, Value *gradient)
{
    switch (decoder->op.kind) {
    case OP_RELU: {
        Value *zero = literal_number(decoder, output_dtype(decoder), 0);
        return APPLY(decoder, PLAIN(OP_WHERE), APPLY(decoder, PLAIN(OP_GREATER), forward, zero), gradient, zero);
    }
    case OP_TANH:
        return multiply(decoder, gradient, APPLY(decoder, op_scale(-1, 1), multiply(decoder, forward, forward)));
    case OP_SIGMOID:
        return multiply(decoder, gradient, multiply(decoder, forward, APPLY(decoder, op_scale(-1, 1), forward)));
    case OP_SIN:
        return multiply(decoder, gradient, APPLY(decoder, PLAIN(OP_COS), forward));
    case OP_POW:
        return multiply(decoder, gradient, APPLY(decoder, op_scale(2, 0), forward));
    case OP_SOFTMAX: {
        Op sum = {OP_REDUCE_SUM, .reduce = {.keepdims = true}};
        Value *axes = INT_VECTOR(decoder, attribute_int(decoder->record, "axis", -1));
        Value *mean = APPLY(decoder, sum, multiply(decoder, gradient, forward), axes);
        return multiply(decoder, APPLY(decoder, PLAIN(OP_SUB), gradient, mean), forward);
    }
    default:
        return multiply(decoder, gradient, forward);
    }
}

bool decode_unary_grad(Decoder *decoder)
{
    open_body(decoder);
    decoder->results[0] = unary_gradient(decoder, decoder->inputs[0], decoder->inputs[1]);
    return true;
}

/* Sums |gradient| over the axes along which |x| was broadcast, which are those where x, padded in front, has a 1. */
static Value *undo_broadcast(Decoder *decoder, Value *gradient, Value *x)
{
    Value *one = literal_number(decoder, DTYPE_I64, 1);
    Value *ones = APPLY(decoder, PLAIN(OP_CONSTANT_OF_SHAPE), shape_of(decoder, shape_of(decoder, gradient)), one);
    Value *padded = shape_of(decoder, APPLY(decoder, PLAIN(OP_EXPAND), x, ones));
    Value *found = APPLY(decoder, PLAIN(OP_NON_ZERO), APPLY(decoder, PLAIN(OP_EQUAL), padded, one));
    Value *axes = APPLY(decoder, PLAIN(OP_SQUEEZE), found, INT_VECTOR(decoder, 0));
    Op sum = {OP_REDUCE_SUM, .reduce = {.keepdims = true, .noop_with_empty_axes = true}};
    return APPLY(decoder, op_reshape(), APPLY(decoder, sum, gradient, axes), shape_of(decoder, x));
}

bool decode_binary_grad(Decoder *decoder)
{
    int64_t axis = attribute_int(decoder->record, "axis", -1);
    if (axis != -1 && axis != type_of(decoder->inputs[0])->rank - type_of(decoder->inputs[1])->rank)
        return false;
    open_body(decoder);
    for (int i = 0; i < 2; i++) {
        if (!decoder->outputs.items[i])
            continue;
        Value *gradient = decoder->inputs[2];
        if (decoder->op.kind == OP_MUL)
            gradient = multiply(decoder, gradient, decoder->inputs[1 - i]);
        if (decoder->op.kind == OP_SUB && i == 1)
            gradient = APPLY(decoder, PLAIN(OP_NEG), gradient);
        decoder->results[i] = undo_broadcast(decoder, gradient, decoder->inputs[i]);
    }
    return true;
}

static Value *product(Decoder *decoder, Value *a, bool transpose_a, Value *b, bool transpose_b)
{
    Op op = {OP_MATMUL, .matmul = {transpose_a, transpose_b}};
    return APPLY(decoder, op, a, b);
}

bool decode_matmul_grad(Decoder *decoder)
{
    if (type_of(decoder->inputs[0])->rank < 2 || type_of(decoder->inputs[1])->rank < 2)
        return false;
    bool flips_x = attribute_int(decoder->record, "trans_x transpose_x", false);
    bool flips_y = attribute_int(decoder->record, "trans_y transpose_y", false);
    open_body(decoder);
    Value *x = decoder->inputs[0];
    Value *y = decoder->inputs[1];
    Value *gradient = decoder->inputs[2];
    if (decoder->outputs.items[0]) {
        Value *full =
            flips_x ? product(decoder, y, flips_y, gradient, true) : product(decoder, gradient, false, y, !flips_y);
        decoder->results[0] = undo_broadcast(decoder, full, x);
    }
    if (decoder->outputs.items[1]) {
        Value *full =
            flips_y ? product(decoder, gradient, true, x, flips_x) : product(decoder, x, !flips_x, gradient, false);
        decoder->results[1] = undo_broadcast(decoder, full, y);
    }
    return true;
}

bool decode_reduce_grad(Decoder *decoder)
{
    const OpRecord *record = decoder->record;
    IntList axes = {0};
    if (decoder->inputs[1] && !constant_ints(decoder, decoder->inputs[1], &axes))
        return false;
    open_body(decoder);
    Value *x = decoder->inputs[0];
    Value *gradient = decoder->inputs[2];
    Value *spread = gradient;
    if (axes.count && !attribute_int(record, "reduce_all", false) && !attribute_int(record, "keep_dim keepdim", false))
        spread = APPLY(decoder, PLAIN(OP_UNSQUEEZE), gradient, literal_ints(decoder, axes.items, axes.count));
    if (decoder->op.kind == OP_REDUCE_MEAN) {
        Op convert = op_cast(output_dtype(decoder));
        Value *all = APPLY(decoder, convert, APPLY(decoder, PLAIN(OP_SIZE), x));
        Value *groups = APPLY(decoder, convert, APPLY(decoder, PLAIN(OP_SIZE), gradient));
        spread = APPLY(decoder, PLAIN(OP_DIV), spread, APPLY(decoder, PLAIN(OP_DIV), all, groups));
    }
    decoder->results[0] = APPLY(decoder, PLAIN(OP_EXPAND), spread, shape_of(decoder, x));
    return true;
}
