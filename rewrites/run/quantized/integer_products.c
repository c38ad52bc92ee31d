/* The standard operators that multiply levels, with the nodes that add a bias to their sums and scale them. */
#include "rewrites/run/quantized/product.h"
#include "rewrites/shared/match.h"

static bool is_absent_or(const Value *operand, DType dtype, bool is_single)
{
    return !operand || (operand->meta.dtype == dtype && (!is_single || has_one_element(operand)));
}

/* Whether a scale or a zero point of the weights is absent, or holds for all their matrices. */
static bool is_shared_by_matrices(const Value *operand)
{
    if (!operand)
        return true;
    for (int axis = 0; axis < operand->meta.rank - 2; axis++)
        if (!dim_is(operand->meta.dims[axis], 1))
            return false;
    return operand->meta.ranked;
}

static bool has_plain_operands(Value *const *operands)
{
    DType x = operands[QUANTIZED_X]->meta.dtype;
    DType weights = operands[QUANTIZED_WEIGHTS]->meta.dtype;
    const Value *y_zero = operands[QUANTIZED_Y_ZERO];
    return dtype_is_8_bit(x) && dtype_is_8_bit(weights) && (!y_zero || dtype_is_8_bit(y_zero->meta.dtype)) &&
           is_absent_or(operands[QUANTIZED_X_ZERO], x, true) &&
           is_absent_or(operands[QUANTIZED_WEIGHTS_ZERO], weights, false) &&
           is_absent_or(operands[QUANTIZED_X_SCALE], DTYPE_F32, true) &&
           is_absent_or(operands[QUANTIZED_WEIGHTS_SCALE], DTYPE_F32, false) &&
           is_absent_or(operands[QUANTIZED_BIAS], DTYPE_I32, false) &&
           is_absent_or(operands[QUANTIZED_Y_SCALE], DTYPE_F32, true);
}

/* Whether broadcasting |operand| to the product's result gives all of a column the same number, and nothing more. */
static bool is_by_column(const ProductDraft *draft, const Value *operand)
{
    int rank = draft->head->outputs[0]->meta.rank;
    if (!has_rank_between(operand, 0, rank))
        return false;
    int axis = operand->meta.rank - (draft->op.kind == OP_QUANTIZED_CONV ? rank - 1 : 1);
    int64_t count = meta_constant_count(&operand->meta);
    return count == 1 || (count > 1 && count == draft->columns && axis >= 0 && dim_is(operand->meta.dims[axis], count));
}

/* If all that reads |*result| is a node of that kind whose other operand is by column, moves on to its result and
 * returns that operand. */
static Value *take_operand(const ProductDraft *draft, OpKind kind, Value **result)
{
    const Node *reader = sole_specializable_reader(*result);
    if (!reader || reader->op.kind != kind || reader->op.broadcast.anchored || reader->input_count != 2)
        return NULL;
    Value *operand = operand_other_than(reader, *result);
    if (operand->meta.dtype != (*result)->meta.dtype || !is_by_column(draft, operand))
        return NULL;
    *result = reader->outputs[0];
    return operand;
}

/* The result of a cast to float32 that is all that reads |value|, or NULL. */
static Value *cast_to_floats(const Value *value)
{
    const Node *reader = sole_specializable_reader(value);
    bool casts = reader && (reader->op.kind == OP_CAST || reader->op.kind == OP_CAST_LIKE);
    return casts && node_input(reader, 0) == value && reader->outputs[0]->meta.dtype == DTYPE_F32 ? reader->outputs[0]
                                                                                                  : NULL;
}

/* The kernel multiplies two scales as the node that made |scale| from them did. */
static void set_scales(Specializer *s, ProductDraft *draft, Value *scale)
{
    const Node *product = specializable_producer(scale, OP_MUL);
    for (int i = 0; i < 2 && product && product->input_count == 2 && !product->op.broadcast.anchored; i++) {
        if (has_one_element(node_input(product, i))) {
            draft->operands[QUANTIZED_X_SCALE] = node_input(product, i);
            draft->operands[QUANTIZED_WEIGHTS_SCALE] = node_input(product, 1 - i);
            return;
        }
    }
    draft->operands[QUANTIZED_X_SCALE] = add_number(s, DTYPE_F32, 1);
    draft->operands[QUANTIZED_WEIGHTS_SCALE] = scale;
}

/* Returns the last value that the draft then stands for. A QuantizeLinear is taken only where that rounds alike. */
static Value *take_followers(Specializer *s, ProductDraft *draft, Value *sums)
{
    draft->operands[QUANTIZED_BIAS] = take_operand(draft, OP_ADD, &sums);
    Value *result = cast_to_floats(sums);
    Value *scale = result ? take_operand(draft, OP_MUL, &result) : NULL;
    if (!scale)
        return sums;
    set_scales(s, draft, scale);
    if (cast_to_floats(result))
        result = cast_to_floats(result);
    Requantization y;
    if (!find_requantization(s, result, &y) || y.clamp || tensor_get_float(y.levels.scale->constant, 0) != 1)
        return result;
    draft->operands[QUANTIZED_Y_SCALE] = y.levels.scale;
    draft->operands[QUANTIZED_Y_ZERO] = y.levels.zero;
    return y.levels.value;
}

static void read_through_transpose(ProductDraft *draft)
{
    Value *matrix = transposed_matrix(draft->operands[QUANTIZED_WEIGHTS]);
    if (draft->op.kind != OP_QUANTIZED_MATMUL || !matrix)
        return;
    draft->operands[QUANTIZED_WEIGHTS] = matrix;
    draft->op.matmul.transpose_b = true;
}

void specialize_integer_product(Specializer *s, Node *node)
{
    bool gives_sums = node->op.kind == OP_MATMUL_INTEGER || node->op.kind == OP_CONV_INTEGER;
    ProductDraft draft;
    if (!start_product(node, node_input(node, gives_sums ? INTEGER_B : QLINEAR_B), &draft))
        return;
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i))
            draft.operands[quantized_operand(node->op.kind, i)] = node_input(node, i);
    const Value *bias = draft.operands[QUANTIZED_BIAS];
    if (!has_plain_operands(draft.operands) || (has_one_element(bias) && draft.columns != 1))
        return;
    if (draft.op.kind == OP_QUANTIZED_MATMUL && !(is_shared_by_matrices(draft.operands[QUANTIZED_WEIGHTS_ZERO]) &&
                                                  is_shared_by_matrices(draft.operands[QUANTIZED_WEIGHTS_SCALE])))
        return;
    read_through_transpose(&draft);
    Value *result = gives_sums ? take_followers(s, &draft, node->outputs[0]) : node->outputs[0];
    specializer_replace(s, result, add_product(s, result->producer, draft));
}
