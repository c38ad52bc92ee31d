/* The operators that stand for groups of quantized ones in a run. */
#include "infer/rules.h"
#include "op/levels.h"

static Status check_levels(Infer *in, int operand)
{
    const Meta *levels = infer_input(in, operand);
    if (levels && !dtype_is_8_bit(levels->dtype))
        return REFUSE(in, "operand %d is not of an 8-bit type", operand);
    return STATUS_OK;
}

/* A scale, a zero point or a bias, if it is there: one for all, or |count| of them. */
static Status check_parameter(Infer *in, int operand, DType dtype, Dim count)
{
    const Meta *parameter = infer_input(in, operand);
    if (parameter && parameter->dtype != dtype)
        return REFUSE(in, "operand %d is not %s", operand, dtype_name(dtype));
    return parameter && meta_constant_count(parameter) != 1 ? infer_expect_count(in, operand, count) : STATUS_OK;
}

/* One scale, and one zero point in the operand after it, for levels of that type. */
static Status check_quantization(Infer *in, int scale, DType levels)
{
    if (!infer_input(in, scale) || !infer_input(in, scale + 1))
        return REFUSE(in, "a scale or a zero point is missing");
    TRY(check_levels(in, scale + 1));
    TRY(check_parameter(in, scale, DTYPE_F32, DIM_ONE));
    return check_parameter(in, scale + 1, levels, DIM_ONE);
}

/* The same for the output, which gets the type of the zero point. */
static Status quantize_output(Infer *in, int scale, Meta *out)
{
    if (infer_input(in, scale + 1))
        out->dtype = in->inputs[scale + 1]->dtype;
    return check_quantization(in, scale, out->dtype);
}

static Status look_up_output(Infer *in, int table, Meta *out)
{
    out->dtype = in->inputs[table]->dtype;
    TRY(check_levels(in, table));
    return infer_expect_count(in, table, dim_constant(LEVEL_COUNT));
}

static Status add_to_output(Infer *in, int addend, Meta *out)
{
    Shape shape = meta_shape(out);
    Dim columns = shape.dims[shape.rank - 1];
    if (!dim_is(columns, meta_constant_count(in->inputs[addend])))
        TRY(infer_expect_shape(in, addend, &shape));
    TRY(check_quantization(in, QUANTIZED_ADDEND_SCALE, in->inputs[addend]->dtype));
    return quantize_output(in, QUANTIZED_SUM_SCALE, out);
}

static Status check_factors(Infer *in, Dim columns)
{
    TRY(check_levels(in, QUANTIZED_X));
    TRY(check_levels(in, QUANTIZED_WEIGHTS));
    TRY(check_parameter(in, QUANTIZED_X_ZERO, in->inputs[QUANTIZED_X]->dtype, DIM_ONE));
    TRY(check_parameter(in, QUANTIZED_WEIGHTS_ZERO, in->inputs[QUANTIZED_WEIGHTS]->dtype, columns));
    TRY(check_parameter(in, QUANTIZED_X_SCALE, DTYPE_F32, DIM_ONE));
    TRY(check_parameter(in, QUANTIZED_WEIGHTS_SCALE, DTYPE_F32, columns));
    return check_parameter(in, QUANTIZED_BIAS, DTYPE_I32, columns);
}

/* Gives |out|, which has its shape, the type that the last step gives it. */
static Status finish_sums(Infer *in, Meta *out)
{
    TRY(check_factors(in, out->dims[out->rank - 1]));
    bool is_scaled = infer_input(in, QUANTIZED_X_SCALE) != NULL;
    out->dtype = is_scaled ? DTYPE_F32 : DTYPE_I32;
    bool is_quantized = false;
    for (int i = QUANTIZED_Y_SCALE; i <= QUANTIZED_TABLE; i++)
        is_quantized |= infer_input(in, i) != NULL;
    if (!is_quantized)
        return STATUS_OK;
    if (!is_scaled || (infer_input(in, QUANTIZED_LEFT_ADDEND) && infer_input(in, QUANTIZED_RIGHT_ADDEND)))
        return REFUSE(in, "the sums have no scale, or two addends");
    TRY(quantize_output(in, QUANTIZED_Y_SCALE, out));
    for (int addend = QUANTIZED_LEFT_ADDEND; addend <= QUANTIZED_RIGHT_ADDEND; addend++)
        if (infer_input(in, addend))
            TRY(add_to_output(in, addend, out));
    return infer_input(in, QUANTIZED_TABLE) ? look_up_output(in, QUANTIZED_TABLE, out) : STATUS_OK;
}

Status infer_quantized_matmul(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[QUANTIZED_X];
    const Meta *weights = in->inputs[QUANTIZED_WEIGHTS];
    if (!x->ranked || !weights->ranked || x->rank < 2 || weights->rank < 2 || op->matmul.transpose_a)
        return REFUSE(in, "the factors are not plain matrices");
    TRY(infer_matrix_product(in, &op->matmul, x, weights, out));
    return finish_sums(in, out);
}

static Status shape_convolution(Infer *in, const Op *op, Meta *out)
{
    return infer_convolution(in, &op->conv, QUANTIZED_WEIGHTS, out);
}

Status infer_quantized_conv(Infer *in, const Op *op, Meta *out)
{
    TRY(infer_with_channels_last(in, shape_convolution, op, out));
    return out->ranked ? finish_sums(in, out) : REFUSE(in, "the image has no rank");
}

Status infer_quantized_pair(Infer *in, const Op *op, Meta *out)
{
    const Meta *a = in->inputs[QUANTIZED_PAIR_A];
    const Meta *b = in->inputs[QUANTIZED_PAIR_B];
    if (op->broadcast.anchored)
        return REFUSE(in, "the operands are anchored");
    TRY(check_quantization(in, QUANTIZED_PAIR_A_SCALE, a->dtype));
    TRY(check_quantization(in, QUANTIZED_PAIR_B_SCALE, b->dtype));
    TRY(quantize_output(in, QUANTIZED_PAIR_Y_SCALE, out));
    if (!a->ranked || !b->ranked)
        return STATUS_OK;
    Shape shape = meta_shape(a);
    TRY(infer_broadcast_into(in, &shape, b->dims, b->rank));
    return infer_set_shape(in, out, &shape);
}

Status infer_quantized_global_pool(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    const Meta *x = in->inputs[QUANTIZED_POOL_X];
    if (!x->ranked || x->rank < 3)
        return REFUSE(in, "the input has no spatial axes");
    TRY(check_quantization(in, QUANTIZED_POOL_X_SCALE, x->dtype));
    TRY(quantize_output(in, QUANTIZED_POOL_Y_SCALE, out));
    Shape shape = meta_shape(x);
    for (int axis = 1; axis < x->rank - 1; axis++)
        shape.dims[axis] = DIM_ONE;
    return infer_set_shape(in, out, &shape);
}

Status infer_lookup(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    TRY(check_levels(in, LOOKUP_X));
    TRY(look_up_output(in, LOOKUP_TABLE, out));
    return infer_copy_shape(out, in->inputs[LOOKUP_X]);
}
