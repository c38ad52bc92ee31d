#include "kernels/cpu/fast/images/sweep.h"

#include <string.h>

enum {
    BLOCK_DEPTH = 512,             /* rows of a panel that all pixels of a block pass over before the next ones */
    LIGHT_BLOCK_FLOATS = 6 << 10,  /* of the input; they stay in the first-level cache from panel to panel */
    HEAVY_BLOCK_FLOATS = 96 << 10, /* and these in the second-level one */
    BLOCK_STEP = 24,               /* pixels, which every size of tile divides */
    MIN_LIGHT_PIXELS = 2 * BLOCK_STEP,
    MIN_HEAVY_PIXELS = 4 * BLOCK_STEP,
    MAX_BLOCK_PIXELS = 10 * BLOCK_STEP,
    FEW_CHANNELS = 32,         /* with fewer, a row of taps is read as one run */
    MIN_SHARED_WORK = 1 << 17, /* multiply-adds */
    MIN_WEIGHT_USES = 8,       /* reading a weight takes as long as so many multiply-adds */
};

/* Where the pixels of one block read and write. Each worker has its own. */
typedef struct PixelTable {
    const float **sources;
    int64_t *places;
    float *spare; /* for runs that lie partly in the padding */
    int64_t block;
    bool is_first; /* of the blocks that its worker takes */
} PixelTable;

typedef struct SweepWork {
    const Layer *layer;
    const Sweep *sweep;
    int64_t group_channels;
    int64_t run_taps, runs, run_length;
    const float *zeros;
    Tasks tasks;
    PixelTable *tables;
} SweepWork;

/* Positions that follow each other in a row. */
typedef struct Stretch {
    int64_t image, row, column, count;
} Stretch;

/* A run that starts at |column| of |row| and is not wholly within it. */
static const float *padded_run(const SweepWork *work, const float *row, int64_t column, float **spare)
{
    int64_t channels = work->layer->channels;
    int64_t begin = larger(column, 0);
    int64_t end = smaller(column + work->run_taps, work->sweep->x.input);
    if (begin >= end)
        return work->zeros;
    float *run = *spare;
    *spare += work->run_length;
    memset(run, 0, (size_t)work->run_length * sizeof(float));
    memcpy(run + (begin - column) * channels, row + begin * channels,
           (size_t)((end - begin) * channels) * sizeof(float));
    return run;
}

static void find_runs_in_row(const SweepWork *work, const float *row, int64_t column, int64_t count,
                             const float **sources, float **spare)
{
    const int64_t channels = work->layer->channels;
    const int64_t step = work->sweep->x.input_step;
    const int64_t last = work->sweep->x.input - work->run_taps;
    int64_t begin = 0;
    int64_t end = count;
    for (; begin < end && column + begin * step < 0; begin++)
        sources[begin] = padded_run(work, row, column + begin * step, spare);
    for (; begin < end && column + (end - 1) * step > last; end--)
        sources[end - 1] = padded_run(work, row, column + (end - 1) * step, spare);
    for (int64_t i = begin, at = (column + begin * step) * channels; i < end; i++, at += step * channels)
        sources[i] = row + at;
}

static void find_sources(const SweepWork *work, const Stretch *stretch, const float **sources, float **spare)
{
    const SweepAxis *y = &work->sweep->y;
    const SweepAxis *x = &work->sweep->x;
    for (int64_t tap_row = 0; tap_row < y->taps; tap_row++) {
        int64_t row = y->first_input + stretch->row * y->input_step + tap_row * y->tap_step;
        for (int64_t tap = 0; tap < x->taps; tap += work->run_taps, sources += work->tasks.largest_block) {
            if (row < 0 || row >= y->input) {
                for (int64_t i = 0; i < stretch->count; i++)
                    sources[i] = work->zeros;
                continue;
            }
            const float *pixels =
                work->layer->input + (stretch->image * y->input + row) * x->input * work->layer->channels;
            int64_t column = x->first_input + stretch->column * x->input_step + tap * x->tap_step;
            find_runs_in_row(work, pixels, column, stretch->count, sources, spare);
        }
    }
}

