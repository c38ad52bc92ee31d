/* Sound patterns on which ONNX Runtime's optimizer crashes or spoils the model. Any fold or conversion may complete
 * one, even by removing a further reader, so they are respelled wherever they are found. */
#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/permutation.h"
#include "rewrites/shared/reduction.h"
#include "rewrites/shared/view_plan.h"

enum {
    MOST_VISITS = 256 /* of the nodes in front of a product */
};

static bool only_converts(const Node *node)
{
    return node && (node->op.kind == OP_CAST || node->op.kind == OP_CAST_LIKE || node->op.kind == OP_IDENTITY);
}

/* ---- A spelled-out normalization is fused only if it squares with Pow. ---- */

static const Node *reader_of_kind(const Node *node, OpKind kind)
{
    for (const Use *use = node && node_output(node, 0) ? node->outputs[0]->uses : NULL; use; use = use->next)
        if (use->node->op.kind == kind)
            return use->node;
    return NULL;
}

/* The fusion takes in a Cast whatever its operand is, and the operator then refuses that. */
static bool is_centred_after_cast(const Value *centred)
{
    const Node *centring = centred->producer;
    if (!centring || centring->op.kind != OP_SUB)
        return false;
    for (const Value *x = node_input(centring, 0); only_converts(x->producer);) {
        x = node_input(x->producer, 0);
        DType dtype = x->meta.dtype;
        if (dtype != centred->meta.dtype && dtype != DTYPE_F32 && dtype != DTYPE_F16 && dtype != DTYPE_BF16)
            return true;
    }
    return false;
}

/* The fusion tells the scale from the normalized tensor by its rank of 1. */
static Outcome square_without_pow(Rewriter *rw, Node *root)
{
    Value *x = node_input(root, POW_BASE);
    const Node *sum = reader_of_kind(reader_of_kind(root, OP_REDUCE_MEAN), OP_ADD);
    double exponent = 0;
    if (!reader_of_kind(reader_of_kind(sum, OP_SQRT), OP_DIV) ||
        !constant_number(node_input(root, POW_EXPONENT), &exponent) || exponent != 2 ||
        !have_same_shape(rw, x, root->outputs[0]) || (x->meta.rank != 1 && !is_centred_after_cast(x)))
        return OUTCOME_DECLINED;
    return replace(rw, draft(rw, &(Op){.kind = OP_MUL}, OPERANDS(x, x)));
}

/* ---- A Transpose, a Cast and a MatMul of unequal ranks crash the session. ---- */

/* Float16 gets such a Cast on loading. */
static bool is_cast_after_transpose(const Value *operand)
{
    const Value *transposed = operand;
    while (only_converts(transposed->producer))
        transposed = node_input(transposed->producer, 0);
    if (!moves_first_axis_back(transposed->producer))
        return false;
    return transposed->meta.dtype != (operand->meta.dtype == DTYPE_F16 ? DTYPE_F32 : operand->meta.dtype);
}

/* Where the Transpose only reorders the rows, it can as well follow the product. */
static Value *draft_transposed_last(Rewriter *rw, Node *root)
{
    const Node *transpose = sole_producer_of_kind(node_input(root, MATMUL_A), OP_TRANSPOSE);
    Value *weights = node_input(root, MATMUL_B);
    Permutation order;
    if (!node_is_open(root) || !transpose || weights->meta.rank > 2 || !read_permutation(transpose, &order) ||
        order.axes[order.rank - 1] != order.rank - 1)
        return NULL;
    order.rank -= weights->meta.rank == 1;
    return draft_transpose(rw, draft_successor(rw, &root->op, OPERANDS(node_input(transpose, 0), weights), root),
                           &order);
}

static Outcome match_ranks(Rewriter *rw, Node *root)
{
    Value *operands[] = {node_input(root, MATMUL_A), node_input(root, MATMUL_B)};
    int lower = operands[MATMUL_B]->meta.rank < operands[MATMUL_A]->meta.rank;
    Shape shape = shape_of(rw, operands[lower]);
    bool is_vector = shape.rank == 1;
    if (is_vector && lower == MATMUL_B)
        shape.dims[shape.rank++] = dim_constant(1);
    shape = shape_extended(&shape, operands[1 - lower]->meta.rank);
    operands[lower] = draft_constant_view(rw, operands[lower], &shape);
    if (!is_vector || !operands[lower])
        return replace_operand(rw, lower, operands[lower]);
    Value *product = node_is_open(root) ? draft_successor(rw, &root->op, operands, 2, root) : NULL;
    Shape result = shape_of(rw, root->outputs[0]);
    return replace(rw, product ? draft_constant_view(rw, product, &result) : NULL);
}

