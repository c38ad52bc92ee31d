/* A MatMul, a Gemm or a Conv of dequantized factors becomes a product of their levels. */
#include <math.h>

#include "rewrites/run/quantized/product.h"
#include "rewrites/shared/match.h"

enum {
    LARGEST_PRODUCT = HIGHEST_LEVEL * HIGHEST_LEVEL,
    DEEPEST_SUM = INT32_MAX / LARGEST_PRODUCT, /* that cannot overflow */
};

/* How far a bias' scale may be from the product of the other two: by their rounding. */
static const double SCALE_TOLERANCE = 0x1p-22;

/* The products in each sum, or -1 unless there are provably few enough. */
static int64_t count_products(const ProductDraft *draft)
{
    const Meta *x = &node_input(draft->head, 0)->meta;
    const Meta *weights = &node_input(draft->head, 1)->meta;
    bool convolves = draft->op.kind == OP_QUANTIZED_CONV;
    const Dim *dims = convolves ? weights->dims + 1 : x->dims + x->rank - 1;
    int64_t depth = 1;
    for (int i = 0; i < (convolves ? weights->rank - 1 : 1); i++) {
        if (!dim_is_constant(dims[i]) || dims[i].offset > DEEPEST_SUM)
            return -1;
        depth *= dims[i].offset;
    }
    return depth <= DEEPEST_SUM ? depth : -1;
}

/* Finds weights with a scale for each column, which a Transpose of a matrix may have turned. */
static bool find_weights_by_column(ProductDraft *draft, const Value *weights)
{
    if (draft->op.kind == OP_QUANTIZED_MATMUL && transposed_matrix(weights)) {
        draft->op.matmul.transpose_b ^= true;
        weights = transposed_matrix(weights);
    }
    const Node *dequantizer = find_dequantizer(weights);
    if (!dequantizer || !has_shape(weights))
        return false;
    int rank = weights->meta.rank;
    int64_t axis = dequantizer->op.quantize.axis;
    int column_axis = draft->op.kind == OP_QUANTIZED_CONV ? 0 : rank - 1 - draft->op.matmul.transpose_b;
    Value *scales = node_input(dequantizer, DEQUANTIZE_SCALE);
    Value *zeros = node_input(dequantizer, DEQUANTIZE_ZERO);
    draft->operands[QUANTIZED_WEIGHTS] = node_input(dequantizer, DEQUANTIZE_X);
    draft->operands[QUANTIZED_WEIGHTS_SCALE] = scales;
    draft->operands[QUANTIZED_WEIGHTS_ZERO] = zeros;
    return resolve_axis(&axis, rank) && axis == column_axis && draft->columns > 0 && has_rank_between(scales, 1, 1) &&
           meta_constant_count(&scales->meta) == draft->columns &&
           (!zeros || (has_rank_between(zeros, 1, 1) && meta_constant_count(&zeros->meta) == draft->columns));
}

/* A Gemm's may also be a row, or a single number. */
static bool is_bias_by_column(const ProductDraft *draft, const Value *bias)
{
    bool is_gemm = draft->head->op.kind == OP_GEMM;
    bool has_rank = is_gemm ? has_rank_between(bias, 0, 2) : has_rank_between(bias, 1, 1);
    if (bias->meta.dtype != DTYPE_F32 || !has_rank)
        return false;
    int64_t count = meta_constant_count(&bias->meta);
    return (is_gemm && count == 1) ||
           (count > 0 && count == draft->columns && dim_is(bias->meta.dims[bias->meta.rank - 1], count));
}

/* Of a constant with one element, or one for each column; NaN for any other value. */
static double column_constant(const ProductDraft *draft, const Value *value, int64_t column)
{
    int64_t count = value->constant ? tensor_count(value->constant) : 0;
    return count == 1 || count == draft->columns ? tensor_get_float(value->constant, count == 1 ? 0 : column) : NAN;
}

