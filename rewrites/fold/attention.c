/* The parts of a transformer that have operators of their own from opset 23. */
#include <float.h>
#include <math.h>

#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/permutation.h"
#include "rewrites/shared/scaling.h"
#include "rewrites/shared/shape_vector.h"
#include "rewrites/shared/slice_ranges.h"
#include "rewrites/shared/view_plan.h"

/* The axes of queries, keys and values. */
enum {
    BATCH,
    HEADS,
    POSITIONS,
    WIDTH,
    HEADS_RANK
};

static bool has_heads(const Value *value)
{
    return has_shape(value) && value->meta.rank == HEADS_RANK && value->meta.dtype == DTYPE_F32;
}

static bool is_last_axis(int64_t axis, const Value *value)
{
    return has_shape(value) && (axis == -1 || axis == value->meta.rank - 1);
}

/* Whether |part| is the first or the second half of each row of |x|, whose rows have 2 * |half| elements. */
static bool is_half_of(Rewriter *rw, const Value *part, const Value *x, int64_t half, int which)
{
    const Node *node = part->producer;
    if (!node || !node_is_open(node) || node_input(node, 0) != x || !has_heads(part) ||
        !dims_are_equal(rw, part->meta.dims[WIDTH], dim_constant(half)))
        return false;
    if (node->op.kind == OP_SPLIT)
        return node->output_count == 2 && node->outputs[which] == part && is_last_axis(node->op.split.axis, x);
    Ranges ranges;
    return read_ranges(rw, node, &ranges) && only_sliced_axis(&ranges) == WIDTH && ranges.axes[WIDTH].step == 1 &&
           ranges.axes[WIDTH].start == which * half;
}

/* x, if |value| is Concat(-second half of x, first half of x). */
static Value *rotated_input(Rewriter *rw, const Value *value)
{
    const Node *concat = sole_producer_of_kind(value, OP_CONCAT);
    if (!concat || concat->input_count != 2 || !has_heads(value) || !is_last_axis(concat->op.along.axis, value))
        return NULL;
    const Node *negation = sole_producer_of_kind(node_input(concat, 0), OP_NEG);
    const Value *first = node_input(concat, 1);
    Value *x = first->producer ? node_input(first->producer, 0) : NULL;
    if (!negation || !has_heads(x))
        return NULL;
    Dim width = shape_of(rw, x).dims[WIDTH];
    int64_t half = width.offset / 2;
    bool is_rotation = half > 0 && dim_is(width, 2 * half) && is_half_of(rw, first, x, half, 0) &&
                       is_half_of(rw, node_input(negation, 0), x, half, 1);
    return is_rotation ? x : NULL;
}

/* f, if operand |index| of |product| is a view of the Cos or Sin of Concat(f, f), with a row for each position of |x|
 * and the same for all its heads. |table| gets the shape [batch or 1, positions, width / 2]. */
static Value *angles_in(Rewriter *rw, const Node *product, int index, OpKind wave, const Value *x, Shape *table)
{
    const Node *node = producer_behind_view(node_input(product, index));
    const Node *concat = node && node->op.kind == wave ? producer_of_kind(node_input(node, 0), OP_CONCAT) : NULL;
    Shape own;
    if (!concat || concat->input_count != 2 || node_input(concat, 0) != node_input(concat, 1) ||
        !is_last_axis(concat->op.along.axis, concat->outputs[0]) || !have_same_shape(rw, product->outputs[0], x) ||
        !aligned_operand_shape(rw, product, index, &own))
        return NULL;
    Shape shape = shape_of(rw, x);
    const Meta *joined = &concat->outputs[0]->meta;
    if (!dim_is_one(rw, own.dims[HEADS]) || !dims_are_equal(rw, own.dims[POSITIONS], shape.dims[POSITIONS]) ||
        !dims_are_equal(rw, own.dims[WIDTH], shape.dims[WIDTH]) || joined->rank == 0 ||
        !dims_are_equal(rw, joined->dims[joined->rank - 1], shape.dims[WIDTH]))
        return NULL;
    *table =
        (Shape){.rank = 3, .dims = {own.dims[BATCH], own.dims[POSITIONS], dim_constant(shape.dims[WIDTH].offset / 2)}};
    return node_input(concat, 0);
}

