/* Before VNNI, x86 sums two products of bytes in 16 bits, which saturate if the two weights are large. So that none
 * are, each step with such a pair keeps half of its weights, and the other half becomes a further step. */
#ifndef REFOLD_KERNELS_CPU_FAST_INTEGER_SURPLUS_H
#define REFOLD_KERNELS_CPU_FAST_INTEGER_SURPLUS_H

#include "kernels/cpu/fast/integer/panels.h"

/* Halves those steps in each of |count| panels, and returns the surplus of each. */
const Surplus *take_surplus(Arena *arena, Threads *threads, const LevelPanels *panels, int64_t count, int64_t width);

#endif
