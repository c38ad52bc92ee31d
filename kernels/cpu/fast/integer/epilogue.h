/* All that a product of levels does besides summing products: zero points, bias, scales, and what follows them. */
#ifndef REFOLD_KERNELS_CPU_FAST_INTEGER_EPILOGUE_H
#define REFOLD_KERNELS_CPU_FAST_INTEGER_EPILOGUE_H

#include "kernels/cpu/fast/chain.h"
#include "kernels/cpu/fast/integer/panels.h"

typedef struct Epilogue {
    const IntegerLoops *loops;
    const Tensor *output;
    int64_t row_stride;

    /* For each column of each panel. */
    int32_t *starts, *zeros;
    float *factors;
    bool needs_row_sums; /* for subtract_zeros() */

    Quantization y;
    Addend addend;        /* may have no data */
    const uint8_t *table; /* may be NULL */
    Chain *chain;         /* NULL unless the call has a fusion */
    bool chain_follows_blocks;
} Epilogue;

Epilogue epilogue_create(const LevelProduct *product, const LevelPanels *panels);

/* A part of the output, which is seen as a matrix, and the panel that its sums came from. */
typedef struct OutputBlock {
    int64_t row, rows, column, columns, panel;
} OutputBlock;

void epilogue_apply(const Epilogue *epilogue, const OutputBlock *block, const int32_t *sums);

/* Once every block has been applied. */
void epilogue_finish(const Epilogue *epilogue);

#endif
