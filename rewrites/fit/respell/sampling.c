/* Resize and GridSample. */
#include "op/resample.h"
#include "rewrites/fit/respell/respell.h"

enum {
    LONGEST_COMPARED_AXIS = 1 << 16
};

static bool aligns_corners(const Expander *e)
{
    return e->op->resize.coordinates == RESIZE_ALIGN_CORNERS;
}

/* Whether an axis of |length| that is resized to |count| has the same sources without |steps_by_ratio|. */
static bool scale_picks_same_sources(const Expander *e, Dim length, Dim count)
{
    DimStore *dims = respelling_dims(e);
    length = dim_simplify(dims, length);
    count = dim_simplify(dims, count);
    if (dim_equal(dims, length, count) == TRUTH_YES || dim_is(length, 1) || dim_is(count, 1))
        return true;
    if (dim_is_constant(length) && dim_is_constant(count))
        return length.offset > 0 && count.offset <= LONGEST_COMPARED_AXIS &&
               !ratio_picks_other_sources(&e->op->resize, length.offset, count.offset);
    Dim factor;
    if (aligns_corners(e))
        return false;
    if (dim_exact_div(dims, count, length, &factor) && dim_is_constant(factor) && factor.offset > 0)
        return inverse_steps_exactly((double)factor.offset);
    bool shrinks_evenly = dim_exact_div(dims, length, count, &factor) && dim_is_constant(factor) && factor.offset > 0;
    return shrinks_evenly && (factor.offset & (factor.offset - 1)) == 0;
}

/* The sources along an axis of |length| that is resized to |count|, which are integer scalars. */
static Value *sources_by_ratio(Expander *e, Value *length, Value *count)
{
    Value *one = literal_number(e, DTYPE_F32, 1);
    Value *indices = APPLY(e, PLAIN(OP_RANGE), scalar_like(e, 0, count), count, scalar_like(e, 1, count));
    indices = cast_to(e, indices, DTYPE_F32);
    length = cast_to(e, length, DTYPE_F32);
    count = cast_to(e, count, DTYPE_F32);
    if (!aligns_corners(e))
        return cast_to(e, PAIR(e, OP_MUL, indices, PAIR(e, OP_DIV, length, count)), DTYPE_I64);
    Value *ratio = PAIR(e, OP_DIV, PAIR(e, OP_SUB, length, one), PAIR(e, OP_MAX, PAIR(e, OP_SUB, count, one), one));
    Value *positions = cast_to(e, PAIR(e, OP_MUL, indices, ratio), DTYPE_F64); /* in which adding a half is exact */
    return cast_to(e, PAIR(e, OP_ADD, positions, literal_number(e, DTYPE_F64, 0.5)), DTYPE_I64);
}

static Value *entry_of(Expander *e, Value *sizes, int index)
{
    return APPLY(e, op_along(OP_GATHER, 0), cast_to(e, sizes, DTYPE_I64), literal_number(e, DTYPE_I64, index));
}

/* The last axis comes first: it is the slowest to gather along, and most images are still smaller then. */
static bool resize_without_ratio(Expander *e)
{
    Op op = *e->op;
    IntList axes = op.resize.axes;
    Value *x = e->inputs[RESIZE_X];
    Value *sizes = input_at(e, RESIZE_SIZES);
    if (!op.resize.steps_by_ratio || !axes.count || !operand_is_given(sizes))
        return false;
    bool is_same = sizes->meta.contents && meta_constant_count(&sizes->meta) == axes.count;
    for (int i = 0; is_same && i < axes.count; i++) {
        int axis = resolved_axis(x, axes.items[i]);
        is_same = axis >= 0 && scale_picks_same_sources(e, x->meta.dims[axis], sizes->meta.contents[i]);
    }
    op.resize.steps_by_ratio = false;
    if (is_same)
        return apply_again(e, op);
    Value *shape = apply_shape(e, x);
    for (int i = axes.count - 1; i >= 0; i--) {
        Value *sources = sources_by_ratio(e, entry_of(e, shape, (int)axes.items[i]), entry_of(e, sizes, i));
        x = APPLY(e, op_along(OP_GATHER, axes.items[i]), x, sources);
    }
    return give(e, x);
}

/* The operand's entries for its axes, in their places among the entries of |others|, which has one for each axis. */
static Value *for_all_axes(Expander *e, Value *entries, Value *others)
{
    const Value *x = e->inputs[RESIZE_X];
    IntList axes = e->op->resize.axes;
    int64_t picks[MAX_RANK];
    for (int axis = 0; axis < x->meta.rank; axis++)
        picks[axis] = axis;
    for (int i = 0; i < axes.count; i++)
        picks[resolved_axis(x, axes.items[i])] = x->meta.rank + i;
    return pick_elements(e, JOIN(e, 0, others, entries), picks, x->meta.rank);
}

