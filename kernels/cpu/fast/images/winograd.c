/* A 3x3 convolution by Winograd's method: tiles of the input and the filters are evaluated at a few points, multiplied
 * there, and interpolated back. A task does all three steps for its tiles, while they are in the cache. */
#include <stdatomic.h>

#include "kernels/cpu/fast/images/winograd_filters.h"

enum {
    MAX_POINTS = WINOGRAD_MAX_SIDE * WINOGRAD_MAX_SIDE,
    MIN_CHANNELS = 16,
    MIN_WEIGHT_USES = 32,    /* reading a weight from main memory takes as long as so many multiply-adds */
    TRANSFORM_COST = 12,     /* of one point of one channel or filter, in multiply-adds */
    BLOCK_FLOATS = 96 << 10, /* of points and their sums */
    BLOCK_STEP = 24,         /* tiles, which every size of a product's tile divides */
    MIN_HEAVY_TILES = 56,
    MAX_BLOCK_TILES = 4 * BLOCK_STEP,
};

/* Each worker's own. Both are laid out as [point][tile][channel]. */
typedef struct Points {
    float *inputs, *sums;
    const float **sources; /* of each tile's first point */
    int64_t block;         /* that |inputs| holds */
    bool is_first;         /* of the blocks that the worker takes */
} Points;

typedef struct WinogradWork {
    const Layer *layer;
    int size, side;
    int64_t rows, columns; /* of tiles in an image */
    Panels panels;         /* their rows go by point, then by channel */
    const float *weights;
    const float *zeros;
    Tasks tasks;
    int64_t tile_stride, input_point_stride, sum_point_stride;
    const int64_t *sum_places;
    Points *points;
    atomic_bool *needs_direct_conv; /* by image */
} WinogradWork;

/* In multiply-adds. */
static double estimate_cost(const Layer *layer, int size)
{
    int64_t filters = round_up(layer->filters, layer->loops->lanes);
    double pairs = (double)layer->channels * (double)filters;
    if (size == 0)
        return WINOGRAD_TAPS * WINOGRAD_TAPS * pairs *
               (double)larger(layer->images * layer->y.output * layer->x.output, MIN_WEIGHT_USES);
    int64_t tiles = layer->images * divide_up(layer->y.output, size) * divide_up(layer->x.output, size);
    double transforms = TRANSFORM_COST * (double)(layer->channels + filters) * (double)tiles;
    int side = size + WINOGRAD_OVERLAP;
    return side * side * (pairs * (double)larger(tiles, MIN_WEIGHT_USES) + transforms);
}

static bool axis_suits(const ImageAxis *axis)
{
    return axis->kernel == WINOGRAD_TAPS && axis->stride == 1 && axis->dilation == 1;
}

int winograd_tile_size(const Layer *layer)
{
    if (!layer->call->weights || layer->call->op->conv.group != 1 || !axis_suits(&layer->y) || !axis_suits(&layer->x) ||
        layer->channels < MIN_CHANNELS)
        return 0;
    int best = 0;
    for (int size = 2; size <= 4; size += 2) {
        if (estimate_cost(layer, size) < estimate_cost(layer, best))
            best = size;
    }
    return best;
}

/* A tile's first pixel in the output. */
typedef struct Corner {
    int64_t image, row, column;
} Corner;

static Corner tile_corner(const WinogradWork *work, int64_t tile)
{
    int64_t rows = tile / work->columns;
    return (Corner){rows / work->rows, rows % work->rows * work->size, tile % work->columns * work->size};
}

