/* Convolutions of any rank, as matrix products on a tile of windows at a time.
 *
 * A window is anchored at each position of the "grid", and its taps fall on the "image". Conv reads the image into a
 * column for each window; ConvTranspose adds such columns to it. */
#include "base/vector.h"
#include "kernels/cpu/general.h"

enum {
    TILE_ELEMENTS = 1 << 19,
    MIN_TILE_WIDTH = 64,
};

/* Neighbouring windows whose |tap| falls within the image. */
typedef struct TapRun {
    int64_t tap, column, count;
    int64_t source; /* in a plane of the image */
} TapRun;

typedef struct Tile {
    WindowGeometry window;
    const int64_t *grid_dims, *image_dims;
    int64_t grid_size, image_size;
    int64_t first, width; /* in the grid */
    VECTOR(TapRun) runs;
    Tensor columns; /* [channels of a group, taps, width] */
    const Tensor *image;
    int64_t first_plane; /* of the group in the image */
} Tile;

/* Cuts |run|, which lies within one row of the grid, to the windows whose tap is not in the padding. */
static TapRun clip_run(const Tile *tile, TapRun run)
{
    const WindowGeometry *window = &tile->window;
    int64_t position = tile->first + run.column;
    int64_t tap = run.tap;
    int64_t stride = 1;
    for (int axis = window->rank - 1; axis >= 0; axis--) {
        int64_t length = tile->image_dims[axis];
        int64_t at = position % tile->grid_dims[axis] * window->strides[axis] - window->pads_begin[axis] +
                     tap % window->kernel[axis] * window->dilations[axis];
        if (axis == window->rank - 1) {
            int64_t skipped = divide_up(-at, window->strides[axis]);
            run.count = smaller(run.count, divide_up(length - at, window->strides[axis])) - skipped;
            run.column += skipped;
            at += skipped * window->strides[axis];
        }
        if (at < 0 || at >= length)
            return (TapRun){0};
        run.source += at * stride;
        stride *= length;
        position /= tile->grid_dims[axis];
        tap /= window->kernel[axis];
    }
    return run;
}

/* Later taps come first. An element of the image then meets its windows in their order, however they are tiled. */
static void find_runs(Arena *arena, Tile *tile)
{
    int64_t row_length = tile->grid_dims[tile->window.rank - 1];
    tile->runs.count = 0;
    for (int64_t tap = tile->window.kernel_size - 1; tap >= 0; tap--) {
        for (int64_t column = 0; column < tile->width;) {
            int64_t count = smaller(row_length - (tile->first + column) % row_length, tile->width - column);
            TapRun run = clip_run(tile, (TapRun){tap, column, count});
            if (run.count > 0)
                VECTOR_PUSH(arena, &tile->runs, run);
            column += count;
        }
    }
}

static Span in_columns(const Tile *tile, int64_t channel, const TapRun *run)
{
    return (Span){&tile->columns, (channel * tile->window.kernel_size + run->tap) * tile->width + run->column, 1,
                  run->count};
}

static Span in_image(const Tile *tile, int64_t channel, const TapRun *run)
{
    return (Span){tile->image, (tile->first_plane + channel) * tile->image_size + run->source,
                  run->count > 1 ? tile->window.strides[tile->window.rank - 1] : 1, run->count};
}

static void read_channels(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Tile *tile = context;
    for (int64_t channel = begin; channel < end; channel++)
        for (const TapRun *run = tile->runs.items, *last = run + tile->runs.count; run != last; run++)
            copy_span(in_columns(tile, channel, run), in_image(tile, channel, run));
}

static void add_run(Span target, Span terms)
{
    if (target.tensor->dtype != DTYPE_F32) {
        combine_spans(OP_ADD, target, terms);
        return;
    }
    float *sums = (float *)target.tensor->data + target.offset;
    const float *addends = (const float *)terms.tensor->data + terms.offset;
    for (int64_t i = 0; i < target.count; i++)
        sums[i * target.stride] += addends[i];
}

static void add_channels(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Tile *tile = context;
    for (int64_t channel = begin; channel < end; channel++)
        for (const TapRun *run = tile->runs.items, *last = run + tile->runs.count; run != last; run++)
            add_run(in_image(tile, channel, run), in_columns(tile, channel, run));
}

/* Both operators have weights of [channels of the grid, channels of a group of the image, taps...]. */
static void convolve_tile(const KernelCall *call, Tile *tile, const Tensor *weights, const Tensor *grid)
{
    int64_t groups = call->op->conv.group;
    int64_t filters = weights->dims[0] / groups;
    int64_t channels = weights->dims[1];
    int64_t depth = channels * tile->window.kernel_size;
    int64_t cost = tile->runs.count ? tile->window.kernel_size * tile->width : 0;
    Submatrix columns = {&tile->columns, 0, tile->width, 1};
    zero_span((Span){&tile->columns, 0, 1, depth * tile->width}); /* the padding, which no run overwrites */
    for (int64_t part = 0; part < grid->dims[0] * groups; part++) {
        int64_t first_weight = part % groups * filters * depth;
        Submatrix anchors = {grid, part * filters * tile->grid_size + tile->first, tile->grid_size, 1};
        tile->first_plane = part * channels;
        if (call->op->kind == OP_CONV_TRANSPOSE) {
            matrix_product(call, depth, tile->width, filters, (Submatrix){weights, first_weight, 1, depth}, anchors,
                           columns);
            parallel_ranges(call->threads, cost ? channels : 0, cost, add_channels, tile);
        } else {
            parallel_ranges(call->threads, cost ? channels : 0, cost, read_channels, tile);
            matrix_product(call, filters, tile->width, depth, (Submatrix){weights, first_weight, depth, 1}, columns,
                           anchors);
        }
    }
}

void convolve(const KernelCall *call, const Tensor *x, const Tensor *weights, const Tensor *output)
{
    bool transposed = call->op->kind == OP_CONV_TRANSPOSE;
    bool sums_nothing = tensor_count(x) == 0 || tensor_count(weights) == 0;
    if (transposed || sums_nothing)
        zero_span(whole_span(output));
    if (sums_nothing)
        return;
    const Tensor *grid = transposed ? x : output;
    Tile tile = {.window = window_geometry(call->op, x, weights, output), .image = transposed ? output : x};
    tile.grid_dims = grid->dims + 2;
    tile.image_dims = tile.image->dims + 2;
    tile.grid_size = tensor_span(grid, 2, grid->rank);
    tile.image_size = tensor_span(tile.image, 2, grid->rank);
    int64_t depth = tensor_span(weights, 1, weights->rank);
    int64_t width = smaller(larger(TILE_ELEMENTS / depth, MIN_TILE_WIDTH), tile.grid_size);
    tile.columns = scratch_tensor(call, x->dtype, (int64_t[]){depth, width}, 2);
    for (; tile.first < tile.grid_size; tile.first += width) {
        tile.width = smaller(width, tile.grid_size - tile.first);
        find_runs(call->scratch, &tile);
        convolve_tile(call, &tile, weights, grid);
    }
}

Status run_conv(const KernelCall *call)
{
    const Tensor *output = &call->outputs[0];
    convolve(call, &call->inputs[CONV_X], &call->inputs[CONV_WEIGHTS], output);
    if (call_input(call, CONV_BIAS))
        combine(call, OP_ADD, *output, along_axis(&call->inputs[CONV_BIAS], output->rank - 2), output);
    return STATUS_OK;
}