static Value *filled_for_all_axes(Expander *e, Value *entries, double number)
{
    Value *rank = INT_VECTOR(e, e->inputs[RESIZE_X]->meta.rank);
    return for_all_axes(e, entries, PAIR(e, OP_EXPAND, scalar_like(e, number, entries), rank));
}

static bool resize_of_all_axes(Expander *e)
{
    Op op = *e->op;
    Value *x = e->inputs[RESIZE_X], *roi = input_at(e, RESIZE_ROI);
    int count = op.resize.axes.count;
    for (int i = 0; i < count; i++)
        if (resolved_axis(x, op.resize.axes.items[i]) < 0)
            return false;
    if (!count || op.resize.steps_by_ratio || op.resize.aspect != ASPECT_STRETCH)
        return false;
    if (operand_is_given(roi))
        e->inputs[RESIZE_ROI] = JOIN(e, 0, filled_for_all_axes(e, slice_between(e, roi, 0, 0, count), 0),
                                     filled_for_all_axes(e, slice_between(e, roi, 0, count, INT64_MAX), 1));
    if (operand_is_given(input_at(e, RESIZE_SIZES)))
        e->inputs[RESIZE_SIZES] = for_all_axes(e, e->inputs[RESIZE_SIZES], apply_shape(e, x));
    else if (operand_is_given(input_at(e, RESIZE_SCALES)))
        e->inputs[RESIZE_SCALES] = filled_for_all_axes(e, e->inputs[RESIZE_SCALES], 1);
    op.resize.axes = (IntList){0};
    return apply_again(e, op);
}

/* The policy is only for sizes, and with those the symmetric mode has nothing to centre. */
static bool resize_without_needless_parameters(Expander *e)
{
    Op op = *e->op;
    if (!operand_is_given(input_at(e, RESIZE_SIZES)))
        op.resize.aspect = ASPECT_STRETCH;
    else if (op.resize.coordinates == RESIZE_HALF_PIXEL_SYMMETRIC && op.resize.aspect == ASPECT_STRETCH)
        op.resize.coordinates = RESIZE_HALF_PIXEL;
    return !op_equal(&op, e->op) && apply_again(e, op);
}

static bool target_takes_operands(const Expander *e)
{
    Op plain = {OP_RESIZE};
    Value x = {.meta = {TYPE_TENSOR, DTYPE_F32}};
    Value *operands[] = {&x, input_at(e, RESIZE_ROI), input_at(e, RESIZE_SCALES), input_at(e, RESIZE_SIZES)};
    return target_spell(respelling_fitting(e)->model, &(Proposal){&plain, operands, COUNT_OF(operands), 1});
}

/* Before opset 13 an operand that is not used is empty, and from then on it is absent. */
static bool resize_with_other_placeholders(Expander *e)
{
    if (target_takes_operands(e))
        return false;
    for (int i = RESIZE_ROI; i <= RESIZE_SIZES; i++)
        if (!operand_is_given(input_at(e, i)))
            set_operand_at(e, i, NULL);
    if (target_takes_operands(e))
        return apply_again(e, *e->op);
    Value *empty = literal_tensor(e, model_int_tensor(respelling_fitting(e)->model, DTYPE_F32, 1, NULL, 0));
    for (int i = RESIZE_ROI; i <= RESIZE_SCALES; i++)
        if (!input_at(e, i))
            set_operand_at(e, i, empty);
    return target_takes_operands(e) && apply_again(e, *e->op);
}

/* One direction of an image that is sampled. */
typedef struct Extent {
    Value *size; /* an int64 vector of one */
    Value *last; /* the last pixel's position, as a float scalar */
} Extent;

typedef struct Sampler {
    Value *pixels; /* [batch, channels, height * width] */
    Extent x, y;
} Sampler;

static Extent extent_of(Expander *e, Value *image, int axis)
{
    Value *size = size_along(e, image, axis);
    Value *last = PAIR(e, OP_SQUEEZE, PAIR(e, OP_SUB, size, INT_VECTOR(e, 1)), INT_VECTOR(e, 0));
    return (Extent){size, cast_to(e, last, DTYPE_F32)};
}

