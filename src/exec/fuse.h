/* Joins steps that one kernel call can do: a producer with the elementwise steps after it, and a matrix product with
 * the Transposes before it. */
#ifndef REFOLD_EXEC_FUSE_H
#define REFOLD_EXEC_FUSE_H

#include "exec/schedule.h"

typedef struct Fusions Fusions;

/* Touches only prepared steps, and only as far as |device|, or the CPU for NULL, agrees at the current sizes. |shapes|
 * is by value, and is borrowed. The lifetimes are out of date afterwards. */
Fusions *fuse_steps(Arena *arena, Backend *device, Tensor *const *shapes, Schedule *schedule);

/* Whether the fused schedule still serves, now that the shapes around these steps of the unfused one have changed. */
bool fusions_hold(Fusions *fusions, const Step *const *resized, size_t count);

#endif
