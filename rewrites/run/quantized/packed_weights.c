/* A MatMul or a Gemm by a dequantized constant becomes a MatMulNBits, whose kernels read the levels in place. Otherwise
 * the plan would keep the weights as floats. */
#include <limits.h>

#include "op/packed.h"
#include "rewrites/run/building.h"
#include "rewrites/run/patterns.h"

enum {
    SMALLEST_BLOCK = 16, /* that a MatMulNBits has */
    LARGEST_BLOCK = 128, /* that is made here: a scale that holds for longer is repeated */
    COLUMNS_AT_ONCE = 64,
};

/* The constant operands of a DequantizeLinear, as a matrix of |depth| by |columns|. */
typedef struct Weights {
    const Tensor *levels, *scales, *zeros; /* |zeros| may be NULL */
    int depth_axis;
    int64_t depth, columns;
    int64_t block_size;                  /* along the depth, or 0 where a scale holds for all of it */
    int64_t column_stride, block_stride; /* of the scales and the zero points */
} Weights;

static bool is_signed(DType dtype)
{
    return dtype == DTYPE_I8 || dtype == DTYPE_I4 || dtype == DTYPE_I2;
}

static bool holds_levels(DType dtype)
{
    return is_signed(dtype) || dtype == DTYPE_U8 || dtype == DTYPE_U4 || dtype == DTYPE_U2;
}

/* Takes one scale, one for each column, and one for each block of a column. */
static bool read_granularity(const QuantizeParams *params, Weights *weights)
{
    const Tensor *scales = weights->scales;
    if (tensor_count(scales) == 1)
        return !weights->zeros || tensor_count(weights->zeros) == 1;
    int64_t axis = params->axis < 0 ? params->axis + 2 : params->axis;
    if (params->block_size < 0 || (weights->zeros && !tensor_same_shape(weights->zeros, scales)))
        return false;
    if (params->block_size == 0) {
        weights->column_stride = 1;
        return axis == 1 - weights->depth_axis && scales->rank == 1 && scales->dims[0] == weights->columns;
    }
    int64_t blocks = divide_up(weights->depth, params->block_size);
    weights->block_size = params->block_size;
    weights->column_stride = weights->depth_axis == 0 ? 1 : blocks;
    weights->block_stride = weights->depth_axis == 0 ? weights->columns : 1;
    return axis == weights->depth_axis && params->block_size % SMALLEST_BLOCK == 0 && scales->rank == 2 &&
           scales->dims[axis] == blocks && scales->dims[1 - axis] == weights->columns;
}

static bool find_weights(const Node *product, Weights *weights)
{
    const Value *factor = node_input(product, MATMUL_B);
    const Value *turned = transposed_matrix(factor);
    const Node *dequantizer = specializable_producer(turned ? turned : factor, OP_DEQUANTIZE);
    if (!dequantizer)
        return false;
    const Value *zeros = node_input(dequantizer, DEQUANTIZE_ZERO);
    *weights = (Weights){
        .levels = node_input(dequantizer, DEQUANTIZE_X)->constant,
        .scales = node_input(dequantizer, DEQUANTIZE_SCALE)->constant,
        .zeros = zeros ? zeros->constant : NULL,
        .depth_axis = product->op.matmul.transpose_b != (turned != NULL),
    };
    const Tensor *levels = weights->levels;
    if (!levels || !holds_levels(levels->dtype) || levels->rank != 2 || !weights->scales ||
        weights->scales->dtype != factor->meta.dtype ||
        (zeros && (!weights->zeros || weights->zeros->dtype != levels->dtype)))
        return false;
    weights->depth = levels->dims[weights->depth_axis];
    weights->columns = levels->dims[1 - weights->depth_axis];
    return tensor_count(levels) > 0 && larger(weights->depth, weights->columns) <= INT32_MAX &&
           read_granularity(&dequantizer->op.quantize, weights);
}

static bool is_plain_product(const Node *product, const Weights *weights)
{
    const MatMulParams *params = &product->op.matmul;
    const Meta *a = &node_input(product, MATMUL_A)->meta;
    if (params->transpose_a || a->dtype != weights->scales->dtype || (a->dtype != DTYPE_F32 && a->dtype != DTYPE_F16))
        return false;
    if (product->op.kind == OP_MATMUL)
        return true;
    const Value *addend = node_input(product, GEMM_C);
    const Meta *bias = addend ? &addend->meta : NULL;
    return params->alpha == 1 && a->ranked && a->rank == 2 &&
           (!bias || (params->beta == 1 && bias->dtype == a->dtype && bias->ranked && bias->rank == 1 &&
                      meta_constant_count(bias) == weights->columns));
}

/* Levels of any width lie in bytes from the low bits up. These count from the lowest level, as a MatMulNBits does. */
static unsigned get_level(const Tensor *levels, int bits, int64_t index)
{
    unsigned level = ((const uint8_t *)levels->data)[index * bits / CHAR_BIT] >> (index * bits % CHAR_BIT);
    return (level & ((1U << bits) - 1)) ^ (is_signed(levels->dtype) ? 1U << (bits - 1) : 0);
}

