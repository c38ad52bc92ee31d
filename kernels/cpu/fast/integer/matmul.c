/* QuantizedMatMul, and the standard operators that are forms of it. */
#include "kernels/cpu/fast/integer/product.h"
#include "op/levels.h"

static int64_t count_matrices(const Tensor *tensor)
{
    return tensor_span(tensor, 0, tensor->rank - 2);
}

/* One matrix of weights for all, or one for each. */
static bool accepts_matmul(const KernelCall *call)
{
    int64_t weights = count_matrices(&call->inputs[QUANTIZED_WEIGHTS]);
    int64_t products = count_matrices(&call->outputs[0]);
    return weights == 1 || (weights == products && count_matrices(&call->inputs[QUANTIZED_X]) == products);
}

typedef struct Staging {
    const Tensor *x;
    uint8_t *levels;
} Staging;

static void stage_range(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Staging *staging = context;
    copy_as_unsigned(staging->levels + begin, (const uint8_t *)staging->x->data + begin, end - begin,
                     staging->x->dtype);
}

static const uint8_t *stage(const KernelCall *call, const Tensor *x)
{
    Staging staging = {x, arena_buffer(call->scratch, tensor_bytes(x) + LEVEL_OVERRUN)};
    parallel_ranges(call->threads, tensor_count(x), 1, stage_range, &staging);
    return staging.levels;
}

static void run_matmul(const IntegerLoops *loops, const KernelCall *call)
{
    static const int64_t only_run = 0;
    const Tensor *x = &call->inputs[QUANTIZED_X];
    int64_t depth = x->dims[x->rank - 1];
    int64_t columns = call->outputs[0].dims[call->outputs[0].rank - 1];
    int64_t groups = count_matrices(&call->inputs[QUANTIZED_WEIGHTS]);
    int64_t rows = tensor_count(x) / depth / groups;
    bool is_transposed = call->op->matmul.transpose_b;
    LevelProduct product = {
        .loops = loops,
        .call = call,
        .rows = {x->data, rows, .width = rows, .height = 1, .x_stride = depth, .group_stride = rows * depth,
                 .run_offsets = &only_run, .runs = 1, .run_length = depth},
        .weights = {depth * columns, is_transposed ? depth : 1, is_transposed ? 1 : columns, .taps = 1},
        .groups = groups,
        .columns = columns,
        .grouping = GROUPS_OF_ROWS,
    };
    if (level_product_needs_staging(&product))
        product.rows.data = stage(call, x);
    level_product_run(&product);
}

const IntegerKernel integer_matmul = {accepts_matmul, run_matmul, .fuses = true};

/* A call of MatMulInteger or QLinearMatMul as one of QuantizedMatMul. */
static KernelCall as_quantized_matmul(const KernelCall *call, Tensor operands[QUANTIZED_TABLE + 1])
{
    static const Op quantized_matmul = {OP_QUANTIZED_MATMUL};
    KernelCall quantized = *call;
    quantized.op = &quantized_matmul;
    quantized.inputs = operands;
    quantized.input_count = QUANTIZED_TABLE + 1;
    for (int i = 0; i < call->input_count; i++)
        if (call_input(call, i))
            operands[quantized_operand(call->op->kind, i)] = call->inputs[i];
    return quantized;
}

static bool is_absent_or(const KernelCall *call, int operand, DType dtype, bool is_single)
{
    const Tensor *given = call_input(call, operand);
    return !given || (given->dtype == dtype && (is_single ? tensor_count(given) == 1 : !varies_by_matrix(given)));
}

static bool accepts_standard_matmul(const KernelCall *standard)
{
    Tensor operands[QUANTIZED_TABLE + 1] = {0};
    KernelCall call = as_quantized_matmul(standard, operands);
    const Tensor *x = &operands[QUANTIZED_X];
    const Tensor *weights = &operands[QUANTIZED_WEIGHTS];
    if (!dtype_is_8_bit(x->dtype) || !dtype_is_8_bit(weights->dtype) || x->rank < 2 || weights->rank < 2)
        return false;
    if (call_input(&call, QUANTIZED_Y_ZERO) && !dtype_is_8_bit(operands[QUANTIZED_Y_ZERO].dtype))
        return false;
    return is_absent_or(&call, QUANTIZED_X_ZERO, x->dtype, true) &&
           is_absent_or(&call, QUANTIZED_WEIGHTS_ZERO, weights->dtype, false) &&
           is_absent_or(&call, QUANTIZED_X_SCALE, DTYPE_F32, true) &&
           is_absent_or(&call, QUANTIZED_WEIGHTS_SCALE, DTYPE_F32, false) &&
           is_absent_or(&call, QUANTIZED_Y_SCALE, DTYPE_F32, true) && accepts_matmul(&call);
}

static void run_standard_matmul(const IntegerLoops *loops, const KernelCall *standard)
{
    Tensor operands[QUANTIZED_TABLE + 1] = {0};
    KernelCall call = as_quantized_matmul(standard, operands);
    run_matmul(loops, &call);
}

const IntegerKernel integer_standard_matmul = {accepts_standard_matmul, run_standard_matmul};
