/* Operators that rearrange, repeat or pad one tensor. */
#include "infer/rules.h"

Status infer_transpose(Infer *in, const Op *op, Meta *out)
{
    IntList perm = op->transpose.perm;
    if (!perm.count && !in->inputs[0]->ranked)
        return STATUS_OK;
    int rank = perm.count ? perm.count : in->inputs[0]->rank;
    const Dim *x;
    int sources[MAX_RANK];
    TRY(infer_ranked(in, 0, rank, &x));
    TRY(infer_axis_list(in, perm, rank, rank, sources));
    Shape shape = {0};
    for (int axis = 0; axis < rank; axis++)
        shape_push(&shape, x[perm.count ? sources[axis] : rank - 1 - axis]);
    return infer_set_shape(in, out, &shape);
}

/* The dim of |x| that lines up with |axis| of a shape of at least its rank. */
static Dim aligned_dim(const Meta *x, int axis, int rank)
{
    return axis < rank - x->rank ? DIM_ONE : x->dims[axis - (rank - x->rank)];
}

Status infer_expand(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[EXPAND_X];
    DimList sizes;
    if (!x->ranked || !infer_elements(in, EXPAND_SHAPE, &sizes))
        return STATUS_OK;
    int rank = sizes.count > x->rank ? sizes.count : x->rank;
    Shape shape = {0};
    for (int axis = 0; axis < rank; axis++) {
        Dim dim = aligned_dim(x, axis, rank);
        Dim size = axis < rank - sizes.count ? DIM_ONE : sizes.items[axis - (rank - sizes.count)];
        Truth keeps = op->expand.minus_one_keeps ? dim_equal(in->dims, size, dim_constant(-1)) : TRUTH_NO;
        if (keeps == TRUTH_NO) {
            TRY(infer_require(in, REQUIRE_LESS_EQUAL, DIM_ZERO, size, "zero and a size to expand to"));
            TRY(infer_broadcast(in, dim, size, &dim));
        }
        shape_push(&shape, keeps == TRUTH_UNKNOWN ? DIM_UNKNOWN : dim);
    }
    return infer_set_shape(in, out, &shape);
}

Status infer_tile(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    const Meta *x = in->inputs[TILE_X];
    DimList repeats;
    if (!x->ranked || !infer_elements(in, TILE_REPEATS, &repeats))
        return STATUS_OK;
    int rank = repeats.count > x->rank ? repeats.count : x->rank;
    Shape shape = {0};
    for (int axis = 0; axis < rank; axis++) {
        Dim times = axis < rank - repeats.count ? DIM_ONE : repeats.items[axis - (rank - repeats.count)];
        TRY(infer_expect(in, REQUIRE_LESS_EQUAL, DIM_ZERO, times, "zero and the repeats"));
        shape_push(&shape, dim_mul(in->dims, aligned_dim(x, axis, rank), times));
    }
    return infer_set_shape(in, out, &shape);
}

/* Every mode but the constant one copies from what is left of the axis after cropping. */
static Status check_pad_source(Infer *in, PadMode mode, Dim dim, Dim before, Dim after)
{
    DimStore *dims = in->dims;
    Dim added = dim_max(dims, before, after);
    if (!in->analysis && (added.offset > BEYOND_ANY_SIZE || dim_min(dims, before, after).offset < -BEYOND_ANY_SIZE))
        return REJECT(in, "the pads are too large");
    if (mode == PAD_CONSTANT || dim_less_equal(dims, added, DIM_ZERO) == TRUTH_YES)
        return STATUS_OK;
    Dim left = dim_add(dims, dim, dim_add(dims, dim_min(dims, before, DIM_ZERO), dim_min(dims, after, DIM_ZERO)));
    Dim needed = mode == PAD_REFLECT ? dim_add(dims, added, DIM_ONE) : dim_min(dims, added, DIM_ONE);
    return infer_expect(in, REQUIRE_LESS_EQUAL, needed, left, "the length that the padding copies from and the dim");
}

