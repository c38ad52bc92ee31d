#include "op/resample.h"

#include <math.h>

#include "op/optional.h"

/* In single precision, as in ONNX Runtime: rounding decides which neighbour is the nearest. */
typedef struct AxisScale {
    float input, output; /* lengths */
    float scale, roi_start, roi_end;
} AxisScale;

static const Tensor *filled_operand(const Tensor *inputs, int input_count, int index)
{
    const Tensor *operand = operand_at(inputs, input_count, index);
    return operand && tensor_count(operand) > 0 ? operand : NULL;
}

static int resized_axis(const ResizeParams *params, int entry, int rank)
{
    return params->axes.count ? axis_index(params->axes.items[entry], rank) : entry;
}

/* The one scale that a policy other than stretching gives to all listed axes. */
static float common_scale(const ResizeParams *params, const Tensor *x, const Tensor *sizes)
{
    float common = NAN;
    for (int entry = 0; entry < tensor_count(sizes); entry++) {
        float scale = (float)tensor_get_int(sizes, entry) / (float)x->dims[resized_axis(params, entry, x->rank)];
        common = params->aspect == ASPECT_NOT_LARGER ? fminf(common, scale) : fmaxf(common, scale);
    }
    return common;
}

static AxisScale scale_axis(const ResizeParams *params, const Tensor *inputs, int input_count, const Tensor *output,
                            int axis)
{
    const Tensor *x = &inputs[RESIZE_X];
    const Tensor *roi = filled_operand(inputs, input_count, RESIZE_ROI);
    const Tensor *scales = filled_operand(inputs, input_count, RESIZE_SCALES);
    const Tensor *sizes = filled_operand(inputs, input_count, RESIZE_SIZES);
    AxisScale result = {.input = (float)x->dims[axis], .output = (float)output->dims[axis], .roi_end = 1};
    result.scale = result.output / result.input;
    int entries = params->axes.count ? params->axes.count : x->rank;
    for (int entry = 0; entry < entries; entry++) {
        if (resized_axis(params, entry, x->rank) != axis)
            continue;
        if (roi && tensor_count(roi) == 2 * (int64_t)entries) {
            result.roi_start = (float)tensor_get_float(roi, entry);
            result.roi_end = (float)tensor_get_float(roi, entries + entry);
        }
        if (sizes && params->aspect != ASPECT_STRETCH) {
            result.scale = common_scale(params, x, sizes);
        } else if (scales && !sizes) {
            result.scale = (float)tensor_get_float(scales, entry);
        }
    }
    return result;
}

static float source_coordinate(ResizeCoordinates coordinates, const AxisScale *axis, float index)
{
    if (axis->scale == 1 && coordinates != RESIZE_TF_CROP_AND_RESIZE)
        return index;
    float last = axis->input - 1;
    float half_pixel = (index + 0.5F) / axis->scale - 0.5F;
    float centering = axis->input / 2 * (1 - axis->output / (axis->scale * axis->input));
    switch (coordinates) {
    case RESIZE_HALF_PIXEL:
        return half_pixel;
    case RESIZE_HALF_PIXEL_SYMMETRIC:
        return (float)(centering + (index + 0.5) / axis->scale - 0.5);
    case RESIZE_PYTORCH_HALF_PIXEL:
        return axis->output > 1 ? half_pixel : 0;
    case RESIZE_ALIGN_CORNERS:
        return axis->output > 1 ? index * last / (float)(axis->output - 1) : 0;
    case RESIZE_ASYMMETRIC:
        return index / axis->scale;
    case RESIZE_TF_HALF_PIXEL_FOR_NN:
        return (index + 0.5F) / axis->scale;
    case RESIZE_TF_CROP_AND_RESIZE:
        break;
    }
    if (axis->output <= 1)
        return 0.5F * (axis->roi_start + axis->roi_end) * last;
    return axis->roi_start * last + index * (axis->roi_end - axis->roi_start) * last / (axis->output - 1);
}

static double nearest_index(NearestMode mode, double coordinate)
{
    const double tie_width = 1e-6; /* ONNX Runtime's allowance for the rounding of a coordinate */
    switch (mode) {
    case NEAREST_ROUND_PREFER_FLOOR:
        return ceil(coordinate - 0.5 - tie_width);
    case NEAREST_ROUND_PREFER_CEIL:
        return floor(coordinate + 0.5 + tie_width);
    case NEAREST_FLOOR:
        return floor(coordinate);
    default:
        return ceil(coordinate);
    }
}

