/* How the sums of a matrix product are cut into tiles, each the work of one group. */
#ifndef REFOLD_KERNELS_OPENCL_TILES_H
#define REFOLD_KERNELS_OPENCL_TILES_H

#include "kernels/opencl/launch.h"

int64_t count_tiles(const ProductArguments *product, int64_t tile_rows, int64_t tile_columns);

/* A tile of product_gpu, and the sums of it that one work-item holds. */
typedef struct TileShape {
    int rows, columns, own_rows, own_columns;
} TileShape;

typedef struct GpuTile {
    TileShape shape;
    int group_size, slab_depth;
} GpuTile;

enum {
    MOST_CANDIDATES = 4
};

typedef struct GpuTiles {
    GpuTile items[MOST_CANDIDATES];
    int count;
} GpuTiles;

/* Into how many parts product_gpu splits the depth, for a product that would leave the device idle. This decides the
 * bits of the sums, so it follows from the shape and the device alone. */
int depth_split(const Device *device, const ProductArguments *product, DType sums);

/* At least one tile with that split, for groups no larger than the job's. All give the same bits, and the first is the
 * best guess. |factors| is the type that local memory holds. */
GpuTiles candidate_tiles(const Job *job, const ProductArguments *product, DType factors, int split);

#endif
