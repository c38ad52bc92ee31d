/* The core of a convolution: a few pixels times a panel of filters, with all their sums in registers. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_IMAGES_PRODUCTS_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_IMAGES_PRODUCTS_H

#include "kernels/cpu/fast/simd/images/finish.h"

enum {
    PANEL_VECTORS = LANES == 8 ? 2 : 4, /* AVX2 has half the registers of the others */
    MAX_SUMS = 6 * PANEL_VECTORS,
    MAX_TILE_PIXELS = 8, /* each needs a register for its address */
    MIN_PREFETCHING_PIXELS = 4,
    FLOAT_BYTES = sizeof(float),
};

/* A tile's size is a pair of constants, so that its sums stay in registers. */
typedef struct TileSize {
    int pixels, vectors;
} TileSize;

/* Memory that is brought into the cache, a step for each factor. */
typedef struct Prefetcher {
    const char *next;
    int64_t step;
} Prefetcher;

INLINE Vec load_filters(const PixelProduct *product, const LooseFloat *from, const int vector, const TileSize size)
{
    from += vector * LANES;
    return vector + 1 < size.vectors ? load(from) : load_first(from, product->filters - vector * LANES);
}

/* Fetches a tile's part of the output or the residual while its sums are computed. */
INLINE void prefetch_places(const PixelProduct *product, int64_t first, const float *image, const TileSize size)
{
    image += product->first_filter;
    UNROLLED
    for (int i = 0; i < size.pixels; i++) {
        UNROLLED
        for (int at = 0; at < size.vectors * LANES; at += CACHE_LINE_FLOATS)
            __builtin_prefetch(image + product->places[first + i] + at, 0, 3);
    }
}

INLINE void start_sums(const PixelProduct *product, int64_t first, Vec *sums, const TileSize size)
{
    if (product->continues) {
        UNROLLED
        for (int i = 0; i < size.pixels; i++) {
            const float *from = product->output + product->first_filter + product->places[first + i];
            UNROLLED
            for (int j = 0; j < size.vectors; j++)
                sums[i * size.vectors + j] = load_filters(product, from, j, size);
        }
        return;
    }
    prefetch_places(product, first, product->output, size);
    UNROLLED
    for (int j = 0; j < size.vectors; j++) {
        Vec start = product->bias ? load_filters(product, product->bias, j, size) : (Vec){0};
        UNROLLED
        for (int i = 0; i < size.pixels; i++)
            sums[i * size.vectors + j] = start;
    }
}

INLINE void add_products(const PixelProduct *product, int64_t first, Prefetcher *prefetcher, Vec *sums,
                         const TileSize size)
{
    const float *weights = product->weights;
    int64_t runs = product->runs;
    do {
        const float *factors[MAX_TILE_PIXELS];
        UNROLLED
        for (int i = 0; i < size.pixels; i++)
            factors[i] = product->sources[first + i];
        int64_t at = hide_origin(product->offset);
        const int64_t end = at + product->length;
        do {
            if (size.pixels >= MIN_PREFETCHING_PIXELS) {
                __builtin_prefetch(prefetcher->next, 0, 2);
                prefetcher->next += prefetcher->step;
            }
            UNROLLED
            for (int i = 0; i < size.pixels; i++) {
                Vec factor = in_register(splat(factors[i][at]));
                UNROLLED
                for (int j = 0; j < size.vectors; j++)
                    sums[i * size.vectors + j] = fused(factor, load(weights + j * LANES), sums[i * size.vectors + j]);
            }
            weights += size.vectors * LANES;
            at = hide_origin(at + 1);
        } while (at != end);
        first += product->source_stride;
    } while (--runs);
}