/* The 32-bit levels of a bias that counts in the steps of the sums and cannot make them overflow; or NULL. */
static Value *find_integer_bias(const ProductDraft *draft, const Value *bias)
{
    const Node *dequantizer = specializable_producer(bias, OP_DEQUANTIZE);
    if (!dequantizer || dequantizer->op.quantize.block_size != 0 || draft->columns <= 0)
        return NULL;
    Value *levels = node_input(dequantizer, DEQUANTIZE_X);
    const Value *zero = node_input(dequantizer, DEQUANTIZE_ZERO);
    if (levels->meta.dtype != DTYPE_I32 || node_input(dequantizer, DEQUANTIZE_SCALE)->meta.dtype != DTYPE_F32)
        return NULL;
    double room = (double)(INT32_MAX - count_products(draft) * LARGEST_PRODUCT);
    for (int64_t i = 0; i < draft->columns; i++) {
        double step = column_constant(draft, draft->operands[QUANTIZED_X_SCALE], i) *
                      column_constant(draft, draft->operands[QUANTIZED_WEIGHTS_SCALE], i);
        double scale = column_constant(draft, node_input(dequantizer, DEQUANTIZE_SCALE), i);
        bool suits = fabs(scale - step) <= SCALE_TOLERANCE * fabs(step) &&
                     fabs(column_constant(draft, levels, i)) <= room && (!zero || column_constant(draft, zero, i) == 0);
        if (!suits)
            return NULL;
    }
    return levels;
}

static bool read_parameters(const Node *node, ProductDraft *draft)
{
    if (node->op.kind == OP_CONV)
        return true;
    const MatMulParams *params = &node->op.matmul;
    draft->op.matmul.transpose_b = params->transpose_b;
    if (node->op.kind == OP_MATMUL)
        return !params->transpose_a;
    return !params->transpose_a && params->alpha == 1 && (params->beta == 1 || !node_input(node, GEMM_C)) &&
           node_input(node, MATMUL_A)->meta.rank == 2 && node_input(node, MATMUL_B)->meta.rank == 2;
}

static bool take_factors(Specializer *s, const Node *node, ProductDraft *draft)
{
    Levels levels;
    if (find_levels(s, node_input(node, 1), &levels)) {
        levels = take_levels(s, node_input(node, 1));
        draft->operands[QUANTIZED_WEIGHTS] = levels.value;
        draft->operands[QUANTIZED_WEIGHTS_SCALE] = levels.scale;
        draft->operands[QUANTIZED_WEIGHTS_ZERO] = levels.zero;
    } else if (!find_weights_by_column(draft, node_input(node, 1))) {
        return false;
    }
    levels = take_levels(s, node_input(node, 0));
    draft->operands[QUANTIZED_X] = levels.value;
    draft->operands[QUANTIZED_X_SCALE] = levels.scale;
    draft->operands[QUANTIZED_X_ZERO] = levels.zero;
    return true;
}

void specialize_float_product(Specializer *s, Node *node)
{
    ProductDraft draft;
    Levels x;
    Value *bias = node_input(node, node->op.kind == OP_CONV ? CONV_BIAS : GEMM_C);
    if (!find_levels(s, node_input(node, 0), &x) || !start_product(node, node_input(node, 1), &draft) ||
        !read_parameters(node, &draft) || count_products(&draft) < 0 || (bias && !is_bias_by_column(&draft, bias)) ||
        !take_factors(s, node, &draft))
        return;
    draft.operands[QUANTIZED_BIAS] = find_integer_bias(&draft, bias);
    draft.float_bias = draft.operands[QUANTIZED_BIAS] ? NULL : bias;
    Requantization y;
    if (draft.float_bias || !find_requantization(s, node->outputs[0], &y)) {
        specializer_replace(s, node->outputs[0], add_product(s, node, draft));
        return;
    }
    draft.operands[QUANTIZED_Y_SCALE] = y.levels.scale;
    draft.operands[QUANTIZED_Y_ZERO] = y.levels.zero;
    replace_requantization(s, &y, add_product(s, y.quantizer, draft));
}
