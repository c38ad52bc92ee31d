#include "kernels/opencl/tiles.h"

enum {
    ITEMS_PER_UNIT = 256, /* with fewer, a GPU cannot hide the time that its reads take */
    FEWEST_OWN_SUMS = 4 * 4,
    MOST_SPLIT = 8,
    SHORTEST_PART = 32,  /* of a split depth */
    SHALLOWEST_SLAB = 8, /* STRETCH in cl/slabs.h */
    PART_IN_SLAB = 16,   /* the depths that a work-item multiplies between two barriers, where there is room */
    MOST_FETCHED = 16,   /* elements that a work-item holds for the next slab */
    WIDEST_READ = 4,
};

int64_t count_tiles(const ProductArguments *product, int64_t tile_rows, int64_t tile_columns)
{
    return product->batches.count * divide_up(product->rows, tile_rows) * divide_up(product->columns, tile_columns);
}

/* Larger tiles read less for each multiply-add, so they come first. Each split has one for the smallest group. */
static const TileShape shapes[] = {
    {128, 128, 8, 8}, {64, 128, 4, 8}, {128, 64, 8, 4}, {64, 64, 4, 4}, {64, 64, 8, 8}, {64, 64, 8, 4}, {32, 64, 4, 4},
    {32, 32, 4, 4},   {32, 32, 8, 4},  {16, 64, 4, 4},  {16, 32, 4, 4}, {16, 16, 4, 4}, {8, 16, 4, 4},
};

/* For where compiling costs more than running, and for 64-bit sums, which need twice the registers and local memory. */
static const GpuTile modest_tile = {{32, 32, 4, 4}, MIN_GROUP_SIZE, SHALLOWEST_SLAB};

static bool keeps_to_modest_tile(const Device *device, DType dtype)
{
    return device->prefers_general || dtype_size(dtype) > (int)sizeof(float);
}

int depth_split(const Device *device, const ProductArguments *product, DType sums)
{
    if (keeps_to_modest_tile(device, sums))
        return 1;
    int64_t items = count_tiles(product, 1, 1) / FEWEST_OWN_SUMS;
    int split = 1;
    while (split < MOST_SPLIT && items * split < (int64_t)device->compute_units * ITEMS_PER_UNIT &&
           product->depth >= 2 * split * SHORTEST_PART)
        split *= 2;
    return split;
}

/* Two slabs, and where the epilogue's operands have each row. */
static bool fits_local_memory(const GpuTile *tile, DType factors)
{
    int slab = tile->slab_depth * (tile->shape.rows + tile->shape.columns + 2 * SLAB_PADDING);
    return 2 * slab * dtype_size(factors) + tile->shape.rows * MAX_OPERANDS * (int)sizeof(int) <= LOCAL_BYTES;
}

/* Sums in half are as long as a slab, whose depth therefore decides their bits. */
static GpuTile complete_tile(TileShape shape, DType factors, int split)
{
    int team = shape.rows / shape.own_rows * (shape.columns / shape.own_columns);
    GpuTile tile = {shape, team * split, PART_IN_SLAB * split};
    int64_t shallowest =
        larger(SHALLOWEST_SLAB, tile.group_size * WIDEST_READ / (int)smaller(shape.rows, shape.columns));
    while (factors != DTYPE_F16 && tile.slab_depth > shallowest &&
           (tile.slab_depth * (shape.rows + shape.columns) > MOST_FETCHED * tile.group_size ||
            !fits_local_memory(&tile, factors)))
        tile.slab_depth /= 2;
    return tile;
}

/* Not if half the tile would lie outside the product, or half the device would have no tile. */
static bool suits_product(const Device *device, TileShape shape, const ProductArguments *product)
{
    return product->rows > shape.rows / 2 && product->columns > shape.columns / 2 &&
           count_tiles(product, shape.rows, shape.columns) > device->compute_units / 2;
}

static int64_t padded_sums(TileShape shape, const ProductArguments *product)
{
    return count_tiles(product, shape.rows, shape.columns) * shape.rows * shape.columns;
}

GpuTiles candidate_tiles(const Job *job, const ProductArguments *product, DType factors, int split)
{
    if (keeps_to_modest_tile(job->device, factors))
        return (GpuTiles){{modest_tile}, 1};
    GpuTiles suited = {0};
    GpuTile tightest = {0};
    for (size_t i = 0; i < COUNT_OF(shapes) && suited.count < MOST_CANDIDATES; i++) {
        GpuTile tile = complete_tile(shapes[i], factors, split);
        if (tile.group_size < MIN_GROUP_SIZE || tile.group_size > job->group_size || !fits_local_memory(&tile, factors))
            continue;
        if (suits_product(job->device, tile.shape, product))
            suited.items[suited.count++] = tile;
        if (!tightest.group_size || padded_sums(tile.shape, product) <= padded_sums(tightest.shape, product))
            tightest = tile;
    }
    return suited.count ? suited : (GpuTiles){{tightest}, 1};
}
