/* Traces the queries, keys and values of an attention back to where they lie before anything moves them. */
#ifndef REFOLD_REWRITES_RUN_ATTENTION_PATHS_H
#define REFOLD_REWRITES_RUN_ATTENTION_PATHS_H

#include "rewrites/run/specializer.h"

/* What a trace may pass beside views, Transposes and cuts. */
typedef enum TraceOption {
    TRACE_SCALINGS = 1 << 0,
    TRACE_EXPANDS = 1 << 1,
    TRACE_TRANSPOSED = 1 << 2, /* the path is to give the value with its last two axes swapped */
} TraceOption;

typedef struct Trace {
    Value *source;
    IntList path;              /* as op/attention.h describes it; in the model's arena */
    double factor;             /* by which the elements are multiplied on the way */
    int64_t heads, group_size; /* unless 0: each of that many heads is repeated */
    bool relies_on_broadcast;  /* it leaves out an Expand, so only the other operands can give the result its dims */
} Trace;

/* |value| has from 2 to |rank| axes, and the path gives |rank|. At worst the source is |value| itself. */
Trace trace_operand(Specializer *s, Value *value, int rank, unsigned options);

#endif
