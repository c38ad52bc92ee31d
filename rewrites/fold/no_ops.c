/* Nodes and operands that change nothing. Each use removes one of them. */
#include <math.h>

#include "op/operands.h"
#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/slice_ranges.h"
#include "rewrites/shared/view_plan.h"

/* Replaces the root by one of its operands, whose elements it gives, if broadcasting at most adds dims of 1 to it. */
static Outcome replace_with_operand(Rewriter *rw, const Node *root, int index)
{
    Value *x = node_input(root, index);
    const Value *y = root->outputs[0];
    if (x->meta.dtype != y->meta.dtype)
        return OUTCOME_DECLINED;
    bool others_are_scalars = true;
    for (int i = 0; i < root->input_count; i++)
        others_are_scalars &=
            node_input(root, i) == x || (has_shape(node_input(root, i)) && node_input(root, i)->meta.rank == 0);
    if (others_are_scalars)
        return replace(rw, x);

    Shape from;
    if (!aligned_operand_shape(rw, root, index, &from))
        return OUTCOME_DECLINED;
    Shape to = shape_of(rw, y);
    return shapes_are_equal(rw, &from, &to) ? replace(rw, draft_constant_view(rw, x, &to)) : OUTCOME_DECLINED;
}

static bool slices_nothing(Rewriter *rw, const Node *slice)
{
    Ranges ranges;
    if (!read_ranges(rw, slice, &ranges))
        return false;
    for (int axis = 0; axis < ranges.rank; axis++)
        if (ranges.axes[axis].is_sliced)
            return false;
    return true;
}

/* Whether the node gives back its first operand. */
static bool changes_nothing(Rewriter *rw, const Node *node)
{
    const Value *x = node_input(node, 0);
    switch (node->op.kind) {
    case OP_CAST:
        return x->meta.dtype == node->op.cast.to && x->meta.dtype != DTYPE_UNKNOWN;
    case OP_PAD:
        return is_filled_with(node_input(node, PAD_PADS), 0);
    case OP_SLICE:
        return slices_nothing(rw, node);
    case OP_SPLIT:
        return node->output_count == 1;
    case OP_REDUCE_SUM: /* the others still square, or take a logarithm, in some runtimes */
    case OP_REDUCE_MEAN:
    case OP_REDUCE_MAX:
    case OP_REDUCE_MIN:
    case OP_REDUCE_PROD:
        return node->op.reduce.noop_with_empty_axes && !operand_is_given(node_input(node, REDUCE_AXES));
    default:
        if (node_has_trait(node, OP_BROADCASTING))
            return node->input_count == 1 && op_operand_arity(node->op.kind).most == VARIADIC;
        return node_has_trait(node, OP_IDEMPOTENT) && producer_of_kind(x, node->op.kind);
    }
}

/* What no trips at all stack up, by the type that the body declares for one. */
static Value *draft_empty_stack(Rewriter *rw, const Value *item)
{
    const Declared *declared = item ? item->declared : NULL;
    if (!declared || !dtype_is_computable(declared->dtype) || declared->rank >= MAX_RANK)
        return NULL;
    Tensor empty = {.dtype = declared->dtype, .rank = declared->rank + 1};
    for (int i = 0; i < declared->rank; i++)
        empty.dims[i + 1] = declared->dims[i].size < 0 ? 0 : declared->dims[i].size;
    size_t bytes;
    return tensor_checked_size(empty.dtype, empty.dims, empty.rank, &bytes) ? draft_copied_constant(rw, &empty) : NULL;
}

/* A Loop whose body cannot run makes no trip. It must not stay: once what the body reads is folded, a runtime may see
 * the error on loading the model. */
static Outcome drop_idle_loop(Rewriter *rw, const Node *loop)
{
    const Graph *body = loop->bodies[0];
    if (!body->never_runs)
        return OUTCOME_DECLINED;
    int carried = (int)body->inputs.count - LOOP_CARRIED;
    Value **results = ARENA_ARRAY(rewriter_scratch(rw), Value *, loop->output_count);
    for (int i = 0; carried >= 0 && i < loop->output_count; i++)
        results[i] =
            i < carried ? node_input(loop, LOOP_CARRIED + i) : draft_empty_stack(rw, node_input(body->result, i + 1));
    return replace_values(rw, loop->outputs, results, loop->output_count, DEMAND_NOTHING);
}

