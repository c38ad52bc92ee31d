/* Pools, and convolutions that are depthwise or have groups narrower than a vector. */
#include <string.h>

#include "kernels/cpu/fast/images/layer.h"

enum {
    REGION_FLOATS = 32 << 10, /* of the output; an epilogue finds them in the cache */
    MIN_REGION_FLOATS = 4 << 10,
    MIN_REGION_CHANNELS = 2 * CACHE_LINE_FLOATS, /* so that even the last has a whole vector */
    REGION_COLUMNS = 56 * 3,                     /* a multiple of both lengths of a strip */
};

typedef struct SlideWork {
    const Layer *layer;
    const Slide *slide;
    int64_t down, across, deep; /* regions in an image, along its rows, its columns and its channels */
    int64_t count;
} SlideWork;

static Region region_at(const SlideWork *work, int64_t index)
{
    const Layer *layer = work->layer;
    int64_t slices = divide_up(layer->channels, CACHE_LINE_FLOATS);
    int64_t slice = index / (work->count / work->deep);
    int64_t band = index / work->across % work->down;
    Region region = {
        .image = index / work->across / work->down % layer->images,
        .row = share_start(layer->y.output, work->down, band),
        .row_end = share_start(layer->y.output, work->down, band + 1),
        .column = index % work->across * REGION_COLUMNS,
        .channel = share_start(slices, work->deep, slice) * CACHE_LINE_FLOATS,
        .channel_end = smaller(share_start(slices, work->deep, slice + 1) * CACHE_LINE_FLOATS, layer->channels),
    };
    region.column_end = smaller(region.column + REGION_COLUMNS, layer->x.output);
    return region;
}

static void run_region(void *context, int64_t index, int worker)
{
    (void)worker;
    const SlideWork *work = context;
    const Layer *layer = work->layer;
    Region region = region_at(work, index);
    layer->loops->slide(work->slide, &region);
    for (int64_t row = region.row; row < region.row_end && layer->epilogue; row++)
        chain_apply(layer->epilogue, (region.image * layer->y.output + row) * layer->x.output + region.column,
                    region.column_end - region.column, region.channel, region.channel_end - region.channel);
}

static void plan_regions(SlideWork *work)
{
    const Layer *layer = work->layer;
    const Threads *threads = layer->call->threads;
    int64_t workers = threads_count(threads);
    int64_t floats = layer->y.output * smaller(layer->x.output, REGION_COLUMNS) * layer->channels;
    int64_t most = divide_up(floats, MIN_REGION_FLOATS);
    work->across = divide_up(layer->x.output, REGION_COLUMNS);
    work->deep = 1;
    if (!suits_sharing_by_pixels(layer->images * layer->y.output * layer->x.output, threads))
        work->deep = larger(smaller(smaller(workers, most), layer->channels / MIN_REGION_CHANNELS), 1);
    int64_t regions = divide_up(divide_up(floats, REGION_FLOATS), workers) * workers;
    work->down = smaller(divide_up(smaller(regions, most), work->deep), layer->y.output);
    work->count = work->deep * layer->images * work->down * work->across;
}

/* Sets the geometry and the images of |slide|, and runs it. */
static void layer_slide(const Layer *layer, Slide *slide)
{
    bool counts_padding = slide->kind == WINDOW_AVERAGES && layer->call->op->pool.count_include_pad;
    slide->y = layer->y;
    slide->x = layer->x;
    slide->rows = layer_extents(layer, layer->window.rank - 2, counts_padding);
    slide->columns = layer_extents(layer, layer->window.rank - 1, counts_padding);
    slide->channels = layer->channels;
    slide->input = layer->input;
    slide->output = layer->output;

    SlideWork work = {layer, slide};
    plan_regions(&work);
    threads_for(layer->call->threads, work.count, run_region, &work);
}

/* The rows go by row of taps, then by the channel within a group, then by tap. */
static const float *weights_by_tap(const Layer *layer, int64_t group_width, int64_t stride)
{
    if (layer->packed[WEIGHTS_DIRECT])
        return layer->packed[WEIGHTS_DIRECT];
    int64_t taps = layer->y.kernel * layer->x.kernel;
    size_t bytes = (size_t)(group_width * taps * stride) * sizeof(float);
    float *packed = memset(arena_buffer(layer->packing_arena, bytes), 0, bytes);
    Tile rows = {packed, stride, layer->x.kernel, layer->channels};
    for (int64_t row = 0; row < layer->y.kernel; row++) {
        for (int64_t member = 0; member < group_width; member++, rows.data += rows.rows * stride)
            copy_matrix(&(Matrix){layer->weights + member * taps + row * layer->x.kernel, 1, group_width * taps},
                        &rows);
    }
    return layer->packed[WEIGHTS_DIRECT] = packed;
}

bool layer_suits_sliding(const Layer *layer)
{
    int64_t groups = layer->call->op->conv.group;
    if (groups == 1 || layer->channels != layer->filters)
        return false;
    return groups == layer->channels ||
           layer->loops->slides_groups(&layer->x, layer->channels, layer->channels / groups);
}

void run_sliding_conv(const Layer *layer)
{
    int64_t group_width = layer->channels / layer->call->op->conv.group;
    int64_t stride = round_up(layer->channels, CACHE_LINE_FLOATS);
    Slide slide = {
        .kind = WINDOW_WEIGHS,
        .group_width = group_width,
        .weights = weights_by_tap(layer, group_width, stride),
        .weight_stride = stride,
        .bias = layer->bias ? layer->bias : ARENA_ARRAY(layer->call->scratch, float, layer->channels),
        .finish = layer->finish,
    };
    layer_slide(layer, &slide);
}

static void run_pool(const Simd *simd, const KernelCall *call)
{
    Layer layer = layer_describe(simd, call);
    layer_slide(&layer, &(Slide){call->op->kind == OP_CHANNELS_LAST_MAX_POOL ? WINDOW_TAKES_MAX : WINDOW_AVERAGES});
}

const FastKernel fast_channels_last_pool = {.accepts = layer_is_planar, .run = run_pool};