/* ONNX Runtime does not broadcast the tables along the batch. */
static Value *draft_table(Rewriter *rw, OpKind wave, Value *angles, const Shape *table, Dim batch)
{
    Value *waves = draft(rw, &(Op){.kind = wave}, OPERANDS(draft_view(rw, angles, table)));
    if (dims_are_equal(rw, table->dims[0], batch))
        return waves;
    Shape repeats = {.rank = 3, .dims = {batch, dim_constant(1), dim_constant(1)}};
    return draft(rw, &(Op){.kind = OP_EXPAND}, OPERANDS(waves, draft_shape_vector(rw, DTYPE_I64, &repeats, REUSE_ANY)));
}

/* x * cos + rotated(x) * sin, where operand |index| of |sines| may be the rotated one. */
static Value *draft_rotary(Rewriter *rw, const Node *cosines, const Node *sines, int index)
{
    Value *x = rotated_input(rw, node_input(sines, index));
    int own = node_input(cosines, 1) == x;
    Op op = {.kind = OP_ROTARY_EMBEDDING};
    if (!x || node_input(cosines, own) != x || !can_spell(rw, &op, OPERANDS(x, x, x)))
        return NULL;
    Shape cosine_table;
    Shape sine_table;
    Value *cosine_angles = angles_in(rw, cosines, 1 - own, OP_COS, x, &cosine_table);
    Value *sine_angles = angles_in(rw, sines, 1 - index, OP_SIN, x, &sine_table);
    if (!cosine_angles || !sine_angles)
        return NULL;
    Dim batch = shape_of(rw, x).dims[BATCH];
    Value *cosine = draft_table(rw, OP_COS, cosine_angles, &cosine_table, batch);
    Value *sine = draft_table(rw, OP_SIN, sine_angles, &sine_table, batch);
    return draft(rw, &op, OPERANDS(x, cosine, sine));
}

/* The first use pays for tables that all the layers share, so it need not be cheaper. Terminates because each use
 * removes a Neg. */
static Outcome fuse_rotary(Rewriter *rw, Node *root)
{
    const Node *terms[] = {sole_producer_of_kind(node_input(root, 0), OP_MUL),
                           sole_producer_of_kind(node_input(root, 1), OP_MUL)};
    for (int order = 0; terms[0] && terms[1] && order < 2; order++) {
        for (int index = 0; index < 2; index++) {
            Value *y = draft_rotary(rw, terms[order], terms[1 - order], index);
            if (y)
                return replace(rw, y);
        }
    }
    return OUTCOME_DECLINED;
}

const Rule rule_fuse_rotary = {
    .name = "fuse-rotary",
    .summary = "Turns a spelled-out rotary embedding into RotaryEmbedding, where the opset has it",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_kinds = {OP_ADD},
    .apply = fuse_rotary,
};

/* What |value| is a multiple of, or else |value| itself. The factor goes into |scale|. */
static Value *unscaled(Rewriter *rw, Value *value, double *scale)
{
    Scaling scaling;
    if (!read_uniform_scaling(sole_producer(value), &scaling) || !have_same_shape(rw, scaling.x, value))
        return value;
    *scale *= scaling_factor(&scaling, 0);
    return scaling.x;
}

static bool is_above_lowest(const Value *value)
{
    const Tensor *tensor = value->constant;
    for (int64_t i = 0; tensor && i < tensor_count(tensor); i++)
        if (!(fabs(tensor_get_float(tensor, i)) < FLT_MAX))
            return false;
    return tensor != NULL;
}

/* For a row that holds only -inf or the lowest float, Attention gives zeros where a Softmax gives NaN or a mean. ONNX
 * Runtime also needs the last two dims in full. */