static Outcome drop_no_op(Rewriter *rw, Node *root)
{
    if (root->op.kind == OP_LOOP)
        return drop_idle_loop(rw, root);
    if (!only_first_output_is_read(root) || !node_input(root, 0))
        return OUTCOME_DECLINED;
    if (root->op.kind != OP_WHERE)
        return changes_nothing(rw, root) ? replace(rw, node_input(root, 0)) : OUTCOME_DECLINED;
    const Value *condition = node_input(root, WHERE_CONDITION);
    if (node_input(root, WHERE_TRUE) == node_input(root, WHERE_FALSE) || is_filled_with(condition, 1))
        return replace_with_operand(rw, root, WHERE_TRUE);
    return is_filled_with(condition, 0) ? replace_with_operand(rw, root, WHERE_FALSE) : OUTCOME_DECLINED;
}

const Rule rule_drop_no_op = {
    .name = "drop-no-op",
    .summary = "Removes a Cast, Pad, Slice, Split, Where or Loop that changes nothing, and a repeated Relu or rounding",
    .root_traits = OP_MOVES | OP_ELEMENTWISE | OP_BROADCASTING | OP_REDUCES,
    .root_kinds = {OP_LOOP},
    .apply = drop_no_op,
};

typedef struct Neutral {
    OpKind kind;
    double element;
} Neutral;

static const Neutral neutrals[] = {
    {OP_ADD, 0}, {OP_SUB, 0}, {OP_MUL, 1}, {OP_DIV, 1}, {OP_POW, 1}, {OP_AND, 1}, {OP_OR, 0}, {OP_XOR, 0},
};

/* Adding +0 or subtracting -0 turns a -0 into +0, so dropping those is not exact to the bit. */
static bool can_flip_zero(const Node *node, const Tensor *fill)
{
    bool adds_or_subtracts = node->op.kind == OP_ADD || node->op.kind == OP_SUB;
    return adds_or_subtracts && dtype_is_float(fill->dtype) &&
           (signbit(tensor_get_float(fill, 0)) != 0) == (node->op.kind == OP_SUB);
}

static Outcome drop_neutral_operand(Rewriter *rw, Node *root, bool flipping_zero)
{
    const Neutral *neutral = NULL;
    for (size_t i = 0; i < COUNT_OF(neutrals); i++)
        if (neutrals[i].kind == root->op.kind)
            neutral = &neutrals[i];
    int first_candidate = node_has_trait(root, OP_COMMUTATIVE) ? 0 : 1;
    for (int i = 1; neutral && root->input_count == 2 && i >= first_candidate; i--) {
        const Value *operand = node_input(root, i);
        if (is_filled_with(operand, neutral->element) && can_flip_zero(root, uniform_fill(operand)) == flipping_zero &&
            replace_with_operand(rw, root, 1 - i) == OUTCOME_FIRED)
            return OUTCOME_FIRED;
    }
    return OUTCOME_DECLINED;
}

static Outcome drop_neutral(Rewriter *rw, Node *root)
{
    return drop_neutral_operand(rw, root, false);
}

const Rule rule_drop_neutral = {
    .name = "drop-neutral",
    .summary = "Removes a product with 1, an And with true, an integer sum with 0, and the like",
    .root_traits = OP_BROADCASTING,
    .apply = drop_neutral,
};

static Outcome drop_zero_addend(Rewriter *rw, Node *root)
{
    if (root->op.kind != OP_SCALE)
        return drop_neutral_operand(rw, root, true);
    bool is_identity = root->op.scale.factor == 1 && root->op.scale.bias == 0 && !node_input(root, 1);
    return is_identity ? replace(rw, node_input(root, 0)) : OUTCOME_DECLINED;
}

const Rule rule_drop_zero_addend = {
    .name = "drop-zero-addend",
    .summary = "Removes a float sum with 0, which only turns -0 into 0",
    .changes_rounding = true,
    .changes_only_zeros = true,
    .root_kinds = {OP_ADD, OP_SUB, OP_SCALE},
    .apply = drop_zero_addend,
};

