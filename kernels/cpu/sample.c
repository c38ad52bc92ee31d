/* Operators that sample an image at positions that another operand gives. */
#include <math.h>

#include "kernels/cpu/general.h"
#include "op/resample.h"

enum {
    MAX_AXIS_TAPS = 4,
    MAX_ROI_SAMPLES = 1 << 12, /* along each side of one bin */
    MAX_SAMPLING_RATIO = 32,   /* the same, where their number does not follow from the bin's size */
};

/* The neighbours of a position along one axis. Those that count as zero are left out. */
typedef struct Taps {
    int count;
    int64_t sources[MAX_AXIS_TAPS];
    double weights[MAX_AXIS_TAPS];
} Taps;

static double reflect(double position, double low, double high)
{
    double range = high - low;
    if (range <= 0)
        return low;
    double phase = fmod(fabs(position - low), 2 * range);
    return low + (phase <= range ? phase : 2 * range - phase);
}

/* Brings a position into the image as the padding mode says. */
static double apply_padding(const GridSampleParams *params, double position, double length)
{
    double margin = params->align_corners ? 0 : 0.5;
    if (params->padding_mode == GRID_REFLECTION)
        position = reflect(position, -margin, length - 1 + margin);
    return params->padding_mode == GRID_ZEROS ? position : fmin(fmax(position, 0), length - 1);
}

static Taps grid_taps(const GridSampleParams *params, double position, double length)
{
    static const int widths[] = {[INTERPOLATE_NEAREST] = 1, [INTERPOLATE_LINEAR] = 2, [INTERPOLATE_CUBIC] = 4};
    int width = widths[params->mode];
    if (params->mode != INTERPOLATE_CUBIC)
        position = apply_padding(params, position, length);
    double first = width == 1 ? rint(position) : floor(position) + 1 - width * 0.5;
    Taps taps = {0};
    for (int i = 0; i < width; i++) {
        double distance = fabs(first + i - position);
        double source = apply_padding(params, first + i, length);
        if (!(source >= 0 && source < length))
            continue;
        taps.sources[taps.count] = (int64_t)source;
        taps.weights[taps.count] = width == 4 ? cubic_weight(distance, -0.75) : 1 - (width - 1) * distance;
        taps.count++;
    }
    return taps;
}

/* Adds to sums[c] the weighted taps of channels.count channels, over the axes from |axis| on. */
static void add_taps(Span channels, const Taps *taps, int axis, double weight, double *sums)
{
    const Tensor *x = channels.tensor;
    if (axis == x->rank) {
        double values[BLOCK_SIZE];
        load_reals(channels, values);
        for (int64_t i = 0; i < channels.count; i++)
            sums[i] += weight * values[i];
        return;
    }
    int64_t stride = tensor_span(x, axis + 1, x->rank);
    for (int i = 0; i < taps[axis].count; i++) {
        Span moved = channels;
        moved.offset += taps[axis].sources[i] * stride;
        add_taps(moved, taps, axis + 1, weight * taps[axis].weights[i], sums);
    }
}

/* Up to BLOCK_SIZE channels from |first| on, at one place in the planes of one sample. */
static Span channel_span(const Tensor *tensor, int64_t sample, int64_t first, int64_t place)
{
    int64_t plane = tensor_span(tensor, 2, tensor->rank);
    int64_t count = smaller(tensor->dims[1] - first, BLOCK_SIZE);
    return (Span){tensor, (sample * tensor->dims[1] + first) * plane + place, plane, count};
}

/* The grid lists coordinates from the last axis to the first. A float32 grid gives float32 positions, whose rounding
 * decides ties between neighbours. */
static void sample_points(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const KernelCall *call = context;
    const GridSampleParams *params = &call->op->grid_sample;
    const Tensor *x = &call->inputs[GRID_SAMPLE_X];
    const Tensor *grid = &call->inputs[GRID_SAMPLE_GRID];
    int64_t points = tensor_span(grid, 1, grid->rank - 1);
    for (int64_t point = begin; point < end; point++) {
        Taps taps[MAX_RANK];
        for (int axis = 2; axis < x->rank; axis++) {
            double length = (double)x->dims[axis];
            double unit = tensor_get_float(grid, point * (x->rank - 2) + x->rank - 1 - axis) + 1;
            unit = grid->dtype == DTYPE_F32 ? (float)unit : unit;
            double scaled = unit * (params->align_corners ? length - 1 : length);
            scaled = grid->dtype == DTYPE_F32 ? (float)scaled : scaled;
            taps[axis] = grid_taps(params, (params->align_corners ? scaled : scaled - 1) / 2, length);
        }
        for (int64_t first = 0; first < x->dims[1]; first += BLOCK_SIZE) {
            double sums[BLOCK_SIZE] = {0};
            add_taps(channel_span(x, point / points, first, 0), taps, 2, 1, sums);
            store_reals(channel_span(&call->outputs[0], point / points, first, point % points), sums);
        }
    }
}

Status run_grid_sample(const KernelCall *call)
{
    const Tensor *grid = &call->inputs[GRID_SAMPLE_GRID];
    parallel_ranges(call->threads, tensor_span(grid, 0, grid->rank - 1), 8 * call->inputs[GRID_SAMPLE_X].dims[1],
                    sample_points, call);
    return STATUS_OK;
}

/* How a region is cut into bins, and each bin into samples, along one axis. */
typedef struct RoiAxis {
    double start, bin, samples;
} RoiAxis;