static bool suits_as_mask(Rewriter *rw, const Value *mask, const Value *scores)
{
    int rank = has_shape(mask) ? mask->meta.rank : 0;
    if (rank < 2 || !dims_are_equal(rw, mask->meta.dims[rank - 1], scores->meta.dims[WIDTH]) ||
        !dims_are_equal(rw, mask->meta.dims[rank - 2], scores->meta.dims[POSITIONS]))
        return false;
    const Node *choice = producer_of_kind(mask, OP_WHERE);
    return choice ? is_above_lowest(node_input(choice, 1)) && is_above_lowest(node_input(choice, 2))
                  : is_above_lowest(mask);
}

static bool is_plain_product(const Node *node)
{
    return node && !node->op.matmul.transpose_a && !node->op.matmul.transpose_b &&
           has_heads(node_input(node, MATMUL_A)) && has_heads(node_input(node, MATMUL_B));
}

/* ONNX Runtime's Attention refuses what is empty, and does not broadcast. */
static bool suits_as_operand(Rewriter *rw, const Value *operand, const Value *result)
{
    for (int axis = 0; axis < HEADS_RANK; axis++)
        if (!dim_is_at_least(rw, operand->meta.dims[axis], 1) ||
            (axis < POSITIONS && !dims_are_equal(rw, operand->meta.dims[axis], result->meta.dims[axis])))
            return false;
    return true;
}

static Outcome attend(Rewriter *rw, const Node *root, Value *scores, Value *mask)
{
    double scale = 1;
    const Node *product = sole_producer_of_kind(unscaled(rw, scores, &scale), OP_MATMUL);
    if (!is_plain_product(product))
        return OUTCOME_DECLINED;
    Value *query = unscaled(rw, node_input(product, MATMUL_A), &scale);
    Value *key = unscaled(rw, node_input(product, MATMUL_B), &scale);
    Value *value = node_input(root, MATMUL_B);
    Op op = {.kind = OP_ATTENTION, .attention = {.scale = (float)scale, .has_scale = true}};
    if (scale <= 0 || !can_spell(rw, &op, OPERANDS(query, key, value)) || !producer_of_kind(key, OP_TRANSPOSE))
        return OUTCOME_DECLINED;
    const Value *y = root->outputs[0];
    if (!suits_as_operand(rw, query, y) || !suits_as_operand(rw, key, y) || !suits_as_operand(rw, value, y))
        return decline(rw, "an operand is broadcast or may be empty");
    if (mask && (!have_same_shape(rw, scores, node_input(root, MATMUL_A)) || !suits_as_mask(rw, mask, scores)))
        return decline(rw, "the mask is broadcast, or may hide a whole row");
    key = draft_transpose(rw, key, &(Permutation){HEADS_RANK, {BATCH, HEADS, WIDTH, POSITIONS}});
    return replace_if_cheaper(rw, draft(rw, &op, (Value *[]){query, key, value, mask}, mask ? 4 : 3));
}

static Outcome fuse_attention(Rewriter *rw, Node *root)
{
    const Node *softmax = sole_producer_of_kind(node_input(root, MATMUL_A), OP_SOFTMAX);
    if (!softmax || !is_plain_product(root) || !has_heads(root->outputs[0]) ||
        !is_last_axis(softmax->op.softmax.axis, softmax->outputs[0]))
        return OUTCOME_DECLINED;
    const Node *sum = sole_producer_of_kind(node_input(softmax, 0), OP_ADD);
    if (!sum)
        return attend(rw, root, node_input(softmax, 0), NULL);
    for (int i = 0; i < 2; i++)
        if (attend(rw, root, node_input(sum, i), node_input(sum, 1 - i)) == OUTCOME_FIRED)
            return OUTCOME_FIRED;
    return OUTCOME_DECLINED;
}

const Rule rule_fuse_attention = {
    .name = "fuse-attention",
    .summary = "Turns spelled-out attention into Attention, where the opset has it and nothing can be empty",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_kinds = {OP_MATMUL},
    .apply = fuse_attention,
};
