/* Matrix products and Einsum, as plain MatMuls. */
#include "op/einsum.h"
#include "rewrites/fit/respell/respell.h"

static bool transpose_operand(Expander *e, int index)
{
    Value *x = e->inputs[index];
    if (x->meta.rank > 1)
        e->inputs[index] = swap_axes(e, x, x->meta.rank - 2, x->meta.rank - 1);
    return x->meta.ranked;
}

static bool matmul_of_transposes(Expander *e)
{
    const MatMulParams *params = &e->op->matmul;
    if ((params->transpose_a && !transpose_operand(e, MATMUL_A)) ||
        (params->transpose_b && !transpose_operand(e, MATMUL_B)))
        return false;
    return (params->transpose_a || params->transpose_b) && apply_again(e, PLAIN(OP_MATMUL));
}

static bool gemm_as_matmul(Expander *e)
{
    const MatMulParams *params = &e->op->matmul;
    Value *a = e->inputs[MATMUL_A], *b = e->inputs[MATMUL_B], *c = input_at(e, GEMM_C);
    if (!dtype_is_float(a->meta.dtype) && (params->alpha != 1 || params->beta != 1))
        return false;
    a = params->transpose_a ? APPLY(e, TRANSPOSE(e, 1, 0), a) : a;
    b = params->transpose_b ? APPLY(e, TRANSPOSE(e, 1, 0), b) : b;
    Value *product = scaled_by(e, PAIR(e, OP_MATMUL, a, b), params->alpha);
    return give(e, c && params->beta != 0 ? PAIR(e, OP_ADD, product, scaled_by(e, c, params->beta)) : product);
}

/* A tensor, and the label of each of its axes. */
typedef struct Factor {
    Value *value;
    EinsumTerm term;
} Factor;

static void append_labels(EinsumTerm *term, const EinsumTerm *more)
{
    for (int axis = 0; axis < more->rank; axis++)
        term->labels[term->rank++] = more->labels[axis];
}

static Value *arranged(Expander *e, const Factor *factor, const EinsumTerm *order)
{
    int64_t perm[MAX_RANK];
    for (int axis = 0; axis < order->rank; axis++)
        perm[axis] = einsum_find_label(&factor->term, order->labels[axis]);
    return order->rank > 1 ? APPLY(e, op_transpose(e, perm, order->rank), factor->value) : factor->value;
}

/* Sums over the labels that are neither |needed| later nor in |partner|, which may be NULL. */
static Factor sum_unneeded(Expander *e, const Factor *factor, const bool *needed, const EinsumTerm *partner)
{
    Factor summed = {factor->value};
    int64_t axes[MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < factor->term.rank; axis++) {
        uint8_t label = factor->term.labels[axis];
        if (needed[label] || (partner && einsum_find_label(partner, label) >= 0))
            summed.term.labels[summed.term.rank++] = label;
        else
            axes[count++] = axis;
    }
    if (count)
        summed.value = PAIR(e, OP_REDUCE_SUM, factor->value, literal_ints(e, axes, count));
    return summed;
}

static Value *size_of_label(Expander *e, const Factor *factor, int label)
{
    return size_along(e, factor->value, einsum_find_label(&factor->term, label));
}

static Value *size_of_labels(Expander *e, const Factor *factor, const EinsumTerm *labels)
{
    Value *size = INT_VECTOR(e, 1);
    for (int i = 0; i < labels->rank; i++)
        size = PAIR(e, OP_MUL, size, size_of_label(e, factor, labels->labels[i]));
    return size;
}

/* The axes of |batch|, then one for all of |rows| and one for all of |columns|. */
static Value *as_matrices(Expander *e, const Factor *factor, EinsumTerm batch, const EinsumTerm *rows,
                          const EinsumTerm *columns)
{
    int batch_rank = batch.rank;
    append_labels(&batch, rows);
    append_labels(&batch, columns);
    Value *x = arranged(e, factor, &batch);
    Value *target = JOIN(e, 0, APPLY(e, op_shape(0, batch_rank), x), size_of_labels(e, factor, rows),
                         size_of_labels(e, factor, columns));
    return APPLY(e, op_reshape(), x, target);
}

