/* The file that --trace asks for. */
#ifndef REFOLD_API_TRACING_H
#define REFOLD_API_TRACING_H

#include "api/call.h"
#include "base/staging.h"

/* Comes before the run, so that a bad path wastes no work. |staging| is NULL when no trace is wanted. */
Status trace_open(const Call *call, Staging **staging);

/* The caller commits. */
Status trace_write(const Call *call, Staging *staging, const ExecStats *stats);

#endif
