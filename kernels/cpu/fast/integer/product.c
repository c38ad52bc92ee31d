#include "kernels/cpu/fast/integer/product.h"

#include <string.h>

#include "kernels/cpu/fast/integer/epilogue.h"
#include "kernels/cpu/fast/integer/split.h"

enum {
    BLOCK_ROWS = 24,            /* whose sums wait in the first-level cache for the epilogue */
    BAND_ROWS = 9 * BLOCK_ROWS, /* meet every panel before the next band does */
    CACHE_LINE = CACHE_LINE_FLOATS * sizeof(float),
    EPILOGUE_DEPTH = 32, /* the epilogue costs about as much as so many products */
};

typedef struct Work {
    const LevelProduct *product;
    const LevelPanels *panels;
    Epilogue epilogue;
    const int64_t *step_offsets;
    int64_t steps;
} Work;

typedef struct Band {
    _Alignas(CACHE_LINE) int32_t block_sums[BLOCK_ROWS * WIDEST_PANEL];
    int64_t first, rows;
    int64_t offsets[BAND_ROWS];
    uint32_t row_sums[BAND_ROWS];
} Band;

static void locate_rows(const LevelRows *rows, Band *band)
{
    int64_t x = band->first % rows->width;
    int64_t line = band->first / rows->width;
    for (int64_t i = 0; i < band->rows; x = 0, line++) {
        int64_t start = line / rows->height * rows->image_stride + line % rows->height * rows->y_stride;
        for (; x < rows->width && i < band->rows; x++)
            band->offsets[i++] = start + x * rows->x_stride;
    }
}

static void sum_rows(const LevelProduct *product, int64_t group, Band *band)
{
    const LevelRows *rows = &product->rows;
    LevelRuns runs = {rows->data + group * rows->group_stride, rows->run_offsets, rows->runs, rows->run_length};
    product->loops->sum_rows(&runs, band->offsets, band->rows, band->row_sums);
}

static LevelBlock describe_block(const Work *work, PanelPlace place, int64_t index)
{
    const LevelProduct *product = work->product;
    const LevelRows *rows = &product->rows;
    const uint8_t *panel = work->panels->data + index * work->panels->panel_bytes;
    return (LevelBlock){
        .levels = rows->data + (product->grouping == DEPTHWISE ? place.column : place.group * rows->group_stride),
        .step_offsets = work->step_offsets,
        .columns = place.columns,
        .steps = work->steps,
        .panel = panel,
        .surplus = work->panels->surpluses ? work->panels->surpluses[index] : (Surplus){0},
        .starts = work->epilogue.starts + index * product->loops->panel_width,
        .zeros = work->epilogue.zeros + index * product->loops->panel_width,
        .upcoming = panel + work->panels->panel_bytes,
    };
}

static void multiply_panel(const Work *work, Band *band, int64_t index)
{
    const LevelProduct *product = work->product;
    const IntegerLoops *loops = product->loops;
    PanelPlace place = panel_place(product, work->panels, index);
    LevelBlock block = describe_block(work, place, index);
    block.sums = band->block_sums;
    if (index + 1 < product->groups * work->panels->panels_in_group && product->grouping != DEPTHWISE)
        block.upcoming_stride =
            smaller(CACHE_LINE, divide_up(loops->panel_width * QUAD, divide_up(band->rows, loops->tile_rows)));
    int64_t upcoming_bytes = BLOCK_ROWS / loops->tile_rows * block.steps * block.upcoming_stride;
    OutputBlock out = {band->first, .column = place.column, .columns = place.columns, .panel = index};
    if (product->grouping == GROUPS_OF_ROWS)
        out.row += place.group * product->rows.count;
    else
        out.column += place.group * product->columns;

    for (int64_t row = 0; row < band->rows; row += BLOCK_ROWS, out.row += BLOCK_ROWS) {
        block.row_offsets = band->offsets + row;
        block.rows = out.rows = smaller(BLOCK_ROWS, band->rows - row);
        (product->grouping == DEPTHWISE ? loops->multiply_depthwise : loops->multiply)(&block);
        if (work->epilogue.needs_row_sums)
            loops->subtract_zeros(&block, band->row_sums + row);
        epilogue_apply(&work->epilogue, &out, block.sums);
        block.upcoming += upcoming_bytes;
    }
}

static void multiply_part(const void *context, const ProductPart *part, int worker)
{
    (void)worker;
    const Work *work = context;
    const LevelPanels *panels = work->panels;
    Band band;
    for (band.first = part->first_row; band.first < part->end_row; band.first += band.rows) {
        band.rows = smaller(BAND_ROWS, part->end_row - band.first);
        locate_rows(&work->product->rows, &band);
        for (int64_t index = part->first_panel; index < part->end_panel; index++) {
            if (work->epilogue.needs_row_sums && (index == part->first_panel || index % panels->panels_in_group == 0))
                sum_rows(work->product, index / panels->panels_in_group, &band);
            multiply_panel(work, &band, index);
        }
    }
}

static void list_steps(Work *work)
{
    const LevelRows *rows = &work->product->rows;
    int64_t steps_in_run = work->product->grouping == DEPTHWISE ? 1 : divide_up(rows->run_length, QUAD);
    work->steps = rows->runs * steps_in_run;
    int64_t *offsets = arena_buffer(work->product->call->scratch, (size_t)work->steps * sizeof *offsets);
    work->step_offsets = offsets;
    for (int64_t run = 0; run < rows->runs; run++)
        for (int64_t step = 0, start = rows->run_offsets[run]; step < steps_in_run; step++)
            *offsets++ = start + step * QUAD;
}

void level_product_run(const LevelProduct *product)
{
    Work work = {product, level_panels(product)};
    work.epilogue = epilogue_create(product, work.panels);
    list_steps(&work);
    const LevelRows *rows = &product->rows;
    int64_t panels = product->groups * work.panels->panels_in_group;
    int64_t depth = rows->runs * (product->grouping == DEPTHWISE ? 2 * QUAD : rows->run_length);
    ProductSplit split = {
        .rows = rows->count,
        .panels = panels,
        .tile_rows = product->loops->tile_rows,
        /* Fetching the weights takes as long as a few more rows would. */
        .cycles = (double)(rows->count + 8) * (double)panels * (double)(depth + EPILOGUE_DEPTH) / 2,
        .task = multiply_part,
        .context = &work,
    };
    split_product(product->call->threads, split);
    epilogue_finish(&work.epilogue);
}

bool level_product_needs_staging(const LevelProduct *product)
{
    int64_t read_together = product->grouping == DEPTHWISE ? product->loops->panel_width / QUAD : QUAD;
    return product->call->inputs[QUANTIZED_X].dtype != DTYPE_U8 || product->rows.run_length % read_together != 0;
}

void copy_as_unsigned(uint8_t *restrict to, const uint8_t *restrict from, int64_t count, DType dtype)
{
    if (dtype == DTYPE_U8) {
        memcpy(to, from, (size_t)count);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        to[i] = from[i] ^ SIGN_FLIP;
}