/* A summed axis of 1 is broadcast like any other, which MatMul would not do. */
static void stretch_summed_axes(Expander *e, Factor *factor, const Factor *other, const EinsumTerm *summed)
{
    for (int i = 0; i < summed->rank; i++) {
        int axis = einsum_find_label(&factor->term, summed->labels[i]);
        int other_axis = einsum_find_label(&other->term, summed->labels[i]);
        const Meta *own = &factor->value->meta, *others = &other->value->meta;
        if (own->ranked && others->ranked &&
            (dim_equal(respelling_dims(e), own->dims[axis], others->dims[other_axis]) == TRUTH_YES ||
             dim_equal(respelling_dims(e), own->dims[axis], dim_constant(1)) == TRUTH_NO))
            continue;
        Value *shape = size_along(e, other->value, other_axis);
        for (int later = axis + 1; later < factor->term.rank; later++)
            shape = JOIN(e, 0, shape, INT_VECTOR(e, 1));
        factor->value = PAIR(e, OP_EXPAND, factor->value, shape);
    }
}

static bool contract(Expander *e, Factor *left, const Factor *next, const bool *needed)
{
    Factor a = sum_unneeded(e, left, needed, &next->term), b = sum_unneeded(e, next, needed, &a.term);
    EinsumTerm batch = {0}, summed = {0}, rows = {0}, columns = {0};
    for (int axis = 0; axis < a.term.rank; axis++) {
        uint8_t label = a.term.labels[axis];
        EinsumTerm *group = &rows;
        if (einsum_find_label(&b.term, label) >= 0)
            group = needed[label] ? &batch : &summed;
        group->labels[group->rank++] = label;
    }
    for (int axis = 0; axis < b.term.rank; axis++)
        if (einsum_find_label(&a.term, b.term.labels[axis]) < 0)
            columns.labels[columns.rank++] = b.term.labels[axis];
    if (batch.rank + 2 > MAX_RANK || batch.rank + rows.rank + columns.rank > MAX_RANK)
        return false;
    stretch_summed_axes(e, &a, &b, &summed);
    stretch_summed_axes(e, &b, &a, &summed);
    Value *product =
        PAIR(e, OP_MATMUL, as_matrices(e, &a, batch, &rows, &summed), as_matrices(e, &b, batch, &summed, &columns));
    Value *target = APPLY(e, op_shape(0, batch.rank), product);
    for (int i = 0; i < rows.rank; i++)
        target = JOIN(e, 0, target, size_of_label(e, &a, rows.labels[i]));
    for (int i = 0; i < columns.rank; i++)
        target = JOIN(e, 0, target, size_of_label(e, &b, columns.labels[i]));
    append_labels(&batch, &rows);
    append_labels(&batch, &columns);
    *left = (Factor){APPLY(e, op_reshape(), product, target), batch};
    return true;
}

static bool takes_diagonal(const EinsumTerm *term)
{
    for (int axis = 0; axis < term->rank; axis++)
        if (einsum_find_label(term, term->labels[axis]) != axis)
            return true;
    return false;
}

static void mark_labels(const EinsumTerm *terms, int count, bool *marks)
{
    for (int i = 0; i < count; i++)
        for (int axis = 0; axis < terms[i].rank; axis++)
            marks[terms[i].labels[axis]] = true;
}

/* The output's term follows those of the operands. */
static bool einsum_as_matmuls(Expander *e)
{
    int count = e->input_count;
    EinsumTerm *terms = ARENA_ARRAY(respelling_fitting(e)->arena, EinsumTerm, count + 1);
    for (int i = 0; i < count; i++) {
        if (!e->inputs[i]->meta.ranked)
            return false;
        terms[i].rank = e->inputs[i]->meta.rank;
    }
    Diag ignored;
    if (einsum_parse(&ignored, e->op->einsum.equation, terms, count, &terms[count]) != STATUS_OK)
        return false;
    Factor result = {e->inputs[0], terms[0]};
    for (int i = 0; i < count; i++) {
        bool needed[EINSUM_LABELS] = {0};
        mark_labels(&terms[i + 1], count - i, needed);
        if (takes_diagonal(&terms[i]) || (i > 0 && !contract(e, &result, &(Factor){e->inputs[i], terms[i]}, needed)))
            return false;
        result = sum_unneeded(e, &result, needed, NULL);
    }
    return give(e, arranged(e, &result, &terms[count]));
}

const Respelling product_respellings[] = {
    {OP_MATMUL, matmul_of_transposes},
    {OP_GEMM, gemm_as_matmul},
    {OP_EINSUM, einsum_as_matmuls},
    {0},
};
