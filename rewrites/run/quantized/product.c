#include "rewrites/run/quantized/product.h"

#include "op/channels_last.h"
#include "op/packed.h"

static bool is_convolution(OpKind kind)
{
    return kind == OP_CONV || kind == OP_CONV_INTEGER || kind == OP_QLINEAR_CONV;
}

bool start_product(const Node *head, const Value *weights, ProductDraft *draft)
{
    const Value *x = node_input(head, 0);
    const Value *y = head->outputs[0];
    *draft = (ProductDraft){head, {OP_QUANTIZED_MATMUL}};
    if (is_convolution(head->op.kind)) {
        draft->op = (Op){OP_QUANTIZED_CONV, .conv = head->op.conv};
        if (!has_rank_between(x, 3, 4) || !has_rank_between(weights, x->meta.rank, x->meta.rank))
            return false;
    }
    if (!has_rank_between(x, 2, MAX_RANK) || !has_rank_between(weights, 2, MAX_RANK) ||
        !has_rank_between(y, 2, MAX_RANK))
        return false;
    Dim columns = y->meta.dims[is_convolution(head->op.kind) ? 1 : y->meta.rank - 1];
    draft->columns = dim_is_constant(columns) ? columns.offset : -1;
    return true;
}

Value *add_product(Specializer *s, Node *place, ProductDraft draft)
{
    Value **operands = draft.operands;
    int rank = operands[QUANTIZED_X]->meta.rank;
    if (draft.op.kind == OP_QUANTIZED_CONV) {
        Op to_last = transpose_to_channels_last(s->model->arena, rank);
        operands[QUANTIZED_X] = ADD_BEFORE(s, place, &to_last, operands[QUANTIZED_X]);
    }
    int count = COUNT_OF(draft.operands);
    while (!operands[count - 1])
        count--;
    Value *result = specializer_add_node(s, place, draft.head, &draft.op, operands, count, 1)->outputs[0];
    if (draft.float_bias)
        result = ADD_BEFORE(s, place, &(Op){OP_ADD}, result, draft.float_bias);
    if (draft.op.kind != OP_QUANTIZED_CONV)
        return result;
    Op to_first = transpose_to_channels_first(s->model->arena, rank);
    return ADD_BEFORE(s, place, &to_first, result);
}

static Value *add_cast(Specializer *s, Node *place, Value *value, DType dtype)
{
    Op cast = {OP_CAST, .cast = {dtype}};
    return ADD_BEFORE(s, place, &cast, value);
}

static Value *as_float32(Specializer *s, Node *place, Value *value)
{
    if (!value || (value->meta.dtype != DTYPE_F16 && value->meta.dtype != DTYPE_BF16))
        return value;
    return add_cast(s, place, value, DTYPE_F32);
}

/* 16-bit scales are widened once, rather than at each call. */
static void specialize_packed_product(Specializer *s, Node *node)
{
    const Value *scales = node_input(node, NBITS_SCALES);
    const Value *zeros = node_input(node, NBITS_ZEROS);
    DType dtype = node_input(node, NBITS_A)->meta.dtype;
    if (!scales->constant || (zeros && !zeros->constant) || node_input(node, NBITS_GROUPS) ||
        dtype != scales->meta.dtype)
        return;
    Op stored = {OP_STORED_NBITS, .nbits = node->op.nbits};
    stored.nbits.accuracy_level = node->op.kind == OP_MATMUL_NBITS_INT8 ? INT8_ACCURACY_LEVEL : 0;
    Value *operands[NBITS_BIAS + 1];
    for (int i = 0; i <= NBITS_BIAS; i++)
        operands[i] = as_float32(s, node, node_input(node, i));
    Value *result = add_before(s, node, &stored, operands, COUNT_OF(operands));
    if (operands[NBITS_A]->meta.dtype != dtype)
        result = add_cast(s, node, result, dtype);
    specializer_replace(s, node->outputs[0], result);
}

void specialize_product(Specializer *s, Node *node)
{
    switch (node->op.kind) {
    case OP_MATMUL:
    case OP_GEMM:
    case OP_CONV:
        specialize_float_product(s, node);
        break;
    case OP_MATMUL_INTEGER:
    case OP_CONV_INTEGER:
    case OP_QLINEAR_MATMUL:
    case OP_QLINEAR_CONV:
        specialize_integer_product(s, node);
        break;
    case OP_MATMUL_NBITS:
    case OP_MATMUL_NBITS_INT8:
        specialize_packed_product(s, node);
        break;
    default:
        break;
    }
}
