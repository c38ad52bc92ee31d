#include "api/nearest_opset.h"

#include "api/conversion.h"
#include "api/model.h"
#include "rewrites/fit/fit.h"

static Status try_opset(const Call *call, const PassOptions *folding, int opset)
{
    Model *model;
    PassResult result;
    TRY(handle_take(call, call->model, &model));
    TRY(conversion_begin(call, &model, &opset));
    Arena *arena = arena_create(call->scratch);
    Status status = fold_and_fit(arena, call->diag, model, folding, &(FitOptions){.opset = opset}, &result);
    arena_destroy(arena);
    return status;
}

/* Of two that are as near, the older comes first: it is the one that a runtime with a limit takes. */
Status advise_nearest_opset(const Call *call, const PassOptions *folding, int refused)
{
    const char *refusal = arena_strdup(call->scratch, call->diag->message);
    const Format *format = call->model->graph->target.format;
    for (int step = 2; step / 2 <= format->newest_opset - format->oldest_opset; step++) {
        int opset = refused + (step % 2 ? step / 2 : -step / 2);
        if (opset < format->oldest_opset || opset > format->newest_opset)
            continue;
        Status status = try_opset(call, folding, opset);
        if (status == STATUS_OK)
            return FAIL(call->diag, STATUS_UNSUPPORTED, "%s; the nearest that works is --opset %d", refusal, opset);
        if (status != STATUS_UNSUPPORTED)
            return status;
    }
    return FAIL(call->diag, STATUS_UNSUPPORTED, "%s; no other opset works either", refusal);
}