static void transform_inputs(const WinogradWork *work, const Task *task, Points *points)
{
    const Layer *layer = work->layer;
    for (int64_t i = 0; i < task->count; i++) {
        Corner corner = tile_corner(work, task->first + i);
        const float *pixels[MAX_POINTS];
        for (int y = 0; y < work->side; y++) {
            int64_t row = corner.row + y - layer->y.pad_begin;
            for (int x = 0; x < work->side; x++) {
                int64_t column = corner.column + x - layer->x.pad_begin;
                int64_t pixel = (corner.image * layer->y.input + row) * layer->x.input + column;
                bool is_inside = row >= 0 && row < layer->y.input && column >= 0 && column < layer->x.input;
                pixels[y * work->side + x] = is_inside ? layer->input + pixel * layer->channels : work->zeros;
            }
        }
        layer->loops->winograd_transform_input(work->size, pixels, layer->channels,
                                               points->inputs + i * work->tile_stride, work->input_point_stride);
    }
    points->is_first = points->block < 0;
    points->block = task->block;
}

/* One of as many pieces as there are points, which together cover most pixels of the next block. */
static Upcoming upcoming_input(const WinogradWork *work, const Task *task, int piece)
{
    const Layer *layer = work->layer;
    int64_t tiles = divide_up(task->count, work->side);
    Corner corner =
        tile_corner(work, smaller(task->first + task->count + piece / work->side * tiles, work->tasks.items - 1));
    int64_t row = larger(smaller(corner.row + piece % work->side - layer->y.pad_begin, layer->y.input - 1), 0);
    int64_t column = smaller(corner.column, layer->x.input);
    int64_t pixel = (corner.image * layer->y.input + row) * layer->x.input + column;
    return (Upcoming){layer->input + pixel * layer->channels,
                      smaller(tiles * work->size, layer->x.input - column) * layer->channels};
}

static void multiply_points(const WinogradWork *work, const Task *task, const Points *points, const Panel *panel)
{
    const int64_t floats = work->layer->channels * panel->width;
    const bool fetches_input = work->tasks.keeps_weights && !points->is_first && panel->first == 0;
    PixelProduct product = {
        .pixels = task->count,
        .filters = panel->width,
        .sources = points->sources,
        .runs = 1,
        .length = work->layer->channels,
        .weights = work->weights + panel->offset,
        .places = work->sum_places,
    };
    for (int point = 0; point < work->side * work->side; point++, product.weights += floats) {
        product.offset = point * work->input_point_stride;
        product.output = points->sums + point * work->sum_point_stride;
        product.upcoming = fetches_input ? upcoming_input(work, task, point)
                                         : upcoming_weights(&work->panels, work->weights,
                                                            panel->offset + (point + 1) * floats, floats);
        work->layer->loops->multiply(&product);
    }
}

static void transform_outputs(const WinogradWork *work, const Task *task, const Points *points, const Panel *panel)
{
    const Layer *layer = work->layer;
    WinogradSums sums = {
        .size = work->size,
        .point_stride = work->sum_point_stride,
        .filters = panel->filters,
        .output = layer->output,
        .row_stride = layer->x.output * layer->filters,
        .column_stride = layer->filters,
        .bias = layer->bias ? layer->bias + panel->first : NULL,
        .finish = &layer->finish,
    };
    for (int64_t i = 0; i < task->count; i++) {
        Corner corner = tile_corner(work, task->first + i);
        int64_t pixel = (corner.image * layer->y.output + corner.row) * layer->x.output + corner.column;
        sums.rows = (int)smaller(work->size, layer->y.output - corner.row);
        sums.columns = (int)smaller(work->size, layer->x.output - corner.column);
        sums.points = points->sums + work->sum_places[i];
        sums.place = pixel * layer->filters + panel->first;
        if (!layer->loops->winograd_transform_output(&sums))
            work->needs_direct_conv[corner.image] = true;
    }
}

/* To the tiles that lie side by side, a row of pixels at a time. */
static void apply_epilogue(const WinogradWork *work, const Task *task, const Panel *panel)
{
    const Layer *layer = work->layer;
    for (int64_t done = 0, tiles; done < task->count; done += tiles) {
        Corner corner = tile_corner(work, task->first + done);
        tiles = smaller(task->count - done, work->columns - corner.column / work->size);
        int64_t pixels = smaller(tiles * work->size, layer->x.output - corner.column);
        for (int64_t row = corner.row; row < smaller(corner.row + work->size, layer->y.output); row++)
            chain_apply(layer->epilogue, (corner.image * layer->y.output + row) * layer->x.output + corner.column,
                        pixels, panel->first, panel->filters);
    }
}

