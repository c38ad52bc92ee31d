#include "kernels/cpu/fast/few_rows.h"

enum {
    LEAST_TASK_FLOATS = 1 << 14, /* of b; fewer are read sooner than another core can join in */
    USUAL_TASK_FLOATS = 1 << 17, /* beyond one task for each thread, more of them even out the threads' speeds */
};

typedef struct FewRowsWork {
    const Simd *simd;
    const Product *product;
    const float *packed;
    int64_t block_depth, panel_count, task_count;
} FewRowsWork;

bool has_few_rows(const Product *product)
{
    return product->c.rows <= TILE_ROWS && product->depth > 0 && walk_count(&product->batches) == 1 &&
           !product->row_starts;
}

static void multiply_columns(void *context, int64_t index, int worker)
{
    (void)worker;
    const FewRowsWork *work = context;
    const Product *product = work->product;
    int64_t width = work->simd->panel_width;
    int64_t column = share_start(work->panel_count, work->task_count, index) * width;
    int64_t end = smaller(share_start(work->panel_count, work->task_count, index + 1) * width, product->c.columns);
    Block block = {.c = {product->c.data + column, product->c.row_stride, product->c.rows, end - column}};
    for (int64_t first = 0; first < product->depth; first += work->block_depth) {
        block.a = matrix_at(product->a, 0, first);
        block.depth = smaller(work->block_depth, product->depth - first);
        block.panels = work->packed + first * work->panel_count * width + column * block.depth;
        block.panel_stride = block.depth * width;
        block.continues = first > 0;
        work->simd->multiply_few_rows(&block);
    }
    if (product->epilogue)
        chain_apply(product->epilogue, 0, product->c.rows, column, end - column);
}

static int64_t count_tasks(const Product *product, int64_t panel_count, int threads)
{
    int64_t floats = product->depth * product->c.columns;
    int64_t rounds = threads == 1 ? 1 : larger(floats / USUAL_TASK_FLOATS / threads, 1);
    int64_t most = smaller(larger(floats / LEAST_TASK_FLOATS, 1), panel_count);
    return smaller(rounds * threads, most);
}

void few_rows_run(const Simd *simd, Threads *threads, const Product *product, const float *packed, int64_t block_depth)
{
    FewRowsWork work = {simd, product, packed, block_depth, divide_up(product->c.columns, simd->panel_width)};
    work.task_count = count_tasks(product, work.panel_count, threads_count(threads));
    threads_for(threads, work.task_count, multiply_columns, &work);
}
