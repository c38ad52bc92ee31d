/* Resize. */
#include <math.h>

#include "kernels/cpu/general.h"
#include "op/resample.h"

enum {
    MIN_ROW_LENGTH = 4,
    ROW_PIECE = 64,
};

/* A float32 tensor that is resampled along an axis, with the rows behind that axis taken whole. */
typedef struct RowResampling {
    const ResampledAxis *axis;
    const float *x;
    float *y;
    AxisSplit split; /* of x */
    int64_t output_length;
} RowResampling;

/* |count| neighbours in a row of the output, whose taps start at |tap|. */
static void blend_two_rows(const RowResampling *job, const float *plane, int64_t tap, float *to, int64_t count)
{
    const float *first = plane + job->axis->sources[tap] * job->split.inner;
    const float *second = plane + job->axis->sources[tap + 1] * job->split.inner;
    const double first_weight = job->axis->weights[tap];
    const double second_weight = job->axis->weights[tap + 1];
    for (int64_t i = 0; i < count; i++)
        to[i] = (float)(first_weight * first[i] + second_weight * second[i]);
}

/* The same for any number of taps, and at most ROW_PIECE neighbours. */
static void blend_rows(const RowResampling *job, const float *plane, int64_t tap, float *to, int64_t count)
{
    double sums[ROW_PIECE] = {0};
    for (int64_t end = tap + job->axis->taps; tap < end; tap++) {
        const float *from = plane + job->axis->sources[tap] * job->split.inner;
        const double weight = job->axis->weights[tap];
        for (int64_t i = 0; i < count; i++)
            sums[i] += weight * from[i];
    }
    for (int64_t i = 0; i < count; i++)
        to[i] = (float)sums[i];
}

static void resample_rows(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const RowResampling *job = context;
    const int64_t inner = job->split.inner;
    for (int64_t row = begin; row < end; row++) {
        const float *plane = job->x + row / job->output_length * job->split.length * inner;
        int64_t tap = row % job->output_length * job->axis->taps;
        float *to = job->y + row * inner;
        if (job->axis->taps == 2) {
            blend_two_rows(job, plane, tap, to, inner);
            continue;
        }
        for (int64_t done = 0; done < inner; done += ROW_PIECE)
            blend_rows(job, plane + done, tap, to + done, smaller(ROW_PIECE, inner - done));
    }
}

static void resample_line(const LineMap *map, int64_t index, const double *line, double *result)
{
    (void)index;
    const ResampledAxis *axis = map->context;
    for (int64_t i = 0, tap = 0; i < map->output_length; i++) {
        double sum = 0;
        for (int64_t end = tap + axis->taps; tap < end; tap++)
            sum += axis->weights[tap] * line[axis->sources[tap]];
        result[i] = sum;
    }
}

static void resample(const KernelCall *call, const Tensor *x, int index, const ResampledAxis *axis, const Tensor *y)
{
    AxisSplit split = split_at_axis(x, index);
    if (x->dtype == DTYPE_F32 && split.inner >= MIN_ROW_LENGTH) {
        RowResampling job = {axis, x->data, y->data, split, y->dims[index]};
        parallel_ranges(call->threads, split.outer * y->dims[index], split.inner * axis->taps, resample_rows, &job);
    } else {
        map_lines(call, (LineMap){x, y, split, y->dims[index], resample_line, axis});
    }
}

static void round_to_range(const void *context, Block *block, int64_t count)
{
    DType dtype = *(const DType *)context;
    for (int64_t i = 0; i < count; i++)
        block->reals[i] = fmin(fmax(rint(block->reals[i]), (double)dtype_lowest(dtype)), (double)dtype_highest(dtype));
}

/* Resamples the axes that shrink before those that grow, so that no step is larger than both ends. The outer
 * axes have the longer rows, so they get the steps at which the tensor is largest. */
static void interpolate(const KernelCall *call, const ResampledAxis *axes, const Tensor *output)
{
    Tensor x = call->inputs[RESIZE_X];
    int order[MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < x.rank; axis++)
        if (!axes[axis].is_identity && output->dims[axis] <= x.dims[axis])
            order[count++] = axis;
    for (int axis = x.rank - 1; axis >= 0; axis--)
        if (!axes[axis].is_identity && output->dims[axis] > x.dims[axis])
            order[count++] = axis;
    bool is_float = dtype_is_float(x.dtype);
    for (int step = 0; step < count; step++) {
        int axis = order[step];
        Tensor next = x;
        next.dims[axis] = output->dims[axis];
        bool is_last = is_float && step == count - 1;
        next = is_last ? *output : scratch_tensor(call, is_float ? x.dtype : DTYPE_F64, next.dims, next.rank);
        resample(call, &x, axis, &axes[axis], &next);
        x = next;
    }
    if (!is_float)
        map_blocks(call, (BlockMap){NULL, &x, 1, output, LANE_REAL, round_to_range, &output->dtype});
}

Status run_resize(const KernelCall *call)
{
    const ResizeParams *params = &call->op->resize;
    const Tensor *output = &call->outputs[0];
    Tensor x = call->inputs[RESIZE_X];
    ResampledAxis axes[MAX_RANK];
    bool interpolates = false;
    for (int axis = 0; axis < x.rank; axis++) {
        axes[axis] = resample_axis(call->scratch, call->op, call->inputs, call->input_count, output, axis);
        interpolates |= axes[axis].taps > 1;
    }
    if (interpolates && params->coordinates != RESIZE_TF_CROP_AND_RESIZE) {
        interpolate(call, axes, output);
        return STATUS_OK;
    }
    if (interpolates) {
        x = scratch_tensor(call, output->dtype, output->dims, output->rank);
        interpolate(call, axes, &x);
    }
    /* What remains is to pick the nearest neighbours, and to fill in what lies outside a crop. */
    AxisMap maps[MAX_RANK] = {0};
    for (int axis = 0; axis < x.rank; axis++) {
        int64_t *sources = axes[axis].sources;
        for (int64_t i = 0; i < output->dims[axis]; i++)
            sources[i] = axes[axis].outside[i] ? -1 : (interpolates ? i : sources[i]);
        if (!axes[axis].is_identity)
            maps[axis] = (AxisMap){sources, output->dims[axis]};
    }
    copy_mapped(call, &x, maps, scratch_scalar(call, x.dtype, params->extrapolation_value).data, output);
    return STATUS_OK;
}
