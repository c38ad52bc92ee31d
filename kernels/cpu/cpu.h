/* The CPU kernels. Results depend neither on the number of threads nor on how a view splits the rows. */
#ifndef REFOLD_KERNELS_CPU_CPU_H
#define REFOLD_KERNELS_CPU_CPU_H

#include "kernels/kernel.h"

bool cpu_has_kernel(OpKind kind);

/* STATUS_UNSUPPORTED for a type or an option that no kernel covers; STATUS_REJECTED for bad element values, such as an
 * index out of range or an integer division by zero. */
Status cpu_run(const KernelCall *call);

#endif
