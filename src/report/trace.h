/* The steps of a run in Chrome's trace format, which Perfetto shows as a timeline. */
#ifndef REFOLD_REPORT_TRACE_H
#define REFOLD_REPORT_TRACE_H

#include "base/text.h"

typedef struct TraceEvent {
    const char *type, *node;      /* may quote a model */
    const char *inputs, *outputs; /* their types and shapes */
    double start, duration;       /* in microseconds */
} TraceEvent;

/* Fails only for lack of memory. */
Status trace_print(Text *text, Diag *diag, const TraceEvent *events, size_t count);

#endif
