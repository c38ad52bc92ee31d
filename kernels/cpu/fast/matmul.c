/* MatMul and Gemm. */
#include "kernels/cpu/fast/product.h"

/* A factor as a stack of matrices, after any Transpose that was fused into it. */
typedef struct Factor {
    Matrix matrix;
    int64_t rows, columns;
    int batch_rank;
    int64_t dims[MAX_RANK], strides[MAX_RANK];
} Factor;

static Factor view_factor(const KernelCall *call, int operand)
{
    const Tensor *tensor = &call->inputs[operand];
    int64_t strides[MAX_RANK];
    dense_strides(tensor, strides);
    IntList permutation = call->fusion ? call->fusion->permutations[operand] : (IntList){0};
    Factor factor = {.matrix = {tensor->data, 1, 1}, .rows = 1, .columns = 1};
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t source = permutation.count ? permutation.items[axis] : axis;
        factor.dims[axis] = tensor->dims[source];
        factor.strides[axis] = strides[source];
    }
    if (tensor->rank == 1) {
        *(operand == 0 ? &factor.columns : &factor.rows) = tensor->dims[0];
        return factor;
    }
    bool flipped = operand == 0 ? call->op->matmul.transpose_a : call->op->matmul.transpose_b;
    factor.batch_rank = tensor->rank - 2;
    int row_axis = factor.batch_rank + flipped;
    int column_axis = factor.batch_rank + !flipped;
    factor.matrix = (Matrix){tensor->data, factor.strides[row_axis], factor.strides[column_axis]};
    factor.rows = factor.dims[row_axis];
    factor.columns = factor.dims[column_axis];
    return factor;
}

/* |axis| counts from the end of the batch axes, as in broadcasting. */
static int64_t batch_stride(const Factor *factor, int axis)
{
    axis += factor->batch_rank;
    return axis < 0 || factor->dims[axis] == 1 ? 0 : factor->strides[axis];
}

static Product describe_product(const KernelCall *call)
{
    Factor a = view_factor(call, MATMUL_A);
    Factor b = view_factor(call, MATMUL_B);
    const Tensor *output = &call->outputs[0];
    Product product = {
        .depth = a.columns,
        .a = a.matrix,
        .b = b.matrix,
        .c = {output->data, b.columns, a.rows, b.columns},
        .c_batch_stride = a.rows * b.columns,
        .batches = WALK_START,
        .cache = b.batch_rank == 0 ? call->weights : NULL,
    };
    int batch_rank = (int)larger(a.batch_rank, b.batch_rank);
    Walk *batches = &product.batches;
    for (int axis = -batch_rank; axis < 0; axis++)
        walk_append(batches, output->dims[batch_rank + axis], batch_stride(&a, axis), batch_stride(&b, axis), 0);

    /* Batches that share b, and whose rows of a follow each other, are one taller product. */
    if (batches->rank == 1 && batches->strides[1][0] == 0 && batches->strides[0][0] == a.rows * a.matrix.row_stride) {
        product.c.rows *= batches->dims[0];
        *batches = WALK_START;
    }
    return product;
}

static Term *scaled(Chain *chain, Term *term, float factor)
{
    return factor == 1 ? term : chain_map(chain, MAP_MUL, term, chain_scalar(chain, factor), NULL);
}

static void run_matmul(const Simd *simd, const KernelCall *call)
{
    const Tensor *output = &call->outputs[0];
    const MatMulParams *params = &call->op->matmul;
    Chain *chain = chain_create(simd, call);
    Term *result = chain_input(chain, output);
    if (call->op->kind == OP_GEMM) {
        result = scaled(chain, result, params->alpha);
        if (call_input(call, GEMM_C) && params->beta != 0) {
            Term *addend = scaled(chain, chain_input(chain, &call->inputs[GEMM_C]), params->beta);
            result = chain_map(chain, MAP_ADD, result, addend, NULL);
        }
    }
    Product product = describe_product(call);
    if (chain_finish(chain, result, output->rank - (call->inputs[MATMUL_B].rank > 1)))
        product.epilogue = chain;
    product_run(simd, call->threads, call->scratch, &product);
    if (!product.epilogue)
        chain_run(chain);
}

const FastKernel fast_matmul = {.run = run_matmul, .fuses = true};