/* |axis| is 2 or 3. A region is x1, y1, x2, y2. */
static RoiAxis roi_axis(const KernelCall *call, int64_t region, int axis)
{
    const RoiAlignParams *params = &call->op->roi_align;
    const Tensor *rois = &call->inputs[ROI_ALIGN_REGIONS];
    float shift = params->half_pixel ? 0.5F : 0;
    float start = (float)tensor_get_float(rois, region * 4 + 3 - axis) * params->spatial_scale - shift;
    float end = (float)tensor_get_float(rois, region * 4 + 5 - axis) * params->spatial_scale - shift;
    float bin = (params->half_pixel ? end - start : fmaxf(end - start, 1)) / (float)call->outputs[0].dims[axis];
    return (RoiAxis){start, bin, params->sampling_ratio > 0 ? (double)params->sampling_ratio : fmaxf(ceilf(bin), 0)};
}

static double sample_position(RoiAxis axis, int64_t bin, int sample)
{
    return axis.start + axis.bin * ((double)bin + (sample + 0.5) / axis.samples);
}

/* The samples of a bin that touch the image. The others count as zero. */
typedef struct SampleRange {
    int first, count;
} SampleRange;

static SampleRange samples_in_image(RoiAxis axis, int64_t bin, int64_t length)
{
    SampleRange range = {0};
    for (int sample = 0; sample < axis.samples; sample++) {
        double position = sample_position(axis, bin, sample);
        if (position >= -1 && position <= (double)length && range.count++ == 0)
            range.first = sample;
    }
    return range;
}

static Taps roi_taps(RoiAxis axis, int64_t bin, int sample, int64_t length)
{
    GridSampleParams bilinear = {INTERPOLATE_LINEAR, GRID_BORDER};
    return grid_taps(&bilinear, sample_position(axis, bin, sample), (double)length);
}

/* ONNX takes the largest of the weighted neighbours, not of the interpolated samples. */
static void keep_largest_tap(Span channels, const Taps *taps, double *peaks)
{
    for (int i = 0; i < 4; i++) {
        Taps one[4] = {0};
        for (int axis = 2; axis <= 3; axis++) {
            int tap = i >> (axis - 2) & 1;
            one[axis] = (Taps){tap < taps[axis].count, {taps[axis].sources[tap]}, {taps[axis].weights[tap]}};
        }
        double values[BLOCK_SIZE] = {0};
        add_taps(channels, one, 2, 1, values);
        for (int64_t channel = 0; channel < channels.count; channel++)
            peaks[channel] = fmax(peaks[channel], values[channel]);
    }
}

static void align_bin(const KernelCall *call, int64_t region, int64_t bin, int64_t first_channel)
{
    const Tensor *x = &call->inputs[ROI_ALIGN_X];
    const Tensor *output = &call->outputs[0];
    RoiAxis rows = roi_axis(call, region, 2);
    RoiAxis columns = roi_axis(call, region, 3);
    Span channels = channel_span(x, tensor_get_int(&call->inputs[ROI_ALIGN_BATCH_INDICES], region), first_channel, 0);
    int64_t bin_row = bin / output->dims[3];
    int64_t bin_column = bin % output->dims[3];
    SampleRange down = samples_in_image(rows, bin_row, x->dims[2]);
    SampleRange across = samples_in_image(columns, bin_column, x->dims[3]);
    bool takes_max = call->op->roi_align.takes_max && rows.samples * columns.samples > 0;
    bool all_in_image = down.count == rows.samples && across.count == columns.samples;
    double totals[BLOCK_SIZE];
    for (int64_t i = 0; i < channels.count; i++)
        totals[i] = takes_max && all_in_image ? -INFINITY : 0;
    for (int row = down.first; row < down.first + down.count; row++) {
        Taps taps[4] = {[2] = roi_taps(rows, bin_row, row, x->dims[2])};
        for (int column = across.first; column < across.first + across.count; column++) {
            taps[3] = roi_taps(columns, bin_column, column, x->dims[3]);
            if (takes_max)
                keep_largest_tap(channels, taps, totals);
            else
                add_taps(channels, taps, 2, 1 / (rows.samples * columns.samples), totals);
        }
    }
    store_reals(channel_span(output, region, first_channel, bin), totals);
}

static void align_regions(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const KernelCall *call = context;
    const Tensor *output = &call->outputs[0];
    for (int64_t region = begin; region < end; region++)
        for (int64_t first = 0; first < output->dims[1]; first += BLOCK_SIZE)
            for (int64_t bin = 0; bin < output->dims[2] * output->dims[3]; bin++)
                align_bin(call, region, bin, first);
}

Status run_roi_align(const KernelCall *call)
{
    const Tensor *output = &call->outputs[0];
    int most_samples = call->op->roi_align.sampling_ratio > 0 ? MAX_SAMPLING_RATIO : MAX_ROI_SAMPLES;
    for (int64_t region = 0; region < output->dims[0]; region++) {
        int64_t sample = tensor_get_int(&call->inputs[ROI_ALIGN_BATCH_INDICES], region);
        if (sample < 0 || sample >= call->inputs[ROI_ALIGN_X].dims[0])
            return FAIL(call->diag, STATUS_REJECTED, "a batch index is out of range");
        if (fmax(roi_axis(call, region, 2).samples, roi_axis(call, region, 3).samples) > most_samples)
            return FAIL(call->diag, STATUS_LIMIT, "a bin has more than %d samples to a side", most_samples);
    }
    parallel_ranges(call->threads, output->dims[0], 16 * tensor_span(output, 1, 4), align_regions, call);
    return STATUS_OK;
}
