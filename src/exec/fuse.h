/* Joins steps that one kernel call can do: a producer with the elementwise steps after it, and a matrix product with
 * the Transposes before it. */
#ifndef REFOLD_EXEC_FUSE_H
#define REFOLD_EXEC_FUSE_H

#include "exec/schedule.h"

/* Touches only prepared steps, and only as far as |device|, or the CPU for NULL, agrees. |shapes| is by value. The
 * lifetimes are out of date afterwards. */
void fuse_steps(Arena *arena, Backend *device, const Tensor *const *shapes, Schedule *schedule);

#endif
