/* Work that goes on in a thread of its own while the caller does something else. */
#ifndef REFOLD_BASE_JOB_H
#define REFOLD_BASE_JOB_H

#include "base/arena.h"
#include "base/progress.h"

typedef struct Job Job;

/* May allocate only from |arena|, and must stop when |progress| says so. */
typedef Status (*JobBody)(Arena *arena, Diag *diag, Progress progress, void *context);

/* The job is stopped, and its memory freed, with |owner|. Returns NULL when the system has no thread or memory for
 * it. */
Job *job_start(Arena *owner, JobBody body, void *context);

/* Waits for the body, reporting |stage| meanwhile, and returns its status. Call it once. */
Status job_finish(Diag *diag, Job *job, Progress progress, const char *stage);

#endif
