/* MatMul and Gemm. */
#include "kernels/opencl/ops/ops.h"
#include "kernels/opencl/product.h"

View as_matrix(View factor, bool is_right)
{
    return factor.tensor.rank == 1 ? view_insert_axis(factor, is_right ? 1 : 0) : factor;
}

static View read_factor(const Job *job, int operand)
{
    View factor = job_input(job, operand);
    int rank = factor.tensor.rank;
    const Fusion *fusion = job->call->fusion;
    if (fusion && fusion->permutations[operand].count)
        factor = view_permute(factor, fusion->permutations[operand].items);
    if (rank > 1 && (operand == 0 ? job->op->matmul.transpose_a : job->op->matmul.transpose_b))
        factor = view_swap_axes(factor, rank - 2, rank - 1);
    return as_matrix(factor, operand == 1);
}

void queue_matmul(Job *job)
{
    View y = job_output(job, 0);
    Formula *epilogue = formula_begin(job, &y.tensor);
    Term result = apply_fusion(epilogue, product_sum(epilogue, y.tensor.dtype));
    product_of_matrices(read_factor(job, MATMUL_A), read_factor(job, MATMUL_B), epilogue, result, y);
}

void queue_gemm(Job *job)
{
    const MatMulParams *params = &job->op->matmul;
    View y = job_output(job, 0);
    View c = job_input(job, GEMM_C);
    bool is_float = dtype_is_float(y.tensor.dtype);
    bool adds = view_is_present(c) && params->beta != 0;
    job_require(job, is_float || (params->alpha == 1 && (!adds || params->beta == 1)), "scaled integer products");
    Formula *epilogue = formula_begin(job, &y.tensor);
    Term sum = product_sum(epilogue, y.tensor.dtype);
    if (params->alpha != 1)
        sum = COMPUTE(epilogue, sum.dtype, "$0 * $1", sum, formula_float(epilogue, sum.dtype, params->alpha));
    if (adds) {
        Term addend = formula_read(epilogue, c);
        if (params->beta != 1)
            addend = COMPUTE(epilogue, sum.dtype, "$0 * $1", addend, formula_float(epilogue, sum.dtype, params->beta));
        sum = apply_operator(epilogue, &(Op){.kind = OP_ADD}, sum.dtype, (Term[MAX_STEP_OPERANDS]){sum, addend});
    }
    product_of_matrices(read_factor(job, MATMUL_A), read_factor(job, MATMUL_B), epilogue, apply_fusion(epilogue, sum),
                        y);
}
