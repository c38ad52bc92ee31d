/* The weights, scales and zero points of a MatMulNBits, in the panels that its loops read. */
#ifndef REFOLD_KERNELS_CPU_FAST_INTEGER_BLOCK_PANELS_H
#define REFOLD_KERNELS_CPU_FAST_INTEGER_BLOCK_PANELS_H

#include "kernels/cpu/fast/integer/integer.h"

typedef struct BlockPanels {
    BlockPanel first; /* the others follow it. Its depth is a whole number of words. */
    int64_t count, panel_bytes;
} BlockPanels;

/* From the call's cache, if it has one. */
const BlockPanels *block_panels(const IntegerLoops *loops, const KernelCall *call);

#endif