/* ---- A transposed matrix times a vector is computed as if it were not transposed. ---- */

/* The runtime moves Transposes past these, and merges them on the way. */
static bool lets_transposes_pass(const Node *node)
{
    OpKind kind = node->op.kind;
    return only_converts(node) || is_reduction(node) || kind == OP_SOFTMAX || kind == OP_LOG_SOFTMAX ||
           kind == OP_QUANTIZE || kind == OP_DEQUANTIZE ||
           node_has_trait(node, OP_ELEMENTWISE | OP_BROADCASTING | OP_VIEW | OP_MOVES);
}

/* Also true once |visits_left| are used up. */
static bool may_arrive_transposed(const Value *value, int *visits_left)
{
    const Node *node = value ? value->producer : NULL;
    if (!node || (value->meta.ranked && value->meta.rank < 2))
        return false;
    if (node->op.kind == OP_TRANSPOSE || --*visits_left < 0)
        return true;
    for (int i = 0; lets_transposes_pass(node) && i < node->input_count; i++)
        if (may_arrive_transposed(node_input(node, i), visits_left))
            return true;
    return false;
}

static bool swaps_last_axes(const Node *node)
{
    Permutation order;
    if (!node || node->op.kind != OP_TRANSPOSE || !read_permutation(node, &order) || order.rank < 2)
        return false;
    for (int i = 0; i < order.rank - 2; i++)
        if (order.axes[i] != i)
            return false;
    return order.axes[order.rank - 1] == order.rank - 2;
}

static bool is_transposed_times_vector(const Value *a, const Value *b)
{
    int visits_left = MOST_VISITS;
    if (b->meta.rank != 1 || !dtype_is_float(a->meta.dtype))
        return false;
    bool is_other_order = a->producer && a->producer->op.kind == OP_TRANSPOSE && !swaps_last_axes(a->producer);
    return may_arrive_transposed(is_other_order ? node_input(a->producer, 0) : a, &visits_left);
}

/* The vector times the matrix itself is the same. */
static Value *draft_vector_first(Rewriter *rw, Node *root)
{
    const Node *transpose = node_input(root, MATMUL_A)->producer;
    if (!node_is_open(root) || !swaps_last_axes(transpose) || !node_is_open(transpose))
        return NULL;
    return draft_successor(rw, &root->op, OPERANDS(node_input(root, MATMUL_B), node_input(transpose, 0)), root);
}

static Outcome part_transpose_from_product(Rewriter *rw, Node *root)
{
    const Value *a = node_input(root, MATMUL_A);
    const Value *b = node_input(root, MATMUL_B);
    if (!has_shape(a) || !has_shape(b) || a->meta.rank == b->meta.rank)
        return OUTCOME_DECLINED;
    Value *respelled;
    if (is_transposed_times_vector(a, b))
        respelled = draft_vector_first(rw, root);
    else if (is_cast_after_transpose(a) || is_cast_after_transpose(b))
        respelled = draft_transposed_last(rw, root);
    else
        return OUTCOME_DECLINED;
    return replace(rw, respelled) == OUTCOME_FIRED ? OUTCOME_FIRED : match_ranks(rw, root);
}

/* Float16 is pinned in front of a step, to keep its roundings where they are. Neither a Mul for a Pow nor a view of an
 * operand that is rounded already moves one. Terminates because each use removes a Pow, evens two ranks, puts a vector
 * first, or moves a Transpose towards the outputs. */
static Outcome avoid_runtime_faults(Rewriter *rw, Node *root)
{
    bool is_onnx = root->graph->model->target.opsets.of[DOMAIN_STANDARD] > 0;
    if (!is_onnx || (!node_is_open(root) && root->outputs[0]->meta.dtype != DTYPE_F16))
        return OUTCOME_DECLINED;
    return root->op.kind == OP_POW ? square_without_pow(rw, root) : part_transpose_from_product(rw, root);
}

const Rule rule_avoid_runtime_faults = {
    .name = "avoid-runtime-faults",
    .summary = "Respells a normalization or a transposed product that ONNX Runtime would fail to load or miscompute",
    .stage = STAGE_LATE,
    .sees_pinned_roots = true,
    .root_kinds = {OP_POW, OP_MATMUL},
    .apply = avoid_runtime_faults,
};
