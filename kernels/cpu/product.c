/* Matrix products of every type. */
#include "kernels/cpu/fast/fast.h"
#include "kernels/cpu/general.h"

enum {
    /* This many products of integers within [-255, 255] stay below 2^24, so float32 sums them exactly. */
    EXACT_DEPTH = 256,
    EXACT_TILE_ROWS = 256,
};

typedef struct Product {
    int64_t m, n, k;
    Submatrix a, b, c;
} Product;

/* The part of a float32 matrix that begins at that element. */
static Matrix float_matrix(Submatrix matrix, int64_t row, int64_t column)
{
    int64_t offset = matrix.offset + row * matrix.row_stride + column * matrix.column_stride;
    return (Matrix){(const float *)matrix.tensor->data + offset, matrix.row_stride, matrix.column_stride};
}

static Span row_span(Submatrix matrix, int64_t row, int64_t column, int64_t count)
{
    int64_t offset = matrix.offset + row * matrix.row_stride + column * matrix.column_stride;
    return (Span){matrix.tensor, offset, matrix.column_stride, count};
}

static void multiply_rows(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Product *product = context;
    Lane lane = lane_of(product->c.tensor->dtype);
    for (int64_t row = begin; row < end; row++) {
        for (int64_t column = 0; column < product->n; column += BLOCK_SIZE) {
            int64_t count = smaller(BLOCK_SIZE, product->n - column);
            Block sums = {{0}};
            for (int64_t depth = 0; depth < product->k; depth++) {
                Block left;
                Block right;
                block_load(&left, lane, row_span(product->a, row, depth, 1));
                block_load(&right, lane, row_span(product->b, depth, column, count));
                if (lane == LANE_REAL)
                    for (int64_t i = 0; i < count; i++)
                        sums.reals[i] += left.reals[0] * right.reals[i];
                else
                    for (int64_t i = 0; i < count; i++)
                        sums.naturals[i] += left.naturals[0] * right.naturals[i];
            }
            block_store(&sums, lane, row_span(product->c, row, column, count));
        }
    }
}

/* Sums wrap around. */
static void add_exact_sums(uint32_t *restrict totals, const float *restrict sums, int64_t count, bool is_first)
{
    for (int64_t i = 0; i < count; i++)
        totals[i] = (is_first ? 0 : totals[i]) + (uint32_t)(int32_t)sums[i];
}

/* The float32 product, a few terms at a time, is as fast as an integer one would be on most processors. */
static void multiply_exactly(const KernelCall *call, const Product *product)
{
    Arena *arena = arena_create(call->scratch);
    float *sums = arena_buffer(arena, (size_t)(smaller(product->m, EXACT_TILE_ROWS) * product->n) * sizeof(float));
    for (int64_t top = 0; top < product->m; top += EXACT_TILE_ROWS) {
        int64_t rows = smaller(EXACT_TILE_ROWS, product->m - top);
        for (int64_t depth = 0; depth < product->k; depth += EXACT_DEPTH) {
            fast_sgemm(call->threads, arena, rows, product->n, smaller(EXACT_DEPTH, product->k - depth),
                       float_matrix(product->a, top, depth), float_matrix(product->b, depth, 0), sums, product->n);
            for (int64_t row = 0; row < rows; row++) {
                uint32_t *totals = (uint32_t *)product->c.tensor->data + row_span(product->c, top + row, 0, 0).offset;
                add_exact_sums(totals, sums + row * product->n, product->n, depth == 0);
            }
        }
    }
    arena_destroy(arena);
}

void matrix_product(const KernelCall *call, int64_t m, int64_t n, int64_t k, Submatrix a, Submatrix b, Submatrix c)
{
    Product product = {m, n, k, a, b, c};
    if (a.tensor->dtype != DTYPE_F32 || m == 0 || n == 0 || k == 0)
        parallel_ranges(call->threads, m, n * k, multiply_rows, &product);
    else if (c.tensor->dtype == DTYPE_I32)
        multiply_exactly(call, &product);
    else
        fast_sgemm(call->threads, call->scratch, m, n, k, float_matrix(a, 0, 0), float_matrix(b, 0, 0),
                   (float *)c.tensor->data + c.offset, c.row_stride);
}

void batched_product(const KernelCall *call, const MatMulParams *params, const Tensor *a, const Tensor *b,
                     const Tensor *output)
{
    MatMulGeometry shape = matmul_geometry(params, a, b);
    int64_t batches = walk_count(&shape.batches);
    if (b->rank <= 2 && shape.a_row == shape.k) { /* the batches are further rows */
        shape.m *= batches;
        batches = 1;
    }
    for (Cursor at = cursor_start(&shape.batches, 0, batches, 1); at.count; cursor_advance(&at))
        matrix_product(call, shape.m, shape.n, shape.k, (Submatrix){a, at.offsets[0], shape.a_row, shape.a_depth},
                       (Submatrix){b, at.offsets[1], shape.b_depth, shape.b_column},
                       (Submatrix){output, at.index * shape.m * shape.n, shape.n, 1});
}

Status run_matmul(const KernelCall *call)
{
    batched_product(call, &call->op->matmul, &call->inputs[MATMUL_A], &call->inputs[MATMUL_B], &call->outputs[0]);
    return STATUS_OK;
}

/* A whole factor stays an integer, so that integers stay exact. */
static void scale_by(const KernelCall *call, const Tensor *x, float factor, const Tensor *output)
{
    Tensor whole = scratch_scalar(call, DTYPE_I64, factor);
    bool is_whole = tensor_get_float(&whole, 0) == factor;
    combine(call, OP_MUL, *x, is_whole ? whole : scratch_scalar(call, DTYPE_F32, factor), output);
}

Status run_gemm(const KernelCall *call)
{
    const MatMulParams *params = &call->op->matmul;
    const Tensor *output = &call->outputs[0];
    const Tensor *addend = call_input(call, GEMM_C);
    batched_product(call, params, &call->inputs[MATMUL_A], &call->inputs[MATMUL_B], output);
    scale_by(call, output, params->alpha, output);
    if (addend && params->beta != 0) {
        Tensor scaled = scratch_tensor(call, addend->dtype, addend->dims, addend->rank);
        scale_by(call, addend, params->beta, &scaled);
        combine(call, OP_ADD, *output, scaled, output);
    }
    return STATUS_OK;
}