static void find_places(const Sweep *sweep, const Stretch *stretch, int64_t *places)
{
    const int64_t filters = sweep->panels.groups * sweep->panels.filters;
    const int64_t step = sweep->x.output_step * filters;
    int64_t row = stretch->image * sweep->y.output + sweep->y.first_output + stretch->row * sweep->y.output_step;
    int64_t place = (row * sweep->x.output + sweep->x.first_output + stretch->column * sweep->x.output_step) * filters;
    for (int64_t i = 0, count = stretch->count; i < count; i++, place += step)
        places[i] = place;
}

static void fill_table(const SweepWork *work, const Task *task, PixelTable *table)
{
    const Sweep *sweep = work->sweep;
    int64_t rows = task->first / sweep->x.positions;
    Stretch stretch = {sweep->first_image + rows / sweep->y.positions, rows % sweep->y.positions,
                       task->first % sweep->x.positions};
    float *spare = table->spare;
    for (int64_t done = 0; done < task->count; done += stretch.count, stretch.column = 0) {
        stretch.count = smaller(sweep->x.positions - stretch.column, task->count - done);
        find_sources(work, &stretch, table->sources + done, &spare);
        find_places(sweep, &stretch, table->places + done);
        if (++stretch.row == sweep->y.positions) {
            stretch.row = 0;
            stretch.image++;
        }
    }
    table->is_first = table->block < 0;
    table->block = task->block;
}

/* The last pixel of the input that a position reads, or one nearby. */
static int64_t last_pixel_read(const Sweep *sweep, int64_t position)
{
    const SweepAxis *y = &sweep->y;
    const SweepAxis *x = &sweep->x;
    int64_t rows = position / x->positions;
    int64_t row = y->first_input + rows % y->positions * y->input_step + larger((y->taps - 1) * y->tap_step, 0);
    int64_t column = x->first_input + position % x->positions * x->input_step;
    return ((sweep->first_image + rows / y->positions) * y->input + larger(smaller(row, y->input - 1), 0)) * x->input +
           larger(smaller(column, x->input - 1), 0);
}

/* What the next block will add to the input that this one reads, as far as it lies in one piece. */
static Upcoming upcoming_input(const SweepWork *work, const Task *task)
{
    int64_t next = smaller(task->first + task->count, work->tasks.items - 1);
    int64_t begin = last_pixel_read(work->sweep, next);
    int64_t end = last_pixel_read(work->sweep, smaller(next + task->count, work->tasks.items - 1));
    return (Upcoming){work->layer->input + begin * work->layer->channels,
                      larger(end - begin, 0) * work->layer->channels};
}

/* Goes down the panel in steps of about BLOCK_DEPTH rows: several short runs, or a piece of a long one. */
static void multiply_panel(const SweepWork *work, const Task *task, const PixelTable *table, const Panel *panel,
                           Upcoming input)
{
    const Sweep *sweep = work->sweep;
    int64_t piece = divide_up(work->run_length, divide_up(work->run_length, BLOCK_DEPTH));
    int64_t runs_together = larger(BLOCK_DEPTH / work->run_length, 1);
    PixelProduct product = {
        .pixels = task->count,
        .filters = panel->filters,
        .source_stride = work->tasks.largest_block,
        .weights = sweep->weights + panel->offset,
        .output = work->layer->output,
        .places = table->places,
        .first_filter = panel->group * sweep->panels.filters + panel->first,
    };
    product.bias = sweep->bias ? sweep->bias + product.first_filter : NULL;
    for (int64_t run = 0; run < work->runs; run += runs_together) {
        product.sources = table->sources + run * product.source_stride;
        product.runs = smaller(runs_together, work->runs - run);
        for (int64_t done = 0; done < work->run_length; done += piece) {
            product.offset = panel->group * work->group_channels + done;
            product.length = smaller(piece, work->run_length - done);
            bool is_last = run + product.runs == work->runs && done + product.length == work->run_length;
            product.finish = is_last ? &work->layer->finish : NULL;
            int64_t floats = product.runs * product.length * panel->width;
            int64_t before = product.weights - sweep->weights;
            product.upcoming = input.data ? upcoming_share(input, before, before + floats, sweep->panels.floats)
                                          : upcoming_weights(&sweep->panels, sweep->weights, before + floats, floats);
            work->layer->loops->multiply(&product);
            product.weights += floats;
            product.continues = true;
        }
    }
}

