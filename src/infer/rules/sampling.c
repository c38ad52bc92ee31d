/* Operators that interpolate. */
#include <math.h>

#include "infer/rules.h"

/* Runtimes multiply in single precision and truncate. That is exact for a scale with few bits, while the product
 * has no more bits than a float. */
static Status scale_dim(Infer *in, Dim dim, float scale, Dim *scaled)
{
    enum {
        DENOMINATOR = 64,
        LARGEST_EXACT_SCALE = 64
    };
    if (!(scale > 0) || isinf(scale))
        return REFUSE(in, "a scale is not positive and finite");
    float numerator = scale * DENOMINATOR;
    bool is_small = (double)dim_bounds(in->dims, dim).high * numerator <= 0x1p24;
    *scaled = DIM_UNKNOWN;
    if (scale == 1)
        *scaled = dim;
    else if (dim_is_constant(dim))
        *scaled = dim_constant((int64_t)fminf(scale * (float)dim.offset, (float)BEYOND_ANY_SIZE));
    else if (scale <= LARGEST_EXACT_SCALE && numerator == floorf(numerator) && (is_small || !infer_is_proof(in)))
        *scaled = dim_floor_div(in->dims, dim_mul(in->dims, dim, dim_constant((int64_t)numerator)),
                                dim_constant(DENOMINATOR));
    return STATUS_OK;
}

static Status resize_by_scales(Infer *in, const int *axes, int count, Shape *shape)
{
    const Tensor *scales = in->inputs[RESIZE_SCALES]->constant;
    if (scales && tensor_count(scales) != count)
        return REFUSE(in, "there is not one scale for each of %d axes", count);
    for (int i = 0; i < count; i++) {
        Dim *dim = &shape->dims[axes[i]];
        if (scales)
            TRY(scale_dim(in, *dim, (float)tensor_get_float(scales, i), dim));
        else
            *dim = DIM_UNKNOWN;
    }
    return STATUS_OK;
}

/* An empty axis that stays empty has a scale of 1, as in ONNX Runtime. */
static float axis_scale(int64_t from, int64_t to)
{
    return from == to ? 1 : (float)to / (float)from;
}

/* Turns |sizes| into those of the largest or the smallest image with the proportions of |shape|. */
static void keep_aspect(AspectPolicy policy, const Shape *shape, const int *axes, DimList sizes)
{
    float scale = NAN;
    bool known = true;
    for (int i = 0; i < sizes.count; i++) {
        known &= dim_is_constant(sizes.items[i]) && dim_is_constant(shape->dims[axes[i]]);
        float own = axis_scale(shape->dims[axes[i]].offset, sizes.items[i].offset);
        scale = policy == ASPECT_NOT_LARGER ? fminf(scale, own) : fmaxf(scale, own);
    }
    for (int i = 0; i < sizes.count; i++) {
        float size = roundf(scale * (float)shape->dims[axes[i]].offset);
        sizes.items[i] = known && fabsf(size) < (float)BEYOND_ANY_SIZE ? dim_constant((int64_t)size) : DIM_UNKNOWN;
    }
}

static Status resize_to_sizes(Infer *in, AspectPolicy policy, const int *axes, int count, Shape *shape)
{
    DimList sizes;
    bool counted = infer_elements(in, RESIZE_SIZES, &sizes);
    if (counted && sizes.count != count)
        return REFUSE(in, "there is not one size for each of %d axes", count);
    if (counted && policy != ASPECT_STRETCH)
        keep_aspect(policy, shape, axes, sizes);
    for (int i = 0; i < count; i++)
        shape->dims[axes[i]] = counted ? sizes.items[i] : DIM_UNKNOWN;
    return STATUS_OK;
}

static bool is_given(const Infer *in, int operand)
{
    return infer_input(in, operand) && meta_constant_count(in->inputs[operand]) != 0;
}

Status infer_resize(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[RESIZE_X];
    const ResizeParams *params = &op->resize;
    if (!x->ranked)
        return STATUS_OK;
    int count = params->axes.count ? params->axes.count : x->rank;
    int axes[MAX_RANK];
    TRY(infer_axis_list(in, params->axes, count, x->rank, axes));
    Shape shape = meta_shape(x);
    if (is_given(in, RESIZE_SIZES))
        TRY(resize_to_sizes(in, params->aspect, axes, count, &shape));
    else if (is_given(in, RESIZE_SCALES))
        TRY(resize_by_scales(in, axes, count, &shape));
    else
        return REFUSE(in, "there are neither scales nor sizes");
    for (int axis = 0; axis < x->rank; axis++)
        if (!dim_is_unknown(shape.dims[axis]))
            TRY(infer_expect(in, REQUIRE_LESS_EQUAL, dim_min(in->dims, shape.dims[axis], DIM_ONE), x->dims[axis],
                             "1 and a dim to sample from"));
    return infer_set_shape(in, out, &shape);
}

Status infer_grid_sample(Infer *in, const Op *op, Meta *out)
{
    (void)op;
    const Meta *ranked = in->inputs[GRID_SAMPLE_X]->ranked ? in->inputs[GRID_SAMPLE_X] : in->inputs[GRID_SAMPLE_GRID];
    int rank = ranked->rank;
    if (!ranked->ranked)
        return STATUS_OK;
    if (rank < 3)
        return REFUSE(in, "the input has no spatial axes");
    const Dim *x, *grid;
    TRY(infer_ranked(in, GRID_SAMPLE_X, rank, &x));
    TRY(infer_ranked(in, GRID_SAMPLE_GRID, rank, &grid));
    TRY(infer_require(in, REQUIRE_EQUAL, x[0], grid[0], "the batches of the input and the grid"));
    TRY(infer_require(in, REQUIRE_EQUAL, grid[rank - 1], dim_constant(rank - 2), "the coordinates and the axes"));
    for (int axis = 2; axis < rank; axis++)
        TRY(infer_expect(in, REQUIRE_LESS_EQUAL, DIM_ONE, x[axis], "1 and a dim to sample from"));
    Shape shape = *SHAPE(x[0], x[1]);
    shape_append(&shape, grid + 1, rank - 2);
    return infer_set_shape(in, out, &shape);
}

Status infer_roi_align(Infer *in, const Op *op, Meta *out)
{
    const RoiAlignParams *params = &op->roi_align;
    const Dim *x, *regions;
    if (params->output_height < 1 || params->output_width < 1 || params->sampling_ratio < 0)
        return REFUSE(in, "the output's size or the sampling ratio is out of range");
    TRY(infer_ranked(in, ROI_ALIGN_X, 4, &x));
    TRY(infer_ranked(in, ROI_ALIGN_REGIONS, 2, &regions));
    TRY(infer_expect(in, REQUIRE_EQUAL, regions[1], dim_constant(4), "the coordinates of a region and 4"));
    TRY(infer_expect_shape(in, ROI_ALIGN_BATCH_INDICES, SHAPE(regions[0])));
    TRY(infer_expect(in, REQUIRE_LESS_EQUAL, DIM_ONE, dim_min(in->dims, x[2], x[3]), "1 and a dim to sample from"));
    Dim height = dim_constant(params->output_height);
    Dim width = dim_constant(params->output_width);
    return infer_set_shape(in, out, SHAPE(regions[0], x[1], height, width));
}
