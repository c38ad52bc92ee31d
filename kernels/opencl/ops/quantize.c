/* Quantization to and from integers of 8 bits or more, and the integer products. */
#include "kernels/opencl/fold.h"
#include "kernels/opencl/ops/ops.h"
#include "kernels/opencl/product.h"
#include "op/levels.h"

/* A scale or zero point, for the whole tensor or along |axis| of the formula's shape. */
static Term read_parameter(Formula *formula, View parameter, int axis)
{
    if (!view_is_present(parameter))
        return formula_compute(formula, DTYPE_I32, "0", NULL);
    if (tensor_count(&parameter.tensor) == 1)
        return formula_read(formula, view_as_scalar(parameter));
    return formula_read(formula, view_along(parameter, axis, formula->shape.rank));
}

/* Operand 1 or 2 of QuantizeLinear or DequantizeLinear, which may have an entry for each block along the axis. */
static Term read_linear_parameter(Formula *formula, int operand)
{
    const QuantizeParams *params = &formula->job->op->quantize;
    View parameter = job_input(formula->job, operand);
    int axis = axis_index(params->axis, formula->shape.rank);
    if (!params->block_size || !view_is_present(parameter) || tensor_count(&parameter.tensor) == 1)
        return read_parameter(formula, parameter, axis);
    Term first = formula_address(formula, view_slice(parameter, axis, 0, 1));
    Term position = formula_position(formula, axis);
    Term block = formula_int(formula, DTYPE_I64, params->block_size);
    Term stride = formula_int(formula, DTYPE_I32, parameter.strides[axis]);
    Term address = COMPUTE(formula, DTYPE_I32, "$0 + $1 / $2 * $3", first, position, block, stride);
    return formula_read_at(formula, parameter, address);
}

/* Rounds |scaled| to even, adds the zero point and saturates. NaN gives the lowest value. */
static Term round_to(Formula *formula, DType dtype, Term scaled, Term zero_point)
{
    job_require(formula->job, dtype_is_integer(dtype) && dtype_size(dtype) < (int)sizeof(int32_t), "this element type");
    Term low = formula_float(formula, DTYPE_F32, (double)dtype_lowest(dtype));
    Term high = formula_float(formula, DTYPE_F32, (double)dtype_highest(dtype));
    return COMPUTE(formula, dtype, "fmin(fmax(rint($0) + $1, $2), $3)", scaled, zero_point, low, high);
}

static void quantize(Formula *formula, Term scale, Term zero_point)
{
    View y = job_output(formula->job, 0);
    Term x = formula_read(formula, job_input(formula->job, 0));
    Term scaled = COMPUTE(formula, DTYPE_F32, "($T)$0 / $1", x, scale);
    formula_write(formula, round_to(formula, y.tensor.dtype, scaled, zero_point), y);
}

void queue_quantize(Job *job)
{
    Formula *formula = formula_begin(job, call_input(job->call, QUANTIZE_X));
    Term scale = read_linear_parameter(formula, QUANTIZE_SCALE);
    quantize(formula, scale, read_linear_parameter(formula, QUANTIZE_ZERO));
}

void queue_dequantize(Job *job)
{
    View y = job_output(job, 0);
    Formula *formula = formula_begin(job, &y.tensor);
    Term x = formula_read(formula, job_input(job, DEQUANTIZE_X));
    job_require(job, dtype_is_integer(x.dtype), "this element type");
    Term scale = read_linear_parameter(formula, DEQUANTIZE_SCALE);
    Term zero_point = read_linear_parameter(formula, DEQUANTIZE_ZERO);
    const char *expression =
        dtype_size(x.dtype) < (int)sizeof(int32_t) ? "($T)($0 - $2) * $1" : "($T)((long)$0 - $2) * $1";
    formula_write(formula, COMPUTE(formula, y.tensor.dtype, expression, x, scale, zero_point), y);
}

static View output_or_temporary(Job *job, int output, DType dtype)
{
    View given = job_output(job, output);
    return view_is_present(given) ? given : job_temporary(job, dtype, &(Tensor){0});
}

/* One end of the range of x, which takes in 0 and leaves out NaN. */
static View range_end(Job *job, View x, Combiner end)
{
    bool is_low = end == COMBINE_MIN;
    Formula *formula = formula_begin(job, &x.tensor);
    Term element =
        COMPUTE(formula, DTYPE_F32, is_low ? "$0 < 0 ? $0 : 0" : "$0 > 0 ? $0 : 0", formula_read(formula, x));
    uint32_t all_axes = (1U << x.tensor.rank) - 1;
    return view_as_scalar(fold_evaluate(formula, element, (Fold){end, all_axes, "count ? total : 0"}));
}

void queue_dynamic_quantize(Job *job)
{
    View x = job_input(job, 0);
    View scale = output_or_temporary(job, QUANTIZE_OUT_SCALE, DTYPE_F32);
    View zero_point = output_or_temporary(job, QUANTIZE_OUT_ZERO, DTYPE_U8);
    View low = range_end(job, x, COMBINE_MIN);
    View high = range_end(job, x, COMBINE_MAX);

    Formula *formula = formula_begin(job, &scale.tensor);
    Term lowest = formula_read(formula, low);
    Term highest = formula_read(formula, high);
    formula_write(formula, COMPUTE(formula, DTYPE_F32, "$0 == $1 ? 1 : ($1 - $0) / 255", lowest, highest), scale);

    formula = formula_begin(job, &zero_point.tensor);
    lowest = formula_read(formula, low);
    Term step = formula_read(formula, scale);
    formula_write(formula, COMPUTE(formula, DTYPE_U8, "fmin(fmax(rint(-$0 / $1), 0), 255)", lowest, step), zero_point);

    if (call_output(job->call, 0)) {
        formula = formula_begin(job, &x.tensor);
        step = formula_read(formula, scale);
        quantize(formula, step, formula_read(formula, zero_point));
    }
}

