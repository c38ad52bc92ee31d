/* The inner loops of the integer kernels, compiled once for each instruction set. All give the same bits. */
#ifndef REFOLD_KERNELS_CPU_FAST_INTEGER_SIMD_LOOPS_H
#define REFOLD_KERNELS_CPU_FAST_INTEGER_SIMD_LOOPS_H

#include "kernels/cpu/fast/simd/simd.h"
#include "op/levels.h"

enum {
    QUAD = 4, /* products that one lane sums at a time */
    WORD_BITS = 32,
};

/* Further weights for some steps of a panel, in its layout; see surplus.h. */
typedef struct Surplus {
    int64_t count, *steps;
    uint8_t *panel;
} Surplus;

/* Sums of products of unsigned levels with one panel of weights. Step t of row i reads at
 * levels[row_offsets[i] + step_offsets[t]].
 *
 * In a product it reads a quad, and the panel has, for each step, a signed quad for each column. In a depthwise
 * convolution it reads a level for each column, and the panel has a row of unsigned levels for each step. Whole vectors
 * of columns are read and written. */
typedef struct LevelBlock {
    const uint8_t *levels;
    const int64_t *row_offsets, *step_offsets;
    int64_t rows, columns, steps;
    const uint8_t *panel;
    Surplus surplus;
    const int32_t *starts;   /* by column */
    const int32_t *zeros;    /* by column, of a depthwise convolution's weights */
    const uint8_t *upcoming; /* is brought into the cache, |upcoming_stride| bytes in each step of a tile of rows */
    int64_t upcoming_stride;
    int32_t *sums; /* [rows, panel_width] */
} LevelBlock;

/* A row is |count| stretches of levels, which begin at these offsets from its own. */
typedef struct LevelRuns {
    const uint8_t *levels;
    const int64_t *offsets;
    int64_t count, length;
} LevelRuns;

/* Level (i, j) is data[i * row_stride + j * column_stride]. The column stride is 0 or 1. */
typedef struct LevelMatrix {
    const uint8_t *data;
    int64_t row_stride, column_stride;
} LevelMatrix;

typedef struct LevelTile {
    uint8_t *data;
    int64_t row_stride, rows, columns;
} LevelTile;

/* What is added to requantized sums, which are operand a of the formula unless the addend is. */
typedef struct Addend {
    const uint8_t *data;
    int64_t row_stride;
    bool is_left;
    PairFormula formula;
} Addend;

typedef struct Range {
    float low, high;
} Range;

/* A panel of a MatMulNBits' weights. Each block has a row of scales, then one of zero points if there are any, and then
 * rows of 32-bit words. A word has 4 levels of one column, or 8, of which the first 4 are in the low halves of its
 * bytes. */
typedef struct BlockPanel {
    const uint8_t *data;
    int64_t depth, block_size, block_bytes;
    int bits; /* 4 or 8 */
    bool has_zeros;
    float default_zero; /* a power of two */
} BlockPanel;

/* Rows of activations that are rounded to 8 bits, in blocks that each have a step and the sum of their levels. */
typedef struct RoundedRows {
    int8_t *levels;
    float *steps, *sums;
    int64_t blocks; /* in a row */
} RoundedRows;

typedef struct IntegerLoops {
    const Simd *floats; /* of the same width */
    int panel_width;    /* four vectors of sums, or one of levels */
    int tile_rows;
    int level_offset; /* what multiply() subtracts from each level */
    bool saturates;   /* so that multiply() needs a surplus taken from its weights */

    void (*multiply)(const LevelBlock *block);
    void (*multiply_depthwise)(const LevelBlock *block);
    void (*sum_rows)(const LevelRuns *runs, const int64_t *row_offsets, int64_t rows, uint32_t *sums);
    /* Subtracts row_sums[i] * zeros[j] from each of the block's sums. */
    void (*subtract_zeros)(const LevelBlock *block, const uint32_t *row_sums);
    /* Sets a panel's width of sums, each over a column of |x|. */
    void (*sum_columns)(const LevelMatrix *x, uint8_t flip, int64_t rows, int64_t columns, int32_t *sums);

    /* From [rows, panel_width] sums and a factor for each column. */
    void (*scale_sums)(const int32_t *sums, const float *factors, const Tile *out);
    void (*requantize)(const int32_t *sums, const float *factors, Quantization y, const LevelTile *out);
    void (*requantize_and_add)(const int32_t *sums, const float *factors, Quantization y, const Addend *addend,
                               const LevelTile *out);

    /* |out| may be one of the operands. */
    void (*combine)(const PairFormula *formula, const LevelMatrix *a, const LevelMatrix *b, const LevelTile *out);
    void (*look_up)(const uint8_t *table, const LevelMatrix *x, const LevelTile *out);

    Range (*range)(const float *x, int64_t count); /* includes 0 and leaves out NaN */
    void (*quantize)(const float *x, Quantization y, uint8_t *levels, int64_t count);
    void (*dequantize)(const uint8_t *levels, Quantization x, float *y, int64_t count);

    /* |a| has rows of the panel's depth. Each element is one chain of fused multiply-adds in the order of k. */
    void (*multiply_packed)(const float *a, const BlockPanel *panel, const Tile *out);
    /* |depth| rows from |first| on, which starts a word, as the panels that Simd.multiply takes. */
    void (*unpack)(const BlockPanel *panel, int64_t first, int64_t depth, float *floats);
    /* Rounds one row into the first of |out|. */
    void (*round_row)(const float *a, int64_t depth, int64_t block_size, const RoundedRows *out);
    void (*multiply_rounded)(const RoundedRows *a, const BlockPanel *panel, const Tile *out);
} IntegerLoops;

extern const IntegerLoops integer_portable, integer_avx2, integer_avx512, integer_vnni, integer_dotprod;

/* The variants that this processor can run, fastest first; NULL past the last. */
const IntegerLoops *integer_variant(int index);

#endif
