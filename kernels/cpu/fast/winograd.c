#include "kernels/cpu/fast/winograd.h"

#include "kernels/cpu/fast/product.h"

enum {
    MIN_CHANNELS = 24,
    MIN_PIXELS = 100, /* with fewer, reading the larger filters takes as long as the multiplications saved */
    BAND_TILES = 256, /* transformed at a time, so that they are still in a cache for the products */
};

/* Tiles and their sums are laid out as [channel][point][tile]. */
typedef struct WinogradWork {
    const Simd *simd;
    const KernelCall *call;
    ImageLayout layout; /* of the tiles: windows of 4 at a stride of 2 */
    Patches patches;
    const Chain *epilogue; /* may be NULL */
    float *tiles, *sums;
    int64_t point_stride;
    int64_t image, first_row, rows; /* the band, in rows of tiles */
} WinogradWork;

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
    const WinogradWork *work = context;
    for (int64_t channel = begin; channel < end; channel++) {
        Patches patches = work->patches;
        patches.data += (work->image * work->call->inputs[CONV_X].dims[1] + channel) * work->layout.size +
                        work->first_row * patches.row_stride;
        work->simd->winograd_spread(&patches, work->rows, work->tiles + channel * WINOGRAD_POINTS * work->point_stride,
                                    work->point_stride);
    }
}

static void gather_filters(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const WinogradWork *work = context;
    const Tensor *y = &work->call->outputs[0];
    const Tensor *bias = call_input(work->call, CONV_BIAS);
    int64_t height = y->dims[2];
    int64_t width = y->dims[3];
    int64_t first_plane = work->image * y->dims[1];
    int64_t row = 2 * work->first_row;
    int64_t rows = smaller(2 * work->rows, height - row);
    for (int64_t filter = begin; filter < end; filter++) {
        Tile pixels = {(float *)y->data + ((first_plane + filter) * height + row) * width, width, rows, width};
        work->simd->winograd_gather(work->sums + filter * WINOGRAD_POINTS * work->point_stride, work->point_stride,
                                    bias ? ((const float *)bias->data)[filter] : 0, &pixels);
        if (work->epilogue)
            chain_apply(work->epilogue, first_plane + filter, 1, row * width, rows * width);
    }
}

static void run_band(WinogradWork *work)
{
    const KernelCall *call = work->call;
    int64_t filters = call->inputs[CONV_WEIGHTS].dims[0];
    int64_t channels = call->inputs[CONV_WEIGHTS].dims[1];
    int64_t tiles = work->rows * work->layout.x.output;
    int64_t channel_stride = WINOGRAD_POINTS * work->point_stride;
    Product product = {
        .depth = channels,
        .a = {transformed_filters(call), channels, 1},
        .a_is_cold = true,
        .b = {work->tiles, channel_stride, 1},
        .c = {work->sums, channel_stride, filters, tiles},
        .c_batch_stride = work->point_stride,
        .batches = WALK_START,
    };
    walk_append(&product.batches, WINOGRAD_POINTS, padded_stride(filters * channels), work->point_stride, 0);
    parallel_ranges(call->threads, channels, channel_stride, spread_channels, work);
    product_run(work->simd, call->threads, call->scratch, &product);
    parallel_ranges(call->threads, filters, channel_stride, gather_filters, work);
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
    WinogradWork work = {
        .simd = simd, .call = call, .layout = image_layout(tile_axis(layout->y), tile_axis(layout->x))};
    work.patches = image_patches(call->scratch, &work.layout, 1);
    work.patches.data = image_stage_all(call, &work.layout);
    int64_t height = work.layout.y.output;
    int64_t width = work.layout.x.output;
    int64_t band_rows = divide_up(height, divide_up(height, divide_up(BAND_TILES, width)));
    work.point_stride = padded_stride(band_rows * width);
    int64_t channels = call->inputs[CONV_X].dims[1];
    int64_t channel_stride = WINOGRAD_POINTS * work.point_stride;
    work.tiles = arena_buffer(call->scratch, (size_t)((channels + y->dims[1]) * channel_stride) * sizeof(float));
    work.sums = work.tiles + channels * channel_stride;

    Chain *chain = chain_create(simd, call);
    if (chain_finish(chain, chain_input(chain, y), 2))
        work.epilogue = chain;
    for (work.image = 0; work.image < y->dims[0]; work.image++) {
        for (work.first_row = 0; work.first_row < height; work.first_row += band_rows) {
            work.rows = smaller(band_rows, height - work.first_row);
            run_band(&work);
        }
    }
    if (!work.epilogue)
        chain_run(chain);
}
