/* Every call into an OpenCL driver is made by a thread of its own, so that the caller can give up on one that hangs.
 * That thread may outlive the caller's memory: a task touches only its arguments and the transfer area. */
#ifndef REFOLD_KERNELS_OPENCL_DRIVER_H
#define REFOLD_KERNELS_OPENCL_DRIVER_H

#include <CL/cl.h>

#include "base/arena.h"
#include "base/progress.h"

enum {
    TRANSFER_BYTES = 4 << 20
};

typedef struct Driver Driver;

typedef struct Task {
    const char *action; /* for "cannot |action|"; a literal when the task is posted */
    cl_int (*run)(void *arguments);
    void *arguments; /* the task gets a copy */
    size_t size;
    const char *stage;  /* a literal, if progress is to be shown while the task runs */
    bool needs_earlier; /* it is left out once an earlier task has failed */
} Task;

/* The driver ends with |arena|, after what was posted. |name| is borrowed for messages. Fails in a process that was
 * forked after OpenCL had started, and while a task that hung has not returned. */
Status driver_open(Arena *arena, Diag *diag, const char *name, Driver **result);

/* Lets |progress| cancel a long wait, after which every call fails. */
void driver_watch(Driver *driver, Progress progress);

/* TRANSFER_BYTES that last as long as any task. */
uint8_t *driver_transfer_area(Driver *driver);

/* Tasks run in order. The error of a posted one is reported by the next call, whose own task is then left out, as are
 * those in between that need the earlier ones. */
void driver_post(Driver *driver, Task task);

/* Waits for the task, and copies its arguments back if it has ended, which it may have even when the wait is cancelled.
 * driver_try() leaves the task's own error to the caller. */
Status driver_call(Driver *driver, Diag *diag, Task task);
Status driver_try(Driver *driver, Diag *diag, Task task, cl_int *error);

/* Waits for the tasks that were posted. |action| is as for a task. */
Status driver_catch_up(Driver *driver, Diag *diag, const char *action);

/* STATUS_DEVICE, with "cannot |action|" and the driver's reason, unless |error| is CL_SUCCESS. */
Status driver_check(const Driver *driver, Diag *diag, cl_int error, const char *action);

/* For tasks that set up, compile or tear down: drivers share state there that not all of them lock. */
void driver_begin_exclusive(void);
void driver_end_exclusive(void);

#endif
