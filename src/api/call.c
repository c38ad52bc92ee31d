#include "api/call.h"

#include <stdio.h>
#include <string.h>

#include "api/model.h"
#include "base/fault_guard.h"

enum {
    PROGRESS_INTERVAL_MS = 50
};

typedef struct Frame {
    Call call;
    Status (*body)(Call *call);
    /* Of the last progress that was passed on. */
    char stage[64];
    double reported_ms;
    bool cancelled;
} Frame;

static const refold_status public_statuses[] = {
    [STATUS_BAD_USAGE] = REFOLD_ERROR_USAGE,
    [STATUS_BAD_MODEL] = REFOLD_ERROR_MODEL,
    [STATUS_IO] = REFOLD_ERROR_IO,
    [STATUS_NO_MEMORY] = REFOLD_ERROR_MEMORY,
    [STATUS_UNSUPPORTED] = REFOLD_ERROR_UNSUPPORTED,
    [STATUS_REJECTED] = REFOLD_ERROR_USAGE,
    [STATUS_LIMIT] = REFOLD_ERROR_UNSUPPORTED,
    [STATUS_DEVICE] = REFOLD_ERROR_DEVICE,
    [STATUS_CANCELLED] = REFOLD_ERROR_CANCELLED,
};

/* The parts report at every node; the user's callback, which may be slow, hears of only some. */
static bool forward_progress(void *context, const char *stage, int64_t done, int64_t total)
{
    Frame *frame = context;
    const refold_context *owner = frame->call.context;
    double now = now_ms();
    bool is_due = now - frame->reported_ms >= PROGRESS_INTERVAL_MS || strcmp(stage, frame->stage) != 0;
    if (is_due && !frame->cancelled) {
        snprintf(frame->stage, sizeof frame->stage, "%s", stage);
        frame->reported_ms = now;
        frame->cancelled = owner->progress(owner->progress_user, stage, done, total) != 0;
    }
    return !frame->cancelled;
}

/* Whatever was computed from a file that changed meanwhile, a finding or an error too, cannot be trusted. */
static Status check_models(const Call *call)
{
    if (call->model)
        TRY(files_check(call->diag, call->model->graph_arena));
    return call->other && call->other->context == call->context ? files_check(call->diag, call->other->graph_arena)
                                                                : STATUS_OK;
}

static Status run_body(void *context)
{
    Frame *frame = context;
    Call *call = &frame->call;
    call->scratch = arena_create(call->context->arena);
    call->results = arena_create(call->context->arena);
    call->handle = ARENA_NEW(call->results, refold_report);
    call->handle->arena = call->results;
    call->report = &call->handle->contents;
    TRY(check_models(call));
    if (call->path && !*call->path)
        return FAIL(call->diag, STATUS_BAD_USAGE, "the path of a model is empty");
    return frame->body(call);
}

static Status escape_message(void *context)
{
    Call *call = context;
    Text text = {.arena = call->scratch};
    text_append_escaped(&text, call->diag->message);
    snprintf(call->context->error, sizeof call->context->error, "%s", text_string(&text));
    return STATUS_OK;
}

static void publish_error(Call *call, refold_status status)
{
    call->context->error[0] = '\0';
    if (status == REFOLD_OK)
        return;
    if (!call->scratch || arena_guard(call->scratch, call->diag, escape_message, call) != STATUS_OK)
        snprintf(call->context->error, sizeof call->context->error, "out of memory");
}

refold_status call_run(Call call, Status (*body)(Call *call), refold_report **report)
{
    refold_context *context = call.context;
    Frame frame = {.call = call, .body = body};
    frame.call.options = &context->options;
    frame.call.diag = &context->diag;
    frame.call.progress = (Progress){context->progress ? forward_progress : NULL, &frame};
    if (call.quiet_stage) {
        snprintf(frame.stage, sizeof frame.stage, "%s", call.quiet_stage);
        frame.reported_ms = now_ms();
    }

    fault_guard_enter();
    Status status = arena_guard(context->arena, &context->diag, run_body, &frame);
    if (!frame.call.has_saved && check_models(&frame.call) != STATUS_OK)
        status = STATUS_IO;
    refold_status outcome = status == STATUS_OK ? frame.call.finding : public_statuses[status];
    publish_error(&frame.call, outcome);
    arena_destroy(frame.call.scratch);
    if (report)
        *report = status == STATUS_OK ? frame.call.handle : NULL;
    if (!report || status != STATUS_OK)
        arena_destroy(frame.call.results);
    fault_guard_leave();
    return outcome;
}