/* Where an integer product has its operands. Only the QLinear operators have scales, and they requantize. */
typedef struct IntegerOperands {
    int factors[2], zero_points[2];
} IntegerOperands;

static bool requantizes(const Job *job)
{
    return job->op->kind == OP_QLINEAR_MATMUL || job->op->kind == OP_QLINEAR_CONV;
}

/* Where a product reads the factor in place, it has the zero point too. */
typedef struct IntegerFactor {
    View elements, zero_point;
} IntegerFactor;

static bool holds_bytes(View view)
{
    return dtype_is_integer(view.tensor.dtype) && dtype_size(view.tensor.dtype) == 1;
}

/* Factor 0 or 1, whose zero point may vary along |axis|. */
static IntegerFactor integer_factor(Job *job, int factor, int axis)
{
    static const IntegerOperands plain = {{INTEGER_A, INTEGER_B}, {INTEGER_A_ZERO, INTEGER_B_ZERO}};
    static const IntegerOperands qlinear = {{QLINEAR_A, QLINEAR_B}, {QLINEAR_A_ZERO, QLINEAR_B_ZERO}};
    const IntegerOperands *operands = requantizes(job) ? &qlinear : &plain;
    View x = job_input(job, operands->factors[factor]);
    View zero_point = job_input(job, operands->zero_points[factor]);
    job_require(job, holds_bytes(x) && (!view_is_present(zero_point) || holds_bytes(zero_point)), "this element type");
    if (product_decodes_bytes(job))
        return (IntegerFactor){x, zero_point};
    Formula *formula = formula_begin(job, &x.tensor);
    Term element = formula_read(formula, x);
    Term zero = read_parameter(formula, zero_point, axis < -x.tensor.rank ? 0 : axis_index(axis, x.tensor.rank));
    return (IntegerFactor){formula_evaluate(formula, COMPUTE(formula, DTYPE_I32, "$0 - $1", element, zero))};
}

/* The scales of the factors may vary along those axes of the output. */
static Term integer_result(Formula *epilogue, int a_axis, int b_axis)
{
    Job *job = epilogue->job;
    Term sum = product_sum(epilogue, DTYPE_I32);
    if (!requantizes(job))
        return sum;
    Term bias = read_parameter(epilogue, job_input(job, QLINEAR_BIAS), b_axis);
    Term a_scale = read_parameter(epilogue, job_input(job, QLINEAR_A_SCALE), a_axis);
    Term b_scale = read_parameter(epilogue, job_input(job, QLINEAR_B_SCALE), b_axis);
    Term y_scale = read_parameter(epilogue, job_input(job, QLINEAR_Y_SCALE), a_axis);
    Term zero_point = read_parameter(epilogue, job_input(job, QLINEAR_Y_ZERO), a_axis);
    Term scaled =
        COMPUTE(epilogue, DTYPE_F32, "($T)(int)((uint)$0 + $1) * ($2 * $3 / $4)", sum, bias, a_scale, b_scale, y_scale);
    return round_to(epilogue, epilogue->shape.dtype, scaled, zero_point);
}

static bool has_parameters_by_matrix(Job *job)
{
    int b = requantizes(job) ? QLINEAR_B : INTEGER_B;
    for (int operand = INTEGER_A + 1; operand <= QLINEAR_B_ZERO; operand++) {
        View parameter = job_input(job, operand);
        if (operand != b && view_is_present(parameter) && varies_by_matrix(&parameter.tensor))
            return true;
    }
    return false;
}

/* MatMulInteger and QLinearMatMul. */
void queue_integer_matmul(Job *job)
{
    job_require(job, !has_parameters_by_matrix(job), "a scale or a zero point for each matrix");
    if (job->status != STATUS_OK)
        return;
    View y = job_output(job, 0);
    IntegerFactor a = integer_factor(job, 0, -2), b = integer_factor(job, 1, -1);
    bool has_vector = a.elements.tensor.rank == 1 || b.elements.tensor.rank == 1;
    job_require(job, !requantizes(job) || !has_vector, "quantized vectors");
    if (job->status != STATUS_OK)
        return;
    Coding coding = {a.zero_point, b.zero_point};
    Formula *epilogue = formula_begin(job, &y.tensor);
    Term result = integer_result(epilogue, y.tensor.rank - 2, y.tensor.rank - 1);
    product_of_coded_matrices(as_matrix(a.elements, false), as_matrix(b.elements, true),
                              product_decodes_bytes(job) ? &coding : NULL, epilogue, result, y);
}

/* ConvInteger and QLinearConv. */
void queue_integer_conv(Job *job)
{
    View y = job_output(job, 0);
    IntegerFactor x = integer_factor(job, 0, 1), weights = integer_factor(job, 1, 0);
    WindowGeometry geometry = window_geometry(job->op, &x.elements.tensor, &weights.elements.tensor, &y.tensor);
    Coding coding = {weights.zero_point, x.zero_point};
    Formula *epilogue = formula_begin(job, &y.tensor);
    product_of_windows(x.elements, weights.elements, product_decodes_bytes(job) ? &coding : NULL, &geometry, epilogue,
                       integer_result(epilogue, 1, 1), y);
}