/* Whether every value of |from| is one of |to|. */
static bool is_lossless(DType from, DType to)
{
    if (!dtype_is_computable(from) || !dtype_is_computable(to) || from == DTYPE_U64)
        return false;
    if (dtype_is_float(from))
        return dtype_is_float(to) && dtype_bits(to) > dtype_bits(from);
    if (dtype_is_float(to))
        return from == DTYPE_BOOL || dtype_bits(from) <= dtype_significand_bits(to);
    return dtype_lowest(to) <= dtype_lowest(from) && dtype_highest(to) >= dtype_highest(from);
}

/* A float that is out of an integer type's range has no defined conversion, where an integer wraps. */
static bool converts_alike(DType from, DType middle, DType to)
{
    return dtype_is_float(from) || !dtype_is_float(middle) || !dtype_is_integer(to) || is_lossless(from, to) ||
           from == to;
}

static Outcome merge_casts(Rewriter *rw, Node *root)
{
    if (root->op.kind == OP_CAST_LIKE) {
        Op cast = {.kind = OP_CAST, .cast = {node_input(root, CAST_LIKE_TARGET)->meta.dtype}};
        return dtype_is_computable(cast.cast.to) ? replace_with_node(rw, root, &cast, OPERANDS(node_input(root, 0)))
                                                 : OUTCOME_DECLINED;
    }
    const Node *inner = producer_of_kind(node_input(root, 0), OP_CAST);
    if (!inner || !dtype_is_computable(root->op.cast.to))
        return OUTCOME_DECLINED;
    Value *x = node_input(inner, 0);
    if (!is_lossless(x->meta.dtype, inner->op.cast.to) ||
        !converts_alike(x->meta.dtype, inner->op.cast.to, root->op.cast.to))
        return decline(rw, "the first Cast may lose something");
    return x->meta.dtype == root->op.cast.to ? replace(rw, x) : replace_with_node(rw, root, &root->op, OPERANDS(x));
}

const Rule rule_merge_casts = {
    .name = "merge-casts",
    .summary = "Skips a Cast that loses nothing before another, and turns CastLike into Cast",
    .root_kinds = {OP_CAST, OP_CAST_LIKE},
    .apply = merge_casts,
};

static Outcome drop_negation(Rewriter *rw, Node *root)
{
    if (root->op.kind != OP_WHERE) {
        const Node *inner = producer_of_kind(node_input(root, 0), root->op.kind);
        return inner ? replace(rw, node_input(inner, 0)) : OUTCOME_DECLINED;
    }
    const Node *negation = producer_of_kind(node_input(root, WHERE_CONDITION), OP_NOT);
    if (!negation)
        return OUTCOME_DECLINED;
    return replace_with_node(
        rw, root, &root->op,
        OPERANDS(node_input(negation, 0), node_input(root, WHERE_FALSE), node_input(root, WHERE_TRUE)));
}

const Rule rule_drop_negation = {
    .name = "drop-negation",
    .summary = "Cancels two negations, and swaps the branches of a Where instead of negating its condition",
    .root_kinds = {OP_NOT, OP_NEG, OP_WHERE},
    .apply = drop_negation,
};

static Outcome drop_zero_state(Rewriter *rw, Node *root)
{
    enum {
        FIRST_STATE = 5,
        LAST_STATE = 6
    };
    Value **operands = copy_operands(rw, root, 0);
    bool dropped = false;
    for (int i = FIRST_STATE; i <= LAST_STATE && i < root->input_count; i++) {
        if (is_filled_with(operands[i], 0) && !signbit(tensor_get_float(uniform_fill(operands[i]), 0))) {
            operands[i] = NULL;
            dropped = true;
        }
    }
    int count = root->input_count;
    while (count > 0 && !operands[count - 1])
        count--;
    return dropped ? replace_with_node(rw, root, &root->op, operands, count) : OUTCOME_DECLINED;
}

const Rule rule_drop_zero_state = {
    .name = "drop-zero-state",
    .summary = "Leaves out a recurrent operator's initial state when it is all zeros",
    .root_kinds = {OP_LSTM, OP_GRU, OP_RNN},
    .apply = drop_zero_state,
};
