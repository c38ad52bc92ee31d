#include "kernels/cpu/fast/integer/split.h"

enum {
    CYCLES_WORTH_A_THREAD = 2000,
    CYCLES_WORTH_BALANCING = 500000, /* a part starts with cold caches, so only long ones are cut again */
    FEWEST_ROWS = 48,
    MOST_PARTS_PER_THREAD = 4,
};

typedef struct Parts {
    ProductSplit split;
    int64_t tiles, row_parts, panel_parts;
} Parts;

static void run_part(void *context, int64_t index, int worker)
{
    const Parts *parts = context;
    const ProductSplit *split = &parts->split;
    int64_t down = index / parts->panel_parts;
    int64_t across = index % parts->panel_parts;
    ProductPart part = {
        .first_row = parts->tiles * down / parts->row_parts * split->tile_rows,
        .end_row = smaller(parts->tiles * (down + 1) / parts->row_parts * split->tile_rows, split->rows),
        .first_panel = split->panels * across / parts->panel_parts,
        .end_panel = split->panels * (across + 1) / parts->panel_parts,
    };
    split->task(split->context, &part, worker);
}

static int64_t count_parts(int threads, double cycles)
{
    if (threads == 1)
        return 1;
    if (cycles < (double)threads * CYCLES_WORTH_A_THREAD)
        return larger(1, (int64_t)(cycles / CYCLES_WORTH_A_THREAD));
    double each = cycles / threads / CYCLES_WORTH_BALANCING;
    return threads * (each < MOST_PARTS_PER_THREAD ? larger(1, (int64_t)each) : MOST_PARTS_PER_THREAD);
}

/* Once each worker has a part, they get equal numbers of parts, of twice the fewest rows. */
static int64_t most_row_parts(int64_t rows, int workers)
{
    int64_t parts = rows / FEWEST_ROWS;
    return parts < workers ? parts : workers * larger(1, parts / workers / 2);
}

/* A thread that keeps its rows from one layer to the next finds them in its cache, and weights can be fetched ahead. So
 * rows are cut first, as long as each part has enough of them to be worth its pass over the weights. */
void split_product(Threads *threads, ProductSplit split)
{
    int workers = threads_count(threads);
    int64_t wanted = count_parts(workers, split.cycles);
    Parts parts = {split, divide_up(split.rows, split.tile_rows)};
    parts.row_parts = larger(1, smaller(wanted, most_row_parts(split.rows, workers)));
    parts.panel_parts = smaller(divide_up(wanted, parts.row_parts), split.panels);
    int64_t busy_workers = smaller(wanted, workers);
    if (parts.row_parts * parts.panel_parts < busy_workers) /* there are too few panels */
        parts.row_parts = smaller(divide_up(busy_workers, parts.panel_parts), parts.tiles);
    threads_for(threads, parts.row_parts * parts.panel_parts, run_part, &parts);
}
