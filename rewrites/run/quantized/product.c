#include "rewrites/run/quantized/product.h"

#include "op/channels_last.h"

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
