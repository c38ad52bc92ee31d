/* The product of 8-bit levels behind QuantizedMatMul and QuantizedConv. Its sums are exact, so how the work is cut up
 * never changes a bit. */
#ifndef REFOLD_KERNELS_CPU_FAST_INTEGER_PRODUCT_H
#define REFOLD_KERNELS_CPU_FAST_INTEGER_PRODUCT_H

#include "kernels/cpu/fast/integer/integer.h"

enum {
    /* Levels past the end of a staged operand that the loops may read. */
    LEVEL_OVERRUN = WIDEST_PANEL
};

/* The left factor has a row for each pixel of each image, and a row is made of |runs| stretches of levels. */
typedef struct LevelRows {
    const uint8_t *data; /* unsigned */
    int64_t count, width, height;
    int64_t x_stride, y_stride, image_stride, group_stride;
    const int64_t *run_offsets;
    int64_t runs, run_length;
} LevelRows;

/* A run has |taps| taps, each with run_length / taps channels. The weights of a column lie in the order of the strides
 * here; those of run r begin |taps| * r weights into it. */
typedef struct WeightLayout {
    int64_t group_stride, column_stride, channel_stride, taps;
} WeightLayout;

typedef enum Grouping {
    GROUPS_OF_COLUMNS, /* of the output */
    GROUPS_OF_ROWS,
    DEPTHWISE, /* one group, whose runs have a level for each column */
} Grouping;

typedef struct LevelProduct {
    const IntegerLoops *loops;
    const KernelCall *call; /* with the operands of QuantizedMatMul */
    LevelRows rows;         /* of one group */
    WeightLayout weights;
    int64_t groups, columns; /* the columns of one group */
    Grouping grouping;
} LevelProduct;

void level_product_run(const LevelProduct *product);

/* Whether the rows must be read from a copy that is unsigned and has LEVEL_OVERRUN bytes to spare. */
bool level_product_needs_staging(const LevelProduct *product);
void copy_as_unsigned(uint8_t *to, const uint8_t *from, int64_t count, DType dtype);

#endif