Status infer_pad(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[PAD_X];
    const Meta *value = infer_input(in, PAD_VALUE);
    if (value && value->dtype != x->dtype && !(dtype_is_computable(value->dtype) && dtype_is_computable(x->dtype)) &&
        !in->analysis)
        return REJECT(in, "the padding is %s, not %s", dtype_name(value->dtype), dtype_name(x->dtype));
    TRY(infer_expect_count(in, PAD_VALUE, DIM_ONE));
    DimList pads;
    IntList listed;
    bool counted = infer_elements(in, PAD_PADS, &pads);
    if (!x->ranked && (!counted || infer_input(in, PAD_AXES)))
        return STATUS_OK;
    int rank = x->ranked ? x->rank : pads.count / 2;
    Shape shape = shape_unknown(rank);
    if (!counted || !infer_constants(in, PAD_AXES, &listed))
        return infer_set_shape(in, out, &shape);
    int count = infer_input(in, PAD_AXES) ? listed.count : rank;
    if (pads.count != 2 * count)
        return REJECT(in, "there are %d pads for %d axes", pads.count, count);

    const Dim *dims;
    int axes[MAX_RANK];
    TRY(infer_ranked(in, PAD_X, rank, &dims));
    TRY(infer_axis_list(in, listed, count, rank, axes));
    shape.rank = 0;
    shape_append(&shape, dims, rank);
    for (int i = 0; i < count; i++)
        shape.dims[axes[i]] = dim_add(in->dims, dims[axes[i]], dim_add(in->dims, pads.items[i], pads.items[count + i]));
    bool empty = dim_is(dim_product(in->dims, shape.dims, rank), 0);
    for (int i = 0; i < count && !empty; i++)
        TRY(check_pad_source(in, op->pad.mode, dims[axes[i]], pads.items[i], pads.items[count + i]));
    return infer_set_shape(in, out, &shape);
}

static Status divide_exactly(Infer *in, Dim dim, Dim divisor, Dim *quotient)
{
    TRY(infer_require(in, REQUIRE_DIVISIBLE, dim, divisor, "a dim and the block"));
    *quotient = dim_floor_div(in->dims, dim, divisor);
    return STATUS_OK;
}

static Status read_blocks(Infer *in, const Op *op, const Dim **x, Dim *side, Dim *area)
{
    if (op->blocks.blocksize < 1 || op->blocks.blocksize > INT32_MAX)
        return REFUSE(in, "the block size is out of range");
    *side = dim_constant(op->blocks.blocksize);
    *area = dim_constant(op->blocks.blocksize * op->blocks.blocksize);
    return infer_ranked(in, 0, 4, x);
}

Status infer_depth_to_space(Infer *in, const Op *op, Meta *out)
{
    const Dim *x;
    Dim side, area, channels;
    TRY(read_blocks(in, op, &x, &side, &area));
    TRY(divide_exactly(in, x[1], area, &channels));
    Dim height = dim_mul(in->dims, x[2], side);
    Dim width = dim_mul(in->dims, x[3], side);
    return infer_set_shape(in, out, SHAPE(x[0], channels, height, width));
}

Status infer_space_to_depth(Infer *in, const Op *op, Meta *out)
{
    const Dim *x;
    Dim side, area, height, width;
    TRY(read_blocks(in, op, &x, &side, &area));
    TRY(divide_exactly(in, x[2], side, &height));
    TRY(divide_exactly(in, x[3], side, &width));
    Dim channels = dim_mul(in->dims, x[1], area);
    return infer_set_shape(in, out, SHAPE(x[0], channels, height, width));
}

Status infer_trilu(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    if (in->inputs[TRILU_X]->ranked && in->inputs[TRILU_X]->rank < 2)
        return REJECT(in, "the input is not a matrix");
    TRY(infer_expect_count(in, TRILU_K, DIM_ONE));
    return infer_copy_shape(out, in->inputs[TRILU_X]);
}

Status infer_reverse_sequence(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[REVERSE_SEQUENCE_X];
    int64_t batch = op->reverse_sequence.batch_axis;
    if ((batch != 0 && batch != 1) || op->reverse_sequence.time_axis != 1 - batch || (x->ranked && x->rank < 2))
        return REFUSE(in, "the batch and the time must be the first two axes");
    if (x->ranked)
        TRY(infer_expect_shape(in, REVERSE_SEQUENCE_LENGTHS, SHAPE(x->dims[batch])));
    return infer_copy_shape(out, x);
}
