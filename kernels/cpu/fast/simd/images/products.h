/* The core of a convolution: a few pixels times a panel of filters, with all their sums in registers. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_IMAGES_PRODUCTS_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_IMAGES_PRODUCTS_H

#include "kernels/cpu/fast/simd/images/finish.h"

enum {
    PANEL_VECTORS = LANES == 8 ? 2 : 4, /* AVX2 has half the registers of the others */
    MAX_SUMS = 6 * PANEL_VECTORS,
    MAX_TILE_PIXELS = 8, /* each needs a register for its address */
    FEW_PIXELS = 4,
    FLOAT_BYTES = sizeof(float),
};

/* Pixels of a product that are computed together. */
typedef struct PixelTile {
    int64_t first, count;
    const char *upcoming; /* one line is fetched for each factor */
    int64_t upcoming_step;
} PixelTile;

/* A tile that has fewer pixels than its kernel computes the last one again. Only a kernel for one gets fewer than two.
 */
INLINE int64_t pixel_at(const PixelTile *tile, const int index)
{
    return tile->first + (index < 2 ? index : smaller(index, tile->count - 1));
}

INLINE Vec load_filters(const LooseFloat *from, const int vector, const int vectors, int64_t last_lanes)
{
    return vector + 1 < vectors ? load(from + vector * LANES) : load_first(from + vector * LANES, last_lanes);
}

INLINE void start_sums(const PixelProduct *product, const PixelTile *tile, Vec *sums, const int pixels,
                       const int vectors)
{
    const int64_t last_lanes = product->filters - (vectors - 1) * LANES;
    if (product->continues) {
        UNROLLED
        for (int i = 0; i < pixels; i++) {
            const float *from = product->output + product->places[pixel_at(tile, i)] + product->first_filter;
            UNROLLED
            for (int j = 0; j < vectors; j++)
                sums[i * vectors + j] = load_filters(from, j, vectors, last_lanes);
        }
        return;
    }
    UNROLLED
    for (int j = 0; j < vectors; j++) {
        Vec start = product->bias ? load_filters(product->bias, j, vectors, last_lanes) : (Vec){0};
        UNROLLED
        for (int i = 0; i < pixels; i++)
            sums[i * vectors + j] = start;
    }
}

INLINE void add_products(const PixelProduct *product, const PixelTile *tile, Vec *sums, const int pixels,
                         const int vectors)
{
    const float *weights = product->weights;
    const float *const *sources = product->sources;
    const char *upcoming = tile->upcoming;
    const int64_t upcoming_step = tile->upcoming_step;
    const int64_t end = product->offset + product->length;
    for (int64_t run = product->runs; run > 0; run--, sources += product->source_stride) {
        const float *factors[MAX_TILE_PIXELS];
        UNROLLED
        for (int i = 0; i < pixels; i++)
            factors[i] = sources[pixel_at(tile, i)] + end;
        int64_t at = -product->length;
        do {
            if (pixels * vectors > MAX_SUMS / 2) {
                __builtin_prefetch(upcoming, 0, 2);
                upcoming += upcoming_step;
            }
            UNROLLED
            for (int i = 0; i < pixels; i++) {
                UNROLLED
                for (int j = 0; j < vectors; j++)
                    sums[i * vectors + j] =
                        fused(splat(factors[i][at]), load(weights + j * LANES), sums[i * vectors + j]);
            }
            weights += vectors * LANES;
        } while (++at);
    }
}

INLINE void store_sums(const PixelProduct *product, const PixelTile *tile, Vec *sums, const int pixels,
                       const int vectors)
{
    const int64_t last_lanes = product->filters - (vectors - 1) * LANES;
    const Finish *finish = product->finish;
    if (finish && finish->residual) {
        UNROLLED
        for (int i = 0; i < pixels; i++) {
            const float *from = finish->residual + product->places[pixel_at(tile, i)] + product->first_filter;
            UNROLLED
            for (int j = 0; j < vectors; j++)
                sums[i * vectors + j] += load_filters(from, j, vectors, last_lanes);
        }
    }
    if (finish)
        activate(finish, sums, pixels * vectors);
    float *output = product->output + product->first_filter;
    const int64_t *places = product->places;
    UNROLLED
    for (int i = 0; i < pixels; i++) {
        float *to = output + places[pixel_at(tile, i)];
        UNROLLED
        for (int j = 0; j + 1 < vectors; j++)
            store(to + j * LANES, sums[i * vectors + j]);
        store_first(to + (vectors - 1) * LANES, sums[i * vectors + vectors - 1], last_lanes);
    }
}

