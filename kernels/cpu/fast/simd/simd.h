/* The inner loops of the fast kernels, compiled once for each instruction set. They know nothing of tensors or threads,
 * and give an element the same bits wherever it lies in a vector. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_SIMD_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_SIMD_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/cpu/fast/matrix.h"
#include "kernels/cpu/parallel.h"

enum {
    MAP_OPERANDS = 3,
    TILE_ROWS = 6,
    /* The columns of a panel, over all instruction sets. */
    NARROWEST_PANEL = 16,
    WIDEST_PANEL = 64,
    /* Floats past the end of a staged image or of packed panels that a kernel may touch. */
    OVERRUN = WIDEST_PANEL,
};

/* Where a kernel writes: element (i, j) is data[i * row_stride + j]. */
typedef struct Tile {
    float *data;
    int64_t row_stride, rows, columns;
} Tile;

/* The windows over a staged image, as a matrix with a row for each tap and a column for each output pixel. Tap t of
 * pixel (y, x) is data[tap_offsets[t] + y * row_stride + x]. */
typedef struct Patches {
    const float *data;
    const int64_t *tap_offsets;
    int64_t width, row_stride;
} Patches;

/* Continues or starts the sums in |c| with |depth| more products. |panels| holds b in strips of Simd.panel_width
 * columns, each strip row by row. */
typedef struct Block {
    Matrix a;
    int64_t rows_ahead; /* of a and c, to bring into the cache before they are needed; may pass the rows of c */
    const float *panels;
    int64_t panel_stride, depth;
    Tile c;
    bool continues;
    const float *row_starts; /* what each row's sums start from; NULL for 0 */
    const float *upcoming;   /* |upcoming_count| floats to bring into the cache on the way */
    int64_t upcoming_count;
} Block;

/* Those with one operand, then from ADD on with two, and from HARD_SIGMOID on with three. Truth values are 0 or 1. */
#define MAP_KINDS(X)              \
    X(ABS, abs)                   \
    X(NEG, neg)                   \
    X(RECIPROCAL, inverse)        \
    X(SQRT, sqrt)                 \
    X(EXP, exp)                   \
    X(ERF, erf)                   \
    X(TANH, tanh)                 \
    X(RELU, relu)                 \
    X(SIGMOID, sigmoid)           \
    X(GELU, gelu)                 \
    X(GELU_TANH, gelu_tanh)       \
    X(HARD_SWISH, hard_swish)     \
    X(IS_NAN, is_nan)             \
    X(ADD, add)                   \
    X(SUB, sub)                   \
    X(MUL, mul)                   \
    X(DIV, div)                   \
    X(POW, pow)                   \
    X(MIN, min)                   \
    X(MAX, max)                   \
    X(PRELU, prelu)               \
    X(SWISH, swish)               \
    X(HARD_SIGMOID, hard_sigmoid) \
    X(CLIP, clip)                 \
    X(WHERE, where)

#define MAP_ENUMERATOR(kind, name) MAP_##kind,
typedef enum MapKind {
    MAP_NONE,
    MAP_KINDS(MAP_ENUMERATOR) MAP_COUNT
} MapKind;
#undef MAP_ENUMERATOR

/* The operands that it uses have a column stride of 0 or 1. |out| may be one of them. */
typedef void (*MapKernel)(const Matrix *operands, const Tile *out);

/* Gives (x - mean) * factor * scale + bias, where |scale| and |bias| are rows with a column stride of 0 or 1. */
typedef struct Normalization {
    float mean, factor;
    Matrix scale, bias;
} Normalization;

/* The Softmax of each lane of a panel, over the blocks of its rows so far. */
typedef struct RunningSoftmax {
    float *largest, *totals; /* by lane: the largest score, and the sum of the weights relative to it */
    float *sums;             /* a panel of sums under those weights */
    int64_t sum_rows;
} RunningSoftmax;

typedef struct Simd {
    int panel_width, lanes;
    /* These two fill panels of |depth| rows that follow each other. |b| has a column stride of 1. */
    void (*pack_rows)(const Matrix *b, int64_t depth, int64_t columns, float *panels);
    void (*pack_patches)(const Patches *b, int64_t depth, int64_t first_column, int64_t columns, float *panels);
    void (*multiply)(const Block *block);
    void (*multiply_few_rows)(const Block *block); /* the same, without |row_starts| */

    /* Over each window: |start| plus the weighted taps, or the largest tap. |out| has the image's rows and columns. */
    void (*weigh_windows)(const Patches *image, const float *weights, int64_t taps, float start, const Tile *out);
    void (*max_windows)(const Patches *image, int64_t taps, const Tile *out);

    const struct ImageLoops *images; /* for channels-last images */

    /* Between up to panel_width rows of |length| and the lanes of a panel, which has room for whole vectors of rows. */
    void (*rows_to_panel)(const float *const *rows, int64_t count, int64_t length, float factor, float *panel);
    void (*panel_to_rows)(const float *panel, const float *divisors, int64_t count, int64_t length, float *const *rows);
    /* Turns a panel of scores, with whole vectors of columns, into weights, and rescales what came before them. */
    void (*advance_softmax)(const RunningSoftmax *state, const Tile *scores);
    /* queries times the transposed keys, and weights times values. Each matrix has a column stride of 1. */
    void (*dot_rows)(const Matrix *queries, const Matrix *keys, int64_t width, const Tile *scores);
    void (*mix_rows)(const Matrix *weights, const Matrix *values, int64_t keys, const Tile *out);

    MapKernel maps[MAP_COUNT];

    double (*sum)(const float *x, int64_t count);
    double (*sum_squared_distances)(const float *x, int64_t count, float center);
    float (*max)(const float *x, int64_t count);
    void (*normalize)(const Normalization *how, const float *x, float *y, int64_t count);
    void (*softmax)(const float *x, float *y, int64_t count);
} Simd;

extern const Simd simd_portable, simd_avx2, simd_avx512;

/* The variants that this processor can run, fastest first; NULL past the last. */
const Simd *simd_variant(int index);

#endif