/* The bytes start as 0. */
static void put_level(uint8_t *bytes, int bits, int64_t index, unsigned level)
{
    bytes[index * bits / CHAR_BIT] |= (uint8_t)(level << (index * bits % CHAR_BIT));
}

static Tensor zeroed_matrix(Specializer *s, DType dtype, int64_t rows, int64_t columns)
{
    Tensor matrix = tensor_describe(dtype, (int64_t[]){rows, columns}, 2);
    matrix.data = arena_alloc(s->model->arena, tensor_bytes(&matrix), 1);
    return matrix;
}

/* A few columns at a time, so that both the lines that it reads and those that it writes stay in the cache. */
static Value *pack_levels(Specializer *s, const Weights *weights, const NBitsParams *params)
{
    int bits = (int)params->bits;
    int64_t column_bytes = packed_column(params).weight_bytes;
    int64_t depth_stride = weights->depth_axis == 0 ? weights->columns : 1;
    int64_t column_stride = weights->depth_axis == 0 ? 1 : weights->depth;
    Tensor packed = zeroed_matrix(s, DTYPE_U8, weights->columns, column_bytes);
    for (int64_t first = 0; first < weights->columns; first += COLUMNS_AT_ONCE) {
        int64_t end = smaller(first + COLUMNS_AT_ONCE, weights->columns);
        for (int64_t k = 0; k < weights->depth; k++)
            for (int64_t column = first; column < end; column++)
                put_level((uint8_t *)packed.data + column * column_bytes, bits, k,
                          get_level(weights->levels, bits, k * depth_stride + column * column_stride));
    }
    return specializer_add_constant(s, &packed);
}

/* Sets the scales among |operands|, and the zero points unless they are all the middle level. */
static void pack_blocks(Specializer *s, const Weights *weights, const NBitsParams *params, Value **operands)
{
    int bits = (int)params->bits;
    unsigned middle = 1U << (bits - 1);
    unsigned absent_zero = is_signed(weights->levels->dtype) ? middle : 0;
    PackedColumn layout = packed_column(params);
    Tensor scales = zeroed_matrix(s, weights->scales->dtype, weights->columns, layout.blocks);
    Tensor zeros = zeroed_matrix(s, DTYPE_U8, weights->columns, layout.zero_bytes);
    bool needs_zeros = false;
    for (int64_t column = 0; column < weights->columns; column++) {
        for (int64_t block = 0; block < layout.blocks; block++) {
            int64_t given_block = weights->block_size ? block * params->block_size / weights->block_size : 0;
            int64_t index = column * weights->column_stride + given_block * weights->block_stride;
            unsigned zero = weights->zeros ? get_level(weights->zeros, bits, index) : absent_zero;
            tensor_set_float(&scales, column * layout.blocks + block, tensor_get_float(weights->scales, index));
            put_level((uint8_t *)zeros.data + column * layout.zero_bytes, bits, block, zero);
            needs_zeros |= zero != middle;
        }
    }
    operands[NBITS_SCALES] = specializer_add_constant(s, &scales);
    operands[NBITS_ZEROS] = needs_zeros ? specializer_add_constant(s, &zeros) : NULL;
}

/* It divides the given blocks, and is not mostly padding. */
static int64_t choose_block_size(const Weights *weights)
{
    int64_t size = LARGEST_BLOCK;
    while (size > SMALLEST_BLOCK && (weights->block_size % size != 0 || size / 2 >= weights->depth))
        size /= 2;
    return size;
}

static void pack_product(void *specializer, Node *node)
{
    Specializer *s = specializer;
    Weights weights;
    if ((node->op.kind != OP_MATMUL && node->op.kind != OP_GEMM) || !node_may_be_specialized(node) ||
        !node_output(node, 0) || !find_weights(node, &weights) || !is_plain_product(node, &weights))
        return;
    /* The CPU has integer kernels for weights without blocks. */
    if (s->is_on_cpu && !weights.block_size)
        return;
    NBitsParams params = {
        .depth = weights.depth,
        .columns = weights.columns,
        .bits = dtype_bits(weights.levels->dtype),
        .block_size = choose_block_size(&weights),
    };
    Value *operands[NBITS_BIAS + 1] = {
        [NBITS_A] = node_input(node, MATMUL_A),
        [NBITS_WEIGHTS] = pack_levels(s, &weights, &params),
        [NBITS_BIAS] = node_input(node, GEMM_C),
    };
    pack_blocks(s, &weights, &params, operands);
    replace_by(s, node, &(Op){OP_MATMUL_NBITS, .nbits = params}, operands, COUNT_OF(operands));
}

void pack_dequantized_weights(Specializer *s)
{
    graph_walk(s->model->graph, pack_product, s);
}
