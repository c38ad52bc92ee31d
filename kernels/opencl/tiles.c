#include "kernels/opencl/tiles.h"

enum {
    TILES_PER_UNIT = 4,       /* so that a CPU's cores end at about the same time */
    MOST_WIDE_SUMS = 64 * 64, /* more 64-bit sums do not fit a GPU's registers */
};

int64_t count_tiles(const ProductArguments *product, int64_t tile_rows, int64_t tile_columns)
{
    return product->batches.count * divide_up(product->rows, tile_rows) * divide_up(product->columns, tile_columns);
}

/* Every tile packs its columns of b anew, so tiles are as tall as the cores' balance allows. */
int cpu_tile_rows(const Device *device, const ProductArguments *product)
{
    int64_t parts = divide_up(product->rows, CPU_TILE_ROWS);
    int64_t strips = count_tiles(product, product->rows, CPU_TILE_COLUMNS);
    while (parts * strips < (int64_t)device->compute_units * TILES_PER_UNIT &&
           product->rows / (parts + 1) >= CPU_TILE_ROWS / TILES_PER_UNIT)
        parts++;
    return (int)divide_up(divide_up(product->rows, parts), CPU_BLOCK_ROWS) * CPU_BLOCK_ROWS;
}

const GpuTile gpu_tiles[GPU_TILE_COUNT] = {
    {128, 128, 8, 4, 100}, {128, 64, 16, 4, 112}, {64, 128, 16, 4, 112}, {64, 64, 16, 4, 135}, {32, 32, 32, 2, 260},
};

GpuTile choose_gpu_tile(const Device *device, const ProductArguments *product, DType sums)
{
    bool is_wide = dtype_size(sums) > (int)sizeof(float);
    GpuTile best = {0};
    int64_t best_time = INT64_MAX;
    for (size_t i = 0; i < GPU_TILE_COUNT; i++) {
        GpuTile tile = gpu_tiles[i];
        int64_t turns = divide_up(count_tiles(product, tile.rows, tile.columns), device->compute_units);
        int64_t time = turns * tile.rows * tile.columns * tile.cost;
        if (time < best_time && (!is_wide || tile.rows * tile.columns <= MOST_WIDE_SUMS)) {
            best = tile;
            best_time = time;
        }
    }
    if (is_wide)
        best.depth /= 2;
    return best;
}
