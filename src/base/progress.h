/* How long work reports itself and learns that it should stop. */
#ifndef REFOLD_BASE_PROGRESS_H
#define REFOLD_BASE_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

/* |report| may be NULL, is called often, and returns false to cancel. |total| is 0 when unknown. */
typedef struct Progress {
    bool (*report)(void *context, const char *stage, int64_t done, int64_t total);
    void *context;
} Progress;

static inline Status progress_step(Progress progress, Diag *diag, const char *stage, int64_t done, int64_t total)
{
    if (progress.report && !progress.report(progress.context, stage, done, total))
        return FAIL(diag, STATUS_CANCELLED, "interrupted");
    return STATUS_OK;
}

#endif