static void run_task(void *context, int64_t index, int worker)
{
    const WinogradWork *work = context;
    Task task = task_at(&work->tasks, index);
    Points *points = &work->points[worker];
    if (points->block != task.block)
        transform_inputs(work, &task, points);
    for (int64_t number = task.panel; number < task.panel_end; number++) {
        Panel panel = panel_at(&work->panels, number);
        multiply_points(work, &task, points, &panel);
        transform_outputs(work, &task, points, &panel);
        if (work->layer->epilogue)
            apply_epilogue(work, &task, &panel);
    }
}

/* An odd number of cache lines, so that what lies this far apart falls into different sets of the cache. */
static int64_t staggered_stride(int64_t floats)
{
    return (divide_up(floats, CACHE_LINE_FLOATS) | 1) * CACHE_LINE_FLOATS;
}

static void plan_blocks(WinogradWork *work, int64_t width)
{
    const Layer *layer = work->layer;
    int64_t fitting = BLOCK_FLOATS / (work->side * work->side * (layer->channels + width));
    int64_t light = smaller(larger(fitting / BLOCK_STEP, 1) * BLOCK_STEP, MAX_BLOCK_TILES);
    work->tasks = tasks_plan(layer->call->threads, &work->panels, layer->images * work->rows * work->columns,
                             (BlockSizes){light, larger(light, MIN_HEAVY_TILES)});
    work->tile_stride = round_up(layer->channels, CACHE_LINE_FLOATS);
    work->input_point_stride = staggered_stride(work->tasks.largest_block * work->tile_stride);
    work->sum_point_stride = staggered_stride(work->tasks.largest_block * width);
}

static void make_room(WinogradWork *work, int64_t width)
{
    const KernelCall *call = work->layer->call;
    int64_t tiles = work->tasks.largest_block;
    int64_t input_floats = work->side * work->side * work->input_point_stride;
    Workspaces spaces = workspaces_create(call->scratch, call->threads,
                                          input_floats + work->side * work->side * work->sum_point_stride);
    int64_t *places = ARENA_ARRAY(call->scratch, int64_t, tiles);
    for (int64_t i = 0; i < tiles; i++)
        places[i] = i * width;
    work->sum_places = places;
    work->points = ARENA_ARRAY(call->scratch, Points, threads_count(call->threads));
    for (int worker = 0; worker < threads_count(call->threads); worker++) {
        float *room = workspace(spaces, worker);
        work->points[worker] =
            (Points){room, room + input_floats, ARENA_ARRAY(call->scratch, const float *, tiles), -1};
        for (int64_t i = 0; i < tiles; i++)
            work->points[worker].sources[i] = room + i * work->tile_stride;
    }
}

/* The transforms would spread an infinity over its tile as NaN, and a huge pixel as a huge rounding error. An image
 * that has either is convolved again, directly. */
void run_winograd(const Layer *layer, int size)
{
    const KernelCall *call = layer->call;
    WinogradWork work = {
        .layer = layer,
        .size = size,
        .side = size + WINOGRAD_OVERLAP,
        .rows = divide_up(layer->y.output, size),
        .columns = divide_up(layer->x.output, size),
        .zeros = ARENA_ARRAY(call->scratch, float, layer->channels),
        .needs_direct_conv = ARENA_ARRAY(call->scratch, atomic_bool, layer->images),
    };
    work.panels = panels_describe(layer->loops, 1, layer->filters, work.side * work.side * layer->channels);
    work.weights = winograd_filters(layer, &work.panels, size);
    int64_t width = panel_at(&work.panels, 0).width;
    plan_blocks(&work, width);
    make_room(&work, width);
    threads_for(call->threads, work.tasks.count, run_task, &work);
    for (int64_t image = 0; image < layer->images; image++) {
        if (work.needs_direct_conv[image])
            run_direct_conv(layer, image, image + 1);
    }
}