/* Fetches a tile's part of the output or the residual while its sums are computed. */
INLINE void prefetch_places(const PixelProduct *product, const PixelTile *tile, const float *image, const int pixels,
                            const int vectors)
{
    UNROLLED
    for (int i = 0; i < pixels; i++) {
        const float *from = image + product->places[pixel_at(tile, i)] + product->first_filter;
        UNROLLED
        for (int at = 0; at < vectors * LANES; at += CACHE_LINE_FLOATS)
            __builtin_prefetch(from + at, 0, 3);
    }
}

/* |pixels| and |vectors| are constants, so that the sums stay in registers. */
INLINE void multiply_tile(const PixelProduct *product, const PixelTile *shared, const int pixels, const int vectors)
{
    const PixelTile tile = *shared;
    Vec sums[MAX_SUMS];
    if (product->finish && product->finish->residual)
        prefetch_places(product, &tile, product->finish->residual, pixels, vectors);
    prefetch_places(product, &tile, product->output, pixels, vectors);
    start_sums(product, &tile, sums, pixels, vectors);
    add_products(product, &tile, sums, pixels, vectors);
    store_sums(product, &tile, sums, pixels, vectors);
}

#define MOST_PIXELS(vectors) (MAX_SUMS / (vectors) < MAX_TILE_PIXELS ? MAX_SUMS / (vectors) : MAX_TILE_PIXELS)

typedef void TileKernel(const PixelProduct *product, const PixelTile *tile);

/* For panels of one width. */
typedef struct TileKernels {
    int most;
    TileKernel *one, *few, *all_but_one, *all;
} TileKernels;

#define TILE_KERNEL(name, pixels, vectors)                                           \
    static void name##_##vectors(const PixelProduct *product, const PixelTile *tile) \
    {                                                                                \
        multiply_tile(product, tile, pixels, vectors);                               \
    }
#define TILE_KERNELS(vectors)                                                                          \
    TILE_KERNEL(one, 1, vectors)                                                                       \
    TILE_KERNEL(few, FEW_PIXELS, vectors)                                                              \
    TILE_KERNEL(all_but_one, MOST_PIXELS(vectors) - 1, vectors)                                        \
    TILE_KERNEL(all, MOST_PIXELS(vectors), vectors)                                                    \
    static const TileKernels tiles_of_##vectors = {MOST_PIXELS(vectors), one_##vectors, few_##vectors, \
                                                   all_but_one_##vectors, all_##vectors};

TILE_KERNELS(1)
TILE_KERNELS(2)
#if LANES == 8
static const TileKernels *const tiles_by_width[PANEL_VECTORS] = {&tiles_of_1, &tiles_of_2};
#else
TILE_KERNELS(3)
TILE_KERNELS(4)
static const TileKernels *const tiles_by_width[PANEL_VECTORS] = {&tiles_of_1, &tiles_of_2, &tiles_of_3, &tiles_of_4};
#endif

INLINE TileKernel *kernel_for(const TileKernels *kernels, int64_t pixels)
{
    if (pixels > FEW_PIXELS)
        return pixels == kernels->most ? kernels->all : kernels->all_but_one;
    return pixels == 1 ? kernels->one : kernels->few;
}

/* The tiles share the pixels evenly, since a small one would wait on its own sums. */
static void multiply_pixels(const PixelProduct *product)
{
    const TileKernels *kernels = tiles_by_width[(product->filters - 1) / LANES];
    const int64_t tiles = divide_up(product->pixels, kernels->most);
    const int64_t depth = product->runs * product->length;
    const int64_t fewest = product->pixels / tiles;
    const int64_t larger_tiles = product->pixels % tiles;
    PixelTile tile = {.upcoming = (const char *)product->weights};
    if (product->upcoming_count) {
        tile.upcoming = (const char *)product->upcoming;
        tile.upcoming_step =
            smaller(product->upcoming_count * FLOAT_BYTES / (tiles * depth), CACHE_LINE_FLOATS * FLOAT_BYTES);
    }
    for (int64_t index = 0; index < tiles; index++) {
        tile.count = fewest + (index < larger_tiles);
        kernel_for(kernels, tile.count)(product, &tile);
        tile.first += tile.count;
        tile.upcoming += tile.upcoming_step * depth;
    }
}

#endif
