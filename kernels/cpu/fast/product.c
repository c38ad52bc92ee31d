#include "kernels/cpu/fast/product.h"

#include <string.h>

#include "kernels/cpu/fast/few_rows.h"

enum {
    /* A block of b, packed, stays in the second-level cache while a part's rows of a pass over it. */
    BLOCK_DEPTH = 256,
    WIDE_BLOCK_DEPTH = 384, /* for panels wider than a cache line, whose tiles take longer to load and store */
    DEEP_BLOCK_COLUMNS = 128,
    PART_ROWS = 384,    /* at most, if b is packed already; they stay in the second-level cache for the next columns */
    SHALLOW_DEPTH = 32, /* with few rows the time goes into reading b, which is faster in long rows */
    BLOCK_COLUMNS = 1024,
    FEW_ROWS = 24,
    BAND_ROWS = 4 * TILE_ROWS, /* finished together, and handed to the epilogue while still in the cache */
    MIN_TASK_WORK = 1 << 17,   /* multiply-adds */
};

#define COST_OF_READING_A 0.25 /* what a task pays to fetch its rows of a, in panels */
#define COST_OF_READING_B 8    /* and to fetch or pack its panels, in rows */

/* Into how many parts each batch is cut. */
typedef struct Cut {
    int64_t across, down;
} Cut;

typedef struct ProductWork {
    const Simd *simd;
    const Product *product;
    float *packed; /* all of b, block by block, or NULL */
    Workspaces panels;
    int64_t block_depth;
    int64_t panel_count, strip_count; /* across and down c */
    Cut cut;
} ProductWork;

/* The part of one batch that a task computes. */
typedef struct Part {
    int64_t batch, offsets[WALK_OPERANDS];
    int64_t row, rows, column, columns;
} Part;

static void pack_matrix(const Simd *simd, Matrix b, int64_t depth, int64_t columns, float *panels)
{
    if (b.column_stride == 1) {
        simd->pack_rows(&b, depth, columns, panels);
        return;
    }
    int64_t width = simd->panel_width;
    for (int64_t column = 0; column < columns; column += width) {
        Tile panel = {panels + column * depth, width, depth, smaller(width, columns - column)};
        if (panel.columns < width)
            memset(panel.data, 0, (size_t)(depth * width) * sizeof(float));
        Matrix source = matrix_at(b, 0, column);
        copy_matrix(&source, &panel);
    }
}

/* Where the panels for rows [first, first + depth) and the columns from |column| on start in a b packed as a whole. */
static float *packed_panels(const ProductWork *work, int64_t first, int64_t depth, int64_t column)
{
    return work->packed + first * work->panel_count * work->simd->panel_width + column * depth;
}

static void pack_whole_blocks(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const ProductWork *work = context;
    const Product *product = work->product;
    for (int64_t first = begin * work->block_depth; first < end * work->block_depth; first += work->block_depth) {
        int64_t depth = smaller(work->block_depth, product->depth - first);
        pack_matrix(work->simd, matrix_at(product->b, first, 0), depth, product->c.columns,
                    packed_panels(work, first, depth, 0));
    }
}

static void use_cache(ProductWork *work, Threads *threads, WeightCache *cache)
{
    const Product *product = work->product;
    work->packed = cache->packed;
    if (work->packed)
        return;
    int64_t width = work->panel_count * work->simd->panel_width;
    work->packed = arena_buffer(cache->arena, (size_t)(product->depth * width) * sizeof(float));
    parallel_ranges(threads, divide_up(product->depth, work->block_depth), work->block_depth * width, pack_whole_blocks,
                    work);
    cache->packed = work->packed;
}

static const float *find_panels(const ProductWork *work, const Part *part, int64_t first, int64_t depth, int worker)
{
    const Product *product = work->product;
    if (work->packed)
        return packed_panels(work, first, depth, part->column);
    float *panels = workspace(work->panels, worker);
    if (product->patches.data) {
        Patches patches = product->patches;
        patches.data += part->offsets[1];
        patches.tap_offsets += first;
        work->simd->pack_patches(&patches, depth, part->column, part->columns, panels);
    } else {
        Matrix b = matrix_at(product->b, first, part->column);
        b.data += part->offsets[1];
        pack_matrix(work->simd, b, depth, part->columns, panels);
    }
    return panels;
}

/* The block of cached weights after this one comes from main memory, so each band asks for its share early. */
static void announce_next_block(const ProductWork *work, const Part *part, int64_t first, int64_t band, Block *block)
{
    const Product *product = work->product;
    int64_t column = part->column;
    first += work->block_depth;
    if (first >= product->depth) {
        first = 0;
        column += part->columns;
    }
    if (column == product->c.columns && part->row + part->rows < product->c.rows)
        column = 0;
    int64_t depth = smaller(work->block_depth, product->depth - first);
    int64_t width = work->simd->panel_width;
    int64_t count = depth * divide_up(smaller(part->columns, product->c.columns - column), width) * width;
    int64_t begin = count * band / part->rows;
    block->upcoming = packed_panels(work, first, depth, column) + begin;
    block->upcoming_count = count * (band + block->c.rows) / part->rows - begin;
}