static void run_task(void *context, int64_t index, int worker)
{
    const SweepWork *work = context;
    const Sweep *sweep = work->sweep;
    Task task = task_at(&work->tasks, index);
    PixelTable *table = &work->tables[worker];
    if (table->block != task.block)
        fill_table(work, &task, table);
    Upcoming input = work->tasks.keeps_weights && !table->is_first ? upcoming_input(work, &task) : (Upcoming){0};
    int64_t filters = 0;
    int64_t filter_end = 0;
    for (int64_t number = task.panel; number < task.panel_end; number++) {
        Panel panel = panel_at(&sweep->panels, number);
        multiply_panel(work, &task, table, &panel, input);
        filters += panel.filters;
        filter_end = panel.group * sweep->panels.filters + panel.first + panel.filters;
    }
    if (work->layer->epilogue)
        chain_apply(work->layer->epilogue, table->places[0] / work->layer->filters, task.count, filter_end - filters,
                    filters);
}

static int64_t block_pixels(int64_t floats, int64_t pixel_floats, int64_t least)
{
    return smaller(larger(floats / pixel_floats / BLOCK_STEP * BLOCK_STEP, least), MAX_BLOCK_PIXELS);
}

static Tasks plan_tasks(const Layer *layer, const Sweep *sweep, const Threads *threads, int64_t pixels)
{
    int64_t pixel_floats =
        layer->channels * smaller(sweep->y.taps, sweep->y.input_step) * smaller(sweep->x.taps, sweep->x.input_step);
    BlockSizes sizes = {block_pixels(LIGHT_BLOCK_FLOATS, pixel_floats, MIN_LIGHT_PIXELS),
                        block_pixels(HEAVY_BLOCK_FLOATS, pixel_floats, MIN_HEAVY_PIXELS)};
    return tasks_plan(threads, &sweep->panels, pixels, sizes);
}

static PixelTable *create_tables(Arena *arena, const SweepWork *work, int count)
{
    size_t pixels = (size_t)work->tasks.largest_block;
    size_t spare_floats = work->run_taps > 1 ? pixels * (size_t)work->sweep->panels.depth : 0;
    PixelTable *tables = ARENA_ARRAY(arena, PixelTable, count);
    for (int i = 0; i < count; i++) {
        tables[i] = (PixelTable){
            .sources = arena_buffer(arena, pixels * (size_t)work->runs * sizeof(float *)),
            .places = arena_buffer(arena, pixels * sizeof(int64_t)),
            .spare = arena_buffer(arena, spare_floats * sizeof(float)),
            .block = -1,
        };
    }
    return tables;
}

void sweep_run(const Layer *layer, const Sweep *sweep)
{
    int64_t pixels = (sweep->image_end - sweep->first_image) * sweep->y.positions * sweep->x.positions;
    if (pixels == 0)
        return;
    Arena *scratch = layer->call->scratch;
    bool is_small = larger(pixels, MIN_WEIGHT_USES) < MIN_SHARED_WORK / sweep->panels.floats;
    Threads *threads = is_small ? NULL : layer->call->threads;
    bool joins_taps = sweep->panels.groups == 1 && sweep->x.tap_step == 1 && layer->channels < FEW_CHANNELS;
    SweepWork work = {
        .layer = layer,
        .sweep = sweep,
        .group_channels = layer->channels / sweep->panels.groups,
        .run_taps = joins_taps ? sweep->x.taps : 1,
        .tasks = plan_tasks(layer, sweep, threads, pixels),
    };
    work.runs = sweep->y.taps * sweep->x.taps / work.run_taps;
    work.run_length = work.run_taps * work.group_channels;
    work.zeros = ARENA_ARRAY(scratch, float, work.run_taps * layer->channels);
    work.tables = create_tables(scratch, &work, threads_count(threads));
    threads_for(threads, work.tasks.count, run_task, &work);
}
