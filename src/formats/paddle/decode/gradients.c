/* Gradient operators, which an inference program has when one of its outputs is a derivative. */
#include "formats/paddle/decode/decoder.h"

/* The operands of the gradient of a binary operator or a reduction. */
enum {
    GRAD_X,
    GRAD_Y,
    GRAD_AXES = GRAD_Y,
    GRAD_INCOMING
};

/* ProgramDesc's gradients find x's shape in XShape. NULL when that was made by something other than a view of x. */
static Value *take_forward_input(Decoder *decoder)
{
    const Variable *xshape = slot_single(&decoder->record->inputs, "XShape");
    Value *x = take_slot(decoder, "X");
    if (xshape) {
        use_slot(decoder, "XShape");
        x = xshape->is_shared ? NULL : contents_at(decoder, xshape)->shape_of;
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
    decoder->inputs[RESHAPE_SHAPE] = apply_shape(decoder->e, x);
    decoder->inputs[RESHAPE_SHAPE]->producer->type = decodes_pir(decoder) ? "shape64" : "shape";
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

static Value *multiply(Expander *e, Value *a, Value *b)
{
    return APPLY(e, PLAIN(OP_MUL), a, b);
}

/* |forward| is the forward operator's output or its input, as the signature says. */
static Value *unary_gradient(Decoder *decoder, Value *forward, Value *gradient)
{
    Expander *e = decoder->e;
    switch (decoder->op.kind) {
    case OP_RELU: {
        Value *zero = literal_number(e, output_dtype(decoder), 0);
        return APPLY(e, PLAIN(OP_WHERE), APPLY(e, PLAIN(OP_GREATER), forward, zero), gradient, zero);
    }
    case OP_TANH:
        return multiply(e, gradient, APPLY(e, op_scale(-1, 1), multiply(e, forward, forward)));
    case OP_SIGMOID:
        return multiply(e, gradient, multiply(e, forward, APPLY(e, op_scale(-1, 1), forward)));
    case OP_SIN:
        return multiply(e, gradient, APPLY(e, PLAIN(OP_COS), forward));
    case OP_POW:
        return multiply(e, gradient, APPLY(e, op_scale(2, 0), forward));
    case OP_SOFTMAX: {
        Op sum = {OP_REDUCE_SUM, .reduce = {.keepdims = true}};
        Value *axes = INT_VECTOR(e, attribute_int(decoder->record, "axis", -1));
        Value *mean = APPLY(e, sum, multiply(e, gradient, forward), axes);
        return multiply(e, APPLY(e, PLAIN(OP_SUB), gradient, mean), forward);
    }
    default:
        return multiply(e, gradient, forward);
    }
}

bool decode_unary_grad(Decoder *decoder)
{
    Expander *e = open_body(decoder);
    e->outputs[0] = unary_gradient(decoder, e->inputs[0], e->inputs[1]);
    return true;
}

/* Sums |gradient| over the axes along which |x| was broadcast, which are those where x, padded in front, has a 1. */
static Value *undo_broadcast(Expander *e, Value *gradient, Value *x)
{
    Value *one = literal_number(e, DTYPE_I64, 1);
    Value *ones = APPLY(e, PLAIN(OP_CONSTANT_OF_SHAPE), apply_shape(e, apply_shape(e, gradient)), one);
    Value *padded = apply_shape(e, APPLY(e, PLAIN(OP_EXPAND), x, ones));
    Value *found = APPLY(e, PLAIN(OP_NON_ZERO), APPLY(e, PLAIN(OP_EQUAL), padded, one));
    Value *axes = APPLY(e, PLAIN(OP_SQUEEZE), found, INT_VECTOR(e, 0));
    Op sum = {OP_REDUCE_SUM, .reduce = {.keepdims = true, .noop_with_empty_axes = true}};
    return APPLY(e, op_reshape(), APPLY(e, sum, gradient, axes), apply_shape(e, x));
}

bool decode_binary_grad(Decoder *decoder)
{
    int64_t axis = attribute_int(decoder->record, "axis", -1);
    if (axis != -1 && axis != type_of(decoder->inputs[GRAD_X])->rank - type_of(decoder->inputs[GRAD_Y])->rank)
        return false;
    Expander *e = open_body(decoder);
    for (int i = 0; i < 2; i++) {
        if (!decoder->outputs.items[i])
            continue;
        Value *gradient = e->inputs[GRAD_INCOMING];
        if (decoder->op.kind == OP_MUL)
            gradient = multiply(e, gradient, e->inputs[1 - i]);
        if (decoder->op.kind == OP_SUB && i == 1)
            gradient = APPLY(e, PLAIN(OP_NEG), gradient);
        e->outputs[i] = undo_broadcast(e, gradient, e->inputs[i]);
    }
    return true;
}

static Value *product(Expander *e, Value *a, bool transpose_a, Value *b, bool transpose_b)
{
    Op op = {OP_MATMUL, .matmul = {transpose_a, transpose_b}};
    return APPLY(e, op, a, b);
}

bool decode_matmul_grad(Decoder *decoder)
{
    if (type_of(decoder->inputs[GRAD_X])->rank < 2 || type_of(decoder->inputs[GRAD_Y])->rank < 2)
        return false;
    bool flips_x = attribute_int(decoder->record, "trans_x transpose_x", false);
    bool flips_y = attribute_int(decoder->record, "trans_y transpose_y", false);
    Expander *e = open_body(decoder);
    Value *x = e->inputs[GRAD_X];
    Value *y = e->inputs[GRAD_Y];
    Value *gradient = e->inputs[GRAD_INCOMING];
    if (decoder->outputs.items[0]) {
        Value *full = flips_x ? product(e, y, flips_y, gradient, true) : product(e, gradient, false, y, !flips_y);
        e->outputs[0] = undo_broadcast(e, full, x);
    }
    if (decoder->outputs.items[1]) {
        Value *full = flips_y ? product(e, gradient, true, x, flips_x) : product(e, x, !flips_x, gradient, false);
        e->outputs[1] = undo_broadcast(e, full, y);
    }
    return true;
}

bool decode_reduce_grad(Decoder *decoder)
{
    const OpRecord *record = decoder->record;
    IntList axes = {0};
    if (decoder->inputs[GRAD_AXES] && !constant_ints(decoder, decoder->inputs[GRAD_AXES], &axes))
        return false;
    Expander *e = open_body(decoder);
    Value *x = e->inputs[GRAD_X];
    Value *gradient = e->inputs[GRAD_INCOMING];
    Value *spread = gradient;
    if (axes.count && !attribute_int(record, "reduce_all", false) && !attribute_int(record, "keep_dim keepdim", false))
        spread = APPLY(e, PLAIN(OP_UNSQUEEZE), gradient, literal_ints(e, axes.items, axes.count));
    if (decoder->op.kind == OP_REDUCE_MEAN) {
        Op convert = op_cast(output_dtype(decoder));
        Value *all = APPLY(e, convert, APPLY(e, PLAIN(OP_SIZE), x));
        Value *groups = APPLY(e, convert, APPLY(e, PLAIN(OP_SIZE), gradient));
        spread = APPLY(e, PLAIN(OP_DIV), spread, APPLY(e, PLAIN(OP_DIV), all, groups));
    }
    e->outputs[0] = APPLY(e, PLAIN(OP_EXPAND), spread, apply_shape(e, x));
    return true;
}