static void multiply_block(const ProductWork *work, const Part *part, int64_t first, int worker)
{
    const Product *product = work->product;
    Block block = {.depth = smaller(work->block_depth, product->depth - first), .continues = first > 0};
    block.panels = find_panels(work, part, first, block.depth, worker);
    block.panel_stride = block.depth * work->simd->panel_width;
    /* A few rows beside packed weights are activations, which are in the cache already. */
    bool fetches_rows = product->a.column_stride == 1 && (!work->packed || product->c.rows > PART_ROWS);
    float *c = product->c.data + part->batch * product->c_batch_stride + part->column;
    for (int64_t band = 0; band < part->rows; band += block.c.rows) {
        int64_t row = part->row + band;
        int64_t left = part->rows - band;
        block.a = matrix_at(product->a, row, first);
        block.rows_ahead = fetches_rows ? left : 0;
        block.a.data += part->offsets[0];
        block.c = (Tile){c + row * product->c.row_stride, product->c.row_stride,
                         left < BAND_ROWS + TILE_ROWS ? left : BAND_ROWS, part->columns};
        block.row_starts = product->row_starts ? product->row_starts + part->offsets[2] + row : NULL;
        if (work->packed && part->rows > FEW_ROWS)
            announce_next_block(work, part, first, band, &block);
        work->simd->multiply(&block);
        if (product->epilogue && first + block.depth == product->depth)
            chain_apply(product->epilogue, part->batch * product->c.rows + row, block.c.rows, part->column,
                        part->columns);
    }
}

static void run_part(void *context, int64_t index, int worker)
{
    const ProductWork *work = context;
    const Product *product = work->product;
    int64_t across = index % work->cut.across;
    int64_t down = index / work->cut.across % work->cut.down;
    int64_t width = work->simd->panel_width;
    Part part = {
        .batch = index / work->cut.down / work->cut.across,
        .row = share_start(work->strip_count, work->cut.down, down) * TILE_ROWS,
        .column = share_start(work->panel_count, work->cut.across, across) * width,
    };
    int64_t row_end = share_start(work->strip_count, work->cut.down, down + 1) * TILE_ROWS;
    int64_t column_end = share_start(work->panel_count, work->cut.across, across + 1) * width;
    part.rows = smaller(row_end, product->c.rows) - part.row;
    part.columns = smaller(column_end, product->c.columns) - part.column;
    walk_offsets(&product->batches, part.batch, part.offsets);
    int64_t first = 0;
    do {
        multiply_block(work, &part, first, worker);
        first += work->block_depth;
    } while (first < product->depth);
}

/* Roughly how long the busiest thread takes, counted in rows of one panel. */
static double estimate_time(const ProductWork *work, Cut cut, int threads)
{
    int64_t rounds = divide_up(walk_count(&work->product->batches) * cut.across * cut.down, threads);
    double panels = (double)divide_up(work->panel_count, cut.across) + COST_OF_READING_A;
    double rows = (double)(divide_up(work->strip_count, cut.down) * TILE_ROWS + COST_OF_READING_B);
    return (double)rounds * panels * rows;
}

static int64_t deepest_block(const Simd *simd)
{
    return simd->panel_width > CACHE_LINE_FLOATS ? WIDE_BLOCK_DEPTH : BLOCK_DEPTH;
}

/* Each cut down reads b again, and each cut across reads a again. */
static Cut choose_cut(const ProductWork *work, int threads)
{
    int64_t block_floats = deepest_block(work->simd) * DEEP_BLOCK_COLUMNS;
    int64_t widest = smaller(block_floats / work->block_depth, BLOCK_COLUMNS) / work->simd->panel_width;
    Cut best = {divide_up(work->panel_count, widest), work->packed ? divide_up(work->product->c.rows, PART_ROWS) : 1};
    const Cut fewest = best;
    for (int64_t multiple = 1; multiple <= threads; multiple *= 2) {
        int64_t down = smaller(round_up(fewest.down, multiple), work->strip_count);
        int64_t layers = walk_count(&work->product->batches) * down;
        int64_t tasks = round_up(layers * fewest.across, threads);
        Cut cut = {smaller(tasks / layers, work->panel_count), down};
        if (estimate_time(work, cut, threads) < estimate_time(work, best, threads))
            best = cut;
    }
    return best;
}

void product_run(const Simd *simd, Threads *threads, Arena *scratch, const Product *product)
{
    int64_t batches = walk_count(&product->batches);
    int64_t depth = larger(product->depth, 1);
    bool is_shallow = product->c.rows <= FEW_ROWS && !product->cache && product->b.column_stride == 1;
    ProductWork work = {
        .simd = simd,
        .product = product,
        .block_depth = divide_up(depth, divide_up(depth, is_shallow ? SHALLOW_DEPTH : deepest_block(simd))),
        .panel_count = divide_up(product->c.columns, simd->panel_width),
        .strip_count = divide_up(product->c.rows, TILE_ROWS),
    };
    if (product->cache)
        use_cache(&work, threads, product->cache);
    if (work.packed && has_few_rows(product)) {
        few_rows_run(simd, threads, product, work.packed, work.block_depth);
        return;
    }
    if (batches * product->c.rows * product->c.columns < 2 * MIN_TASK_WORK / depth)
        threads = NULL;
    work.cut = choose_cut(&work, threads_count(threads));
    Arena *arena = arena_create(scratch);
    if (!work.packed) {
        int64_t columns = divide_up(work.panel_count, work.cut.across) * simd->panel_width;
        work.panels = workspaces_create(arena, threads, columns * work.block_depth + OVERRUN);
    }
    threads_for(threads, batches * work.cut.across * work.cut.down, run_part, &work);
    arena_destroy(arena);
}

void fast_sgemm(Threads *threads, Arena *scratch, int64_t m, int64_t n, int64_t k, Matrix a, Matrix b, float *c,
                int64_t c_stride)
{
    if (m == 0 || n == 0)
        return;
    Product product = {.depth = k, .a = a, .b = b, .c = {c, c_stride, m, n}, .batches = WALK_START};
    product_run(simd_variant(0), threads, scratch, &product);
}
