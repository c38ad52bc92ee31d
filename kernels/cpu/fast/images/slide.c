/* Depthwise convolutions and pools, which treat each channel by itself. */
#include <string.h>

#include "kernels/cpu/fast/images/layer.h"

enum {
    REGION_FLOATS = 32 << 10, /* of the output; an epilogue finds them in the cache */
    MIN_REGION_FLOATS = 4 << 10,
    REGION_COLUMNS = 56 * 3, /* a multiple of both lengths of a strip */
};

typedef struct SlideWork {
    const Layer *layer;
    const Slide *slide;
    int64_t down, across; /* regions in an image */
} SlideWork;

static void run_region(void *context, int64_t index, int worker)
{
    (void)worker;
    const SlideWork *work = context;
    const Layer *layer = work->layer;
    int64_t band = index / work->across % work->down;
    Region region = {
        .image = index / work->across / work->down,
        .row = layer->y.output * band / work->down,
        .row_end = layer->y.output * (band + 1) / work->down,
        .column = index % work->across * REGION_COLUMNS,
    };
    region.column_end = smaller(region.column + REGION_COLUMNS, layer->x.output);
    layer->loops->slide(work->slide, &region);
    for (int64_t row = region.row; row < region.row_end && layer->epilogue; row++)
        chain_apply(layer->epilogue, (region.image * layer->y.output + row) * layer->x.output + region.column,
                    region.column_end - region.column, 0, layer->channels);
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

    SlideWork work = {layer, slide, .across = divide_up(layer->x.output, REGION_COLUMNS)};
    int64_t floats = layer->y.output * smaller(layer->x.output, REGION_COLUMNS) * layer->channels;
    int64_t workers = threads_count(layer->call->threads);
    int64_t wanted = divide_up(divide_up(floats, REGION_FLOATS), workers) * workers;
    work.down = smaller(smaller(wanted, divide_up(floats, MIN_REGION_FLOATS)), layer->y.output);
    threads_for(layer->call->threads, layer->images * work.down * work.across, run_region, &work);
}

static const float *weights_by_tap(const Layer *layer, int64_t stride)
{
    if (layer->packed[WEIGHTS_DIRECT])
        return layer->packed[WEIGHTS_DIRECT];
    int64_t taps = layer->y.kernel * layer->x.kernel;
    size_t bytes = (size_t)(taps * stride) * sizeof(float);
    float *packed = memset(arena_buffer(layer->packing_arena, bytes), 0, bytes);
    copy_matrix(&(Matrix){layer->weights, 1, taps}, &(Tile){packed, stride, taps, layer->channels});
    return layer->packed[WEIGHTS_DIRECT] = packed;
}

void run_channels_last_depthwise(const Layer *layer)
{
    int64_t stride = divide_up(layer->channels, CACHE_LINE_FLOATS) * CACHE_LINE_FLOATS;
    Slide slide = {
        .kind = WINDOW_WEIGHS,
        .weights = weights_by_tap(layer, stride),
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
