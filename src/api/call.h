/* What stands behind the handles of refold.h, and the frame in which each public call runs. */
#ifndef REFOLD_API_CALL_H
#define REFOLD_API_CALL_H

#include "api/options.h"
#include "api/refold.h"
#include "base/clock.h"
#include "report/report.h"
#include "rewrites/edit/batch/batch.h"

struct refold_context {
    Arena *arena; /* the root of all that the context owns */
    Options options;
    refold_progress progress;
    void *progress_user;
    Diag diag;
    char error[4 * sizeof(Diag)]; /* the message of |diag|, in which escaping may turn one byte into four */
};

struct refold_report {
    Arena *arena;
    Report contents;
    refold_tensor *outputs; /* parallel to contents.run.outputs */
};

typedef struct Call {
    refold_context *context;
    /* The public function's arguments, as far as it has them. */
    refold_model *model, *other;
    const char *path;
    void *arguments;
    const char *quiet_stage; /* one that the progress callback hears of only if it lasts; may be NULL */

    const Options *options;
    Diag *diag;
    Progress progress;
    Arena *scratch;        /* ends with the call */
    Arena *results;        /* becomes the report's */
    refold_report *handle; /* in |results| */
    Report *report;
    refold_status finding; /* what a body that succeeds gives the caller, explained in |diag| unless REFOLD_OK */
    bool has_saved;        /* files are in place, so no error may follow */
    BatchInputs batch;     /* its axes are NULL without --dynamic-batch */
} Call;

/* Completes |call|, which has its context and arguments, and runs |body| under a guard. |report| may be NULL. */
refold_status call_run(Call call, Status (*body)(Call *call), refold_report **report);

/* Checks a caller's tensor, and describes it without copying its elements. */
Status borrow_input(Diag *diag, const refold_tensor *input, Tensor *tensor);

#endif
