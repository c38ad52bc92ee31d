/* Operators that make a tensor from its positions. */
#include "kernels/opencl/ops/ops.h"

void queue_constant_of_shape(Job *job)
{
    copy_view(job, view_as_scalar(job_input(job, FILL_VALUE)), job_output(job, 0));
}

void queue_range(Job *job)
{
    const Tensor *start = call_input(job->call, RANGE_START);
    const Tensor *delta = call_input(job->call, RANGE_DELTA);
    View y = job_output(job, 0);
    DType dtype = y.tensor.dtype;
    Formula *formula = formula_begin(job, &y.tensor);
    Term position = formula_position(formula, 0);
    if (dtype_is_float(dtype)) {
        Term first = formula_float(formula, dtype, tensor_get_float(start, 0));
        Term step = formula_float(formula, dtype, tensor_get_float(delta, 0));
        formula_write(formula, COMPUTE(formula, dtype, "fma(($T)$0, $2, $1)", position, first, step), y);
    } else {
        Term first = formula_int(formula, DTYPE_U64, tensor_get_int(start, 0));
        Term step = formula_int(formula, DTYPE_U64, tensor_get_int(delta, 0));
        formula_write(formula, COMPUTE(formula, dtype, "$1 + $0 * $2", position, first, step), y);
    }
}

void queue_eye_like(Job *job)
{
    View y = job_output(job, 0);
    Formula *formula = formula_begin(job, &y.tensor);
    Term row = formula_position(formula, 0);
    Term column = formula_position(formula, 1);
    Term diagonal = formula_int(formula, DTYPE_I64, job->op->eye.k);
    job_require(job, dtype_is_computable(y.tensor.dtype), "this element type");
    formula_write(formula, COMPUTE(formula, y.tensor.dtype, "$1 - $0 == $2", row, column, diagonal), y);
}

/* An index that is out of range gives a row of off values. */
void queue_one_hot(Job *job)
{
    View y = view_as_bits(job_output(job, 0));
    View values = view_as_bits(job_input(job, ONE_HOT_VALUES));
    AxisSplit split = split_at_axis(&y.tensor, job->op->along.axis);
    y = view_split(y, split);
    values = VIEW_AS(values, 2);
    Formula *formula = formula_begin(job, &y.tensor);
    Term index = formula_read(formula, VIEW_AS(job_input(job, ONE_HOT_INDICES), split.outer, 1, split.inner));
    index = COMPUTE(formula, DTYPE_I64, dtype_is_float(index.dtype) ? "integer_part($0)" : "$0", index);
    Term depth = formula_int(formula, DTYPE_I32, split.length);
    Term position = formula_position(formula, 1);
    Term off = formula_read(formula, view_select(values, 0, 0));
    Term on = formula_read(formula, view_select(values, 0, 1));
    formula_write(
        formula,
        COMPUTE(formula, y.tensor.dtype, "$0 == $1 || $0 == $1 - $2 ? $3 : $4", index, position, depth, on, off), y);
}
