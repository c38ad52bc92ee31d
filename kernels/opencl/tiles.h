/* How the sums of a matrix product are cut into tiles, each the work of one group. */
#ifndef REFOLD_KERNELS_OPENCL_TILES_H
#define REFOLD_KERNELS_OPENCL_TILES_H

#include "kernels/opencl/launch.h"

int64_t count_tiles(const ProductArguments *product, int64_t tile_rows, int64_t tile_columns);

/* The height of a tile of product_cpu. */
int cpu_tile_rows(const Device *device, const ProductArguments *product);

/* A shape of tile for product_gpu, which says what its depth and its runs are. */
typedef struct GpuTile {
    int rows, columns, depth, run;
    int cost; /* an estimate of the time of a multiply-add, where that in the largest tile is 100 */
} GpuTile;

enum {
    GPU_TILE_COUNT = 5
};

/* Their depths are for 32-bit sums. */
extern const GpuTile gpu_tiles[GPU_TILE_COUNT];

/* The tile with which the busiest compute unit ends first. */
GpuTile choose_gpu_tile(const Device *device, const ProductArguments *product, DType sums);

#endif
