#include "kernels/cpu/fast/integer/split.h"

enum {
    CYCLES_WORTH_A_THREAD = 3000,
    CYCLES_WORTH_BALANCING = 150000, /* a part starts with cold caches, so only long ones are cut again */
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
    if (threads == 1 || cycles < (double)threads * CYCLES_WORTH_A_THREAD)
        return threads == 1 ? 1 : larger(1, (int64_t)(cycles / CYCLES_WORTH_A_THREAD));
    double each = cycles / threads / CYCLES_WORTH_BALANCING;
    return threads * (each < MOST_PARTS_PER_THREAD ? larger(1, (int64_t)each) : MOST_PARTS_PER_THREAD);
}

void split_product(Threads *threads, ProductSplit split)
{
    int64_t wanted = count_parts(threads_count(threads), split.cycles);
    Parts parts = {split, divide_up(split.rows, split.tile_rows)};
    if (split.cuts_rows_first) {
        parts.row_parts = smaller(wanted, parts.tiles);
        parts.panel_parts = smaller(divide_up(wanted, parts.row_parts), split.panels);
    } else {
        parts.panel_parts = smaller(wanted, split.panels);
        parts.row_parts = smaller(divide_up(wanted, parts.panel_parts), parts.tiles);
    }
    threads_for(threads, parts.row_parts * parts.panel_parts, run_part, &parts);
}