INLINE void store_sums(const PixelProduct *product, int64_t first, Vec *sums, const TileSize size)
{
    const Finish *finish = product->finish;
    const int64_t *places = product->places + first;
    if (finish && finish->residual) {
        const float *residual = finish->residual + product->first_filter;
        UNROLLED
        for (int i = 0; i < size.pixels; i++) {
            UNROLLED
            for (int j = 0; j < size.vectors; j++)
                sums[i * size.vectors + j] += load_filters(product, residual + places[i], j, size);
        }
    }
    if (finish)
        activate(finish, sums, size.pixels * size.vectors);
    const int last = size.vectors - 1;
    const int64_t last_lanes = product->filters - last * LANES;
    float *output = product->output + product->first_filter;
    UNROLLED
    for (int i = 0; i < size.pixels; i++) {
        float *to = output + places[i];
        UNROLLED
        for (int j = 0; j < last; j++)
            store(to + j * LANES, sums[i * size.vectors + j]);
        store_first(to + last * LANES, sums[i * size.vectors + last], last_lanes);
    }
}

/* The tiles from pixel |first| up to |end|. */
SPECIALIZED void multiply_tiles(const PixelProduct *product, int64_t first, int64_t end, Prefetcher *shared,
                                const TileSize size)
{
    Prefetcher prefetcher = {shared->next, shared->step};
    for (; first < end; first += size.pixels) {
        Vec sums[MAX_SUMS];
        if (product->finish && product->finish->residual)
            prefetch_places(product, hide_origin(first), product->finish->residual, size);
        start_sums(product, hide_origin(first), sums, size);
        add_products(product, hide_origin(first), &prefetcher, sums, size);
        store_sums(product, hide_origin(first), sums, size);
    }
    shared->next = prefetcher.next;
}

typedef void TileKernel(const PixelProduct *product, int64_t first, int64_t end, Prefetcher *prefetcher);

#define UP_TO_SIX(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#define UP_TO_EIGHT(X, vectors) UP_TO_SIX(X, vectors) X(7, vectors) X(8, vectors)
#if LANES == 8
#define TILE_SIZES(X) UP_TO_EIGHT(X, 1) UP_TO_SIX(X, 2)
#else
#define TILE_SIZES(X) UP_TO_EIGHT(X, 1) UP_TO_EIGHT(X, 2) UP_TO_EIGHT(X, 3) UP_TO_SIX(X, 4)
#endif

#define DEFINE_TILE_KERNEL(pixels, vectors)                                                            \
    static void tiles_##pixels##_by_##vectors(const PixelProduct *product, int64_t first, int64_t end, \
                                              Prefetcher *prefetcher)                                  \
    {                                                                                                  \
        multiply_tiles(product, first, end, prefetcher, (TileSize){pixels, vectors});                  \
    }
TILE_SIZES(DEFINE_TILE_KERNEL)

#define TILE_KERNEL_ENTRY(pixels, vectors) [vectors][pixels] = tiles_##pixels##_by_##vectors,
static TileKernel *const tile_kernels[PANEL_VECTORS + 1][MAX_TILE_PIXELS + 1] = {TILE_SIZES(TILE_KERNEL_ENTRY)};

/* The tiles share the pixels evenly, since a small one would wait on its own sums. */
static void multiply_pixels(const PixelProduct *product)
{
    const int64_t vectors = divide_up(product->filters, LANES);
    const int64_t tiles = divide_up(product->pixels, smaller(MAX_SUMS / vectors, MAX_TILE_PIXELS));
    const int64_t fewest = product->pixels / tiles;
    const int64_t in_larger_tiles = product->pixels % tiles * (fewest + 1);
    Prefetcher prefetcher = {(const char *)product->weights};
    if (product->upcoming.count) {
        int64_t step = product->upcoming.count * FLOAT_BYTES / (tiles * product->runs * product->length);
        prefetcher = (Prefetcher){(const char *)product->upcoming.data, smaller(step, CACHE_LINE_FLOATS * FLOAT_BYTES)};
    }
    if (in_larger_tiles)
        tile_kernels[vectors][fewest + 1](product, 0, in_larger_tiles, &prefetcher);
    tile_kernels[vectors][fewest](product, in_larger_tiles, product->pixels, &prefetcher);
}

#endif
