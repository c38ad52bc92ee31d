/* Quantized operators. */
#include "infer/rules.h"

static bool is_single(const Infer *in, int operand)
{
    return !infer_input(in, operand) || meta_constant_count(in->inputs[operand]) == 1;
}

/* A scale or a zero point: one for all, or |count| of them. */
static Status expect_one_or(Infer *in, int operand, Dim count)
{
    return is_single(in, operand) ? STATUS_OK : infer_expect_count(in, operand, count);
}

static Status check_granularity(Infer *in, const QuantizeParams *params)
{
    const Meta *x = in->inputs[QUANTIZE_X];
    if (is_single(in, QUANTIZE_SCALE))
        return infer_expect_count(in, QUANTIZE_ZERO, DIM_ONE);
    if (!x->ranked || meta_constant_count(in->inputs[QUANTIZE_SCALE]) < 0)
        return STATUS_OK;
    if (params->block_size < 0)
        return REFUSE(in, "the block size is negative");
    int axis;
    TRY(infer_axis(in, params->axis, x->rank, &axis));
    Shape scales = *SHAPE(x->dims[axis]);
    if (params->block_size) {
        scales = meta_shape(x);
        scales.dims[axis] = infer_ceil_div(in, x->dims[axis], dim_constant(params->block_size));
    }
    TRY(infer_expect_shape(in, QUANTIZE_SCALE, &scales));
    return infer_expect_shape(in, QUANTIZE_ZERO, &scales);
}

Status infer_quantize(Infer *in, const Op *op, Meta *out)
{
    const Meta *zero_point = infer_input(in, QUANTIZE_ZERO);
    out->dtype = op->quantize.output_dtype;
    if (out->dtype == DTYPE_UNKNOWN)
        out->dtype = zero_point ? zero_point->dtype : DTYPE_U8;
    if (zero_point && zero_point->dtype != out->dtype)
        return REFUSE(in, "the zero point is %s, not %s", dtype_name(zero_point->dtype), dtype_name(out->dtype));
    TRY(check_granularity(in, &op->quantize));
    return infer_copy_shape(out, in->inputs[QUANTIZE_X]);
}

Status infer_dequantize(Infer *in, const Op *op, Meta *out)
{
    out->dtype =
        op->quantize.output_dtype == DTYPE_UNKNOWN ? in->inputs[DEQUANTIZE_SCALE]->dtype : op->quantize.output_dtype;
    TRY(check_granularity(in, &op->quantize));
    return infer_copy_shape(out, in->inputs[DEQUANTIZE_X]);
}

Status infer_dynamic_quantize(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    out->dtype = DTYPE_U8;
    TRY(infer_set_output(in, QUANTIZE_OUT_SCALE, DTYPE_F32, SCALAR_SHAPE));
    TRY(infer_set_output(in, QUANTIZE_OUT_ZERO, DTYPE_U8, SCALAR_SHAPE));
    return infer_copy_shape(out, in->inputs[0]);
}

static bool may_vary_by_matrix(const Meta *parameter)
{
    for (int axis = 0; parameter && parameter->ranked && axis < parameter->rank - 2; axis++)
        if (!dim_is(parameter->dims[axis], 1))
            return true;
    return false;
}

/* A scale or a zero point of the left matrix may be per row, and one of the right matrix per column. Either may be so
 * for each matrix of a batch. */
static Status check_matrix_parameter(Infer *in, int operand, const Meta *matrix, bool per_row)
{
    if (!matrix->ranked || matrix->rank < 2)
        return matrix->ranked ? infer_expect_count(in, operand, DIM_ONE) : STATUS_OK;
    if (!may_vary_by_matrix(infer_input(in, operand)))
        return expect_one_or(in, operand, matrix->dims[matrix->rank - (per_row ? 2 : 1)]);
    if (meta_constant_count(in->inputs[operand]) < 0)
        return STATUS_OK;
    Shape shape = meta_shape(matrix);
    shape.dims[shape.rank - (per_row ? 1 : 2)] = DIM_ONE;
    return infer_expect_shape(in, operand, &shape);
}

Status infer_matmul_integer(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    out->dtype = DTYPE_I32;
    TRY(check_matrix_parameter(in, INTEGER_A_ZERO, in->inputs[INTEGER_A], true));
    TRY(check_matrix_parameter(in, INTEGER_B_ZERO, in->inputs[INTEGER_B], false));
    return infer_matrix_product(in, &(MatMulParams){0}, in->inputs[INTEGER_A], in->inputs[INTEGER_B], out);
}

Status infer_qlinear_matmul(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    out->dtype = in->inputs[QLINEAR_Y_ZERO]->dtype;
    for (int i = 0; i < 2; i++) { /* the scales, then the zero points */
        TRY(check_matrix_parameter(in, QLINEAR_A_SCALE + i, in->inputs[QLINEAR_A], true));
        TRY(check_matrix_parameter(in, QLINEAR_B_SCALE + i, in->inputs[QLINEAR_B], false));
        TRY(infer_expect_count(in, QLINEAR_Y_SCALE + i, DIM_ONE));
    }
    return infer_matrix_product(in, &(MatMulParams){0}, in->inputs[QLINEAR_A], in->inputs[QLINEAR_B], out);
}

Status infer_conv_integer(Infer *in, const Op *op, Meta *out)
{
    out->dtype = DTYPE_I32;
    TRY(infer_expect_count(in, INTEGER_A_ZERO, DIM_ONE));
    TRY(infer_convolution(in, &op->conv, INTEGER_B, out));
    return out->ranked ? expect_one_or(in, INTEGER_B_ZERO, out->dims[1]) : STATUS_OK;
}

Status infer_qlinear_conv(Infer *in, const Op *op, Meta *out)
{
    out->dtype = in->inputs[QLINEAR_Y_ZERO]->dtype;
    TRY(infer_convolution(in, &op->conv, QLINEAR_B, out));
    if (!out->ranked)
        return STATUS_OK;
    for (int i = 0; i < 2; i++) { /* the scales, then the zero points */
        TRY(infer_expect_count(in, QLINEAR_A_SCALE + i, DIM_ONE));
        TRY(expect_one_or(in, QLINEAR_B_SCALE + i, out->dims[1]));
        TRY(infer_expect_count(in, QLINEAR_Y_SCALE + i, DIM_ONE));
    }
    return infer_expect_count(in, QLINEAR_BIAS, out->dims[1]);
}
