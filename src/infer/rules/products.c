/* Matrix products and Einsum. */
#include "infer/rules.h"
#include "op/einsum.h"

Status infer_matrix_product(Infer *in, const MatMulParams *params, const Meta *a, const Meta *b, Meta *out)
{
    if (!a->ranked || !b->ranked)
        return STATUS_OK;
    if (a->rank == 0 || b->rank == 0)
        return REJECT(in, "an operand is a scalar");
    int a_inner = a->rank > 1 && params->transpose_a ? a->rank - 2 : a->rank - 1;
    int b_inner = b->rank > 1 && !params->transpose_b ? b->rank - 2 : b->rank - 1;
    TRY(infer_require(in, REQUIRE_EQUAL, a->dims[a_inner], b->dims[b_inner], "the inner dims"));
    Shape shape = {0};
    shape_append(&shape, a->dims, a->rank - 2);
    if (b->rank > 2)
        TRY(infer_broadcast_into(in, &shape, b->dims, b->rank - 2));
    if (a->rank > 1)
        shape_push(&shape, a->dims[params->transpose_a ? a->rank - 1 : a->rank - 2]);
    if (b->rank > 1)
        shape_push(&shape, b->dims[params->transpose_b ? b->rank - 2 : b->rank - 1]);
    return infer_set_shape(in, out, &shape);
}

Status infer_matmul(Infer *in, const Op *op, Meta *out)
{
    if (out->dtype == DTYPE_UNKNOWN)
        out->dtype = in->inputs[MATMUL_B]->dtype;
    return infer_matrix_product(in, &op->matmul, in->inputs[MATMUL_A], in->inputs[MATMUL_B], out);
}

Status infer_gemm(Infer *in, const Op *op, Meta *out)
{
    const Meta *a = in->inputs[MATMUL_A];
    const Meta *b = in->inputs[MATMUL_B];
    const Meta *c = infer_input(in, GEMM_C);
    if ((a->ranked && a->rank != 2) || (b->ranked && b->rank != 2) || (c && c->rank > 2))
        return REFUSE(in, "an operand is not a matrix");
    if (!a->ranked || !b->ranked) {
        Dim columns = b->ranked ? b->dims[op->matmul.transpose_b ? 0 : 1] : DIM_UNKNOWN;
        return infer_set_shape(in, out, SHAPE(DIM_UNKNOWN, columns));
    }
    TRY(infer_matmul(in, op, out));
    return infer_expect_stretch(in, GEMM_C, out->dims, out->rank);
}

/* Between operands a label's dims broadcast; within one, as on a diagonal, they are equal. */
static Status size_labels(Infer *in, const Meta *operand, const EinsumTerm *term, Dim *sizes)
{
    for (int axis = 0; axis < term->rank; axis++) {
        for (int earlier = 0; earlier < axis; earlier++)
            if (term->labels[earlier] == term->labels[axis])
                TRY(infer_expect(in, REQUIRE_EQUAL, operand->dims[earlier], operand->dims[axis], "a diagonal's dims"));
        Dim *size = &sizes[term->labels[axis]];
        TRY(infer_broadcast(in, *size, operand->dims[axis], size));
    }
    return STATUS_OK;
}

Status infer_einsum(Infer *in, const Op *op, Meta *out)
{
    EinsumTerm *terms = ARENA_ARRAY(in->scratch, EinsumTerm, in->input_count);
    for (int i = 0; i < in->input_count; i++) {
        if (!in->inputs[i]->ranked)
            return STATUS_OK;
        terms[i].rank = in->inputs[i]->rank;
    }
    EinsumTerm result;
    TRY(einsum_parse(in->diag, op->einsum.equation, terms, in->input_count, &result));
    Dim sizes[EINSUM_LABELS];
    for (int label = 0; label < EINSUM_LABELS; label++)
        sizes[label] = DIM_ONE;
    for (int i = 0; i < in->input_count; i++)
        TRY(size_labels(in, in->inputs[i], &terms[i], sizes));
    Shape shape = {0};
    for (int axis = 0; axis < result.rank; axis++)
        shape_push(&shape, sizes[result.labels[axis]]);
    return infer_set_shape(in, out, &shape);
}