/* From [-1, 1] to pixels, as [batch, 1, points]. */
static Value *pixel_positions(Expander *e, Value *grid, int component, Extent extent)
{
    Value *one = literal_number(e, DTYPE_F32, 1), *half = literal_number(e, DTYPE_F32, 0.5);
    Value *points = APPLY(e, op_along(OP_GATHER, 3), grid, literal_number(e, DTYPE_I64, component));
    Value *shifted = PAIR(e, OP_ADD, add_unit_axes(e, APPLY(e, op_along(OP_FLATTEN, 1), points), 1, 1), one);
    if (e->op->grid_sample.align_corners)
        return PAIR(e, OP_MUL, PAIR(e, OP_MUL, shifted, half), extent.last);
    return PAIR(e, OP_MUL, PAIR(e, OP_SUB, PAIR(e, OP_MUL, shifted, PAIR(e, OP_ADD, extent.last, one)), one), half);
}

/* The pixels at whole positions, as [batch, channels, points]. */
static Value *pixels_at(Expander *e, const Sampler *sampler, Value *x, Value *y)
{
    Value *zero = literal_number(e, DTYPE_F32, 0);
    Value *column = APPLY(e, PLAIN(OP_CLIP), x, zero, sampler->x.last);
    Value *row = APPLY(e, PLAIN(OP_CLIP), y, zero, sampler->y.last);
    Value *row_start = PAIR(e, OP_MUL, cast_to(e, row, DTYPE_I64), sampler->x.size);
    Value *index = PAIR(e, OP_ADD, row_start, cast_to(e, column, DTYPE_I64));
    index = PAIR(e, OP_EXPAND, index, JOIN(e, 0, size_along(e, sampler->pixels, 1), INT_VECTOR(e, 1)));
    Value *pixels = APPLY(e, op_along(OP_GATHER_ELEMENTS, 2), sampler->pixels, index);
    if (e->op->grid_sample.padding_mode == GRID_BORDER)
        return pixels;
    Value *is_inside = PAIR(e, OP_AND, PAIR(e, OP_EQUAL, column, x), PAIR(e, OP_EQUAL, row, y));
    return WHERE(e, is_inside, pixels, zero);
}

static Value *blend(Expander *e, Value *first, Value *second, Value *share)
{
    Value *rest = PAIR(e, OP_SUB, literal_number(e, DTYPE_F32, 1), share);
    return PAIR(e, OP_ADD, PAIR(e, OP_MUL, first, rest), PAIR(e, OP_MUL, second, share));
}

static Value *interpolate(Expander *e, const Sampler *sampler, Value *x, Value *y)
{
    Value *one = literal_number(e, DTYPE_F32, 1);
    Value *left = APPLY(e, PLAIN(OP_FLOOR), x), *right = PAIR(e, OP_ADD, left, one);
    Value *top = APPLY(e, PLAIN(OP_FLOOR), y), *bottom = PAIR(e, OP_ADD, top, one);
    Value *across = PAIR(e, OP_SUB, x, left);
    Value *upper = blend(e, pixels_at(e, sampler, left, top), pixels_at(e, sampler, right, top), across);
    Value *lower = blend(e, pixels_at(e, sampler, left, bottom), pixels_at(e, sampler, right, bottom), across);
    return blend(e, upper, lower, PAIR(e, OP_SUB, y, top));
}

static bool grid_sample_by_gathers(Expander *e)
{
    const GridSampleParams *params = &e->op->grid_sample;
    Value *image = widen_half(e, e->inputs[GRID_SAMPLE_X]), *grid = widen_half(e, e->inputs[GRID_SAMPLE_GRID]);
    if (params->mode == INTERPOLATE_CUBIC || params->padding_mode == GRID_REFLECTION || image->meta.rank != 4 ||
        image->meta.dtype != DTYPE_F32 || grid->meta.dtype != DTYPE_F32)
        return false;
    Sampler sampler = {APPLY(e, ((Op){OP_MERGE_AXES, .merge_axes = {2, 3}}), image)};
    sampler.x = extent_of(e, image, 3);
    sampler.y = extent_of(e, image, 2);
    Value *x = pixel_positions(e, grid, 0, sampler.x), *y = pixel_positions(e, grid, 1, sampler.y);
    Value *samples = params->mode == INTERPOLATE_LINEAR
                         ? interpolate(e, &sampler, x, y)
                         : pixels_at(e, &sampler, APPLY(e, PLAIN(OP_ROUND), x), APPLY(e, PLAIN(OP_ROUND), y));
    Value *target = JOIN(e, 0, APPLY(e, op_shape(0, 2), image), APPLY(e, op_shape(1, 3), grid));
    return give(e, APPLY(e, op_reshape(), samples, target));
}

const Respelling sampling_respellings[] = {
    {OP_RESIZE, resize_without_ratio},        {OP_RESIZE, resize_without_needless_parameters},
    {OP_RESIZE, resize_of_all_axes},          {OP_RESIZE, resize_with_other_placeholders},
    {OP_GRID_SAMPLE, grid_sample_by_gathers}, {0},
};
