#include "kernels/cpu/fast/winograd.h"

#include "kernels/cpu/fast/product.h"

enum {
    MIN_CHANNELS = 24,
    MIN_PIXELS = 100, /* with fewer, reading the larger filters takes as long as the multiplications saved */
    BAND_TILES = 256, /* transformed at a time, so that they are still in a cache for the products */
};

/* Tiles and their sums are laid out as [channel][point][tile]. */
typedef struct Job {
    const Simd *simd;
    const KernelCall *call;
    ImageLayout layout; /* of the tiles: windows of 4 at a stride of 2 */
    Patches patches;
    const Chain *epilogue; /* may be NULL */
    float *tiles, *sums;
    int64_t point_stride;
    int64_t image, first_row, rows; /* the band, in rows of tiles */
} Job;

static bool axis_suits(const StagedAxis *axis)
{
    return axis->kernel == 3 && axis->stride == 1 && axis->dilation == 1;
}

bool winograd_suits(const KernelCall *call, const ImageLayout *layout)
{
    const Tensor *filters = &call->inputs[CONV_WEIGHTS];
    return call->weights && call->op->conv.group == 1 && axis_suits(&layout->y) && axis_suits(&layout->x) &&
           smaller(filters->dims[0], filters->dims[1]) >= MIN_CHANNELS &&
           layout->y.output * layout->x.output >= MIN_PIXELS;
}

static void transform_taps(const float *taps, int tap_stride, float *points, int64_t point_stride)
{
    float a = taps[0];
    float b = taps[tap_stride];
    float c = taps[2 * tap_stride];
    points[0] = a;
    points[point_stride] = (a + c + b) / 2;
    points[2 * point_stride] = (a + c - b) / 2;
    points[3 * point_stride] = c;
}

/* Room for one more vector, in an odd number of cache lines so that the points fall into different cache sets. */
static int64_t padded_stride(int64_t floats)
{
    return ((divide_up(floats, CACHE_LINE_FLOATS) + 1) | 1) * CACHE_LINE_FLOATS;
}

/* As [point][filter][channel]. */
static const float *transformed_filters(const KernelCall *call)
{
    WeightCache *cache = call->weights;
    if (cache->packed)
        return cache->packed;
    const Tensor *filters = &call->inputs[CONV_WEIGHTS];
    int64_t kernels = filters->dims[0] * filters->dims[1];
    int64_t stride = padded_stride(kernels);
    float *points = arena_buffer(cache->arena, (size_t)stride * WINOGRAD_POINTS * sizeof(float));
    for (int64_t kernel = 0; kernel < kernels; kernel++) {
        float columns[4][3];
        for (int x = 0; x < 3; x++)
            transform_taps((const float *)filters->data + 9 * kernel + x, 3, &columns[0][0] + x, 3);
        for (int y = 0; y < 4; y++)
            transform_taps(columns[y], 1, points + 4 * y * stride + kernel, stride);
    }
    return cache->packed = points;
}

static void spread_channels(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Job *job = context;
    for (int64_t channel = begin; channel < end; channel++) {
        Patches patches = job->patches;
        patches.data += (job->image * job->call->inputs[CONV_X].dims[1] + channel) * job->layout.size +
                        job->first_row * patches.row_stride;
        job->simd->winograd_spread(&patches, job->rows, job->tiles + channel * WINOGRAD_POINTS * job->point_stride,
                                   job->point_stride);
    }
}

static void gather_filters(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Job *job = context;
    const Tensor *y = &job->call->outputs[0];
    const Tensor *bias = call_input(job->call, CONV_BIAS);
    int64_t height = y->dims[2];
    int64_t width = y->dims[3];
    int64_t first_plane = job->image * y->dims[1];
    int64_t row = 2 * job->first_row;
    int64_t rows = smaller(2 * job->rows, height - row);
    for (int64_t filter = begin; filter < end; filter++) {
        Tile pixels = {(float *)y->data + ((first_plane + filter) * height + row) * width, width, rows, width};
        job->simd->winograd_gather(job->sums + filter * WINOGRAD_POINTS * job->point_stride, job->point_stride,
                                   bias ? ((const float *)bias->data)[filter] : 0, &pixels);
        if (job->epilogue)
            chain_apply(job->epilogue, first_plane + filter, 1, row * width, rows * width);
    }
}

static void run_band(Job *job)
{
    const KernelCall *call = job->call;
    int64_t filters = call->inputs[CONV_WEIGHTS].dims[0];
    int64_t channels = call->inputs[CONV_WEIGHTS].dims[1];
    int64_t tiles = job->rows * job->layout.x.output;
    int64_t channel_stride = WINOGRAD_POINTS * job->point_stride;
    Product product = {
        .depth = channels,
        .a = {transformed_filters(call), channels, 1},
        .a_is_cold = true,
        .b = {job->tiles, channel_stride, 1},
        .c = {job->sums, channel_stride, filters, tiles},
        .c_batch_stride = job->point_stride,
        .batches = WALK_START,
    };
    walk_append(&product.batches, WINOGRAD_POINTS, padded_stride(filters * channels), job->point_stride, 0);
    parallel_ranges(call->threads, channels, channel_stride, spread_channels, job);
    product_run(job->simd, call->threads, call->scratch, &product);
    parallel_ranges(call->threads, filters, channel_stride, gather_filters, job);
}

static StagedAxis tile_axis(StagedAxis axis)
{
    axis.output = divide_up(axis.output, 2);
    axis.kernel = 4;
    axis.stride = axis.phases = 2;
    axis.length = axis.output + 1;
    return axis;
}

void winograd_run(const Simd *simd, const KernelCall *call, const ImageLayout *layout)
{
    const Tensor *y = &call->outputs[0];
    Job job = {.simd = simd, .call = call, .layout = image_layout(tile_axis(layout->y), tile_axis(layout->x))};
    job.patches = image_patches(call->scratch, &job.layout, 1);
    job.patches.data = image_stage_all(call, &job.layout);
    int64_t height = job.layout.y.output;
    int64_t width = job.layout.x.output;
    int64_t band_rows = divide_up(height, divide_up(height, divide_up(BAND_TILES, width)));
    job.point_stride = padded_stride(band_rows * width);
    int64_t channels = call->inputs[CONV_X].dims[1];
    int64_t channel_stride = WINOGRAD_POINTS * job.point_stride;
    job.tiles = arena_buffer(call->scratch, (size_t)((channels + y->dims[1]) * channel_stride) * sizeof(float));
    job.sums = job.tiles + channels * channel_stride;

    Chain *chain = chain_create(simd, call);
    if (chain_finish(chain, chain_input(chain, y), 2))
        job.epilogue = chain;
    for (job.image = 0; job.image < y->dims[0]; job.image++) {
        for (job.first_row = 0; job.first_row < height; job.first_row += band_rows) {
            job.rows = smaller(band_rows, height - job.first_row);
            run_band(&job);
        }
    }
    if (!job.epilogue)
        chain_run(chain);
}