/* NaN gives 0. */
static int64_t clamp_index(double index, int64_t length)
{
    return (int64_t)fmin(fmax(index, 0), (double)(length - 1));
}

static int64_t nearest_source(const ResizeParams *params, const AxisScale *axis, int64_t length, int64_t index)
{
    if (!params->steps_by_ratio) {
        float coordinate = source_coordinate(params->coordinates, axis, (float)index);
        return clamp_index(nearest_index(params->nearest_mode, coordinate), length);
    }
    bool is_aligned = params->coordinates == RESIZE_ALIGN_CORNERS;
    float ratio = is_aligned ? (axis->input - 1) / fmaxf(axis->output - 1, 1) : axis->input / axis->output;
    float position = ratio * (float)index;
    return clamp_index(is_aligned ? roundf(position) : position, length);
}

bool ratio_picks_other_sources(const ResizeParams *params, int64_t length, int64_t count)
{
    AxisScale axis = {(float)length, (float)count, (float)count / (float)length};
    ResizeParams by_scale = *params;
    by_scale.steps_by_ratio = false;
    for (int64_t index = 0; index < count; index++)
        if (nearest_source(params, &axis, length, index) != nearest_source(&by_scale, &axis, length, index))
            return true;
    return false;
}

bool inverse_steps_exactly(double scale)
{
    return (float)(1 / scale) * scale >= 1;
}

double cubic_weight(double distance, double a)
{
    double x = fabs(distance);
    if (x <= 1)
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? ((x - 5) * x + 8) * x * a - 4 * a : 0;
}

/* Fills the taps of output |index|. Antialiasing widens the filter by 1 / |shrink|. */
static void interpolate(const ResizeParams *params, int64_t length, double coordinate, double shrink, int64_t index,
                        const ResampledAxis *axis)
{
    int64_t *sources = axis->sources + index * axis->taps;
    double *weights = axis->weights + index * axis->taps;
    double first = floor(coordinate) + 1 - (double)axis->taps / 2;
    double total = 0;
    for (int64_t tap = 0; tap < axis->taps; tap++) {
        double source = first + (double)tap;
        double distance = fabs(source - coordinate) * shrink;
        sources[tap] = clamp_index(source, length);
        if (params->exclude_outside && source != (double)sources[tap])
            continue;
        bool cubic = params->mode == INTERPOLATE_CUBIC;
        weights[tap] = cubic ? cubic_weight(distance, params->cubic_coeff_a) : fmax(1 - distance, 0);
        total += weights[tap];
    }
    for (int64_t tap = 0; tap < axis->taps && total != 0; tap++)
        weights[tap] /= total;
}

ResampledAxis resample_axis(Arena *arena, const Op *op, const Tensor *inputs, int input_count, const Tensor *output,
                            int axis)
{
    const ResizeParams *params = &op->resize;
    AxisScale scale = scale_axis(params, inputs, input_count, output, axis);
    int64_t length = inputs[RESIZE_X].dims[axis];
    int64_t count = output->dims[axis];
    bool crops = params->coordinates == RESIZE_TF_CROP_AND_RESIZE;
    ResampledAxis result = {.taps = 1};
    result.is_identity =
        count == length && scale.scale == 1 && (!crops || (scale.roi_start == 0 && scale.roi_end == 1));
    double shrink = params->antialias ? fmin(scale.scale, 1) : 1;
    if (params->mode != INTERPOLATE_NEAREST && !result.is_identity)
        result.taps = 2 * (int64_t)ceil((params->mode == INTERPOLATE_CUBIC ? 2 : 1) / shrink);
    result.sources = arena_alloc(arena, (size_t)count, (size_t)result.taps * sizeof(int64_t));
    result.weights = arena_alloc(arena, (size_t)count, (size_t)result.taps * sizeof(double));
    result.outside = ARENA_ARRAY(arena, bool, count);
    for (int64_t index = 0; index < count; index++) {
        float coordinate = source_coordinate(params->coordinates, &scale, (float)index);
        result.outside[index] = crops && !result.is_identity && (coordinate < 0 || coordinate > scale.input - 1);
        if (result.taps > 1) {
            interpolate(params, length, coordinate, shrink, index, &result);
            continue;
        }
        result.sources[index] = result.is_identity ? index : nearest_source(params, &scale, length, index);
        result.weights[index] = 1;
    }
    return result;
}
