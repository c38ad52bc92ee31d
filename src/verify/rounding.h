/* Follows a run, and estimates how far rounding alone may have moved each value. */
#ifndef REFOLD_VERIFY_ROUNDING_H
#define REFOLD_VERIFY_ROUNDING_H

#include "verify/compare.h"

typedef struct RoundingTrace RoundingTrace;

/* For one run of |model| on |inputs|. The trace, and all that it returns, last as long as |arena|. */
RoundingTrace *rounding_trace_create(Arena *arena, const Model *model, const Datum *inputs);

/* Call it for each tensor that a node makes, in the order of the run. With |is_compared|, both models go on from the
 * same data, so the readers of |value| inherit none of its errors. */
Rounding rounding_trace(RoundingTrace *trace, const Value *value, const Tensor *tensor, bool is_compared);

/* The coarsest float type that the run has used so far. */
DType rounding_coarsest_type(const RoundingTrace *trace);

/* Whether some reader of |value|, such as an ArgMax or a Floor, turns a tiny change in it into a step. */
bool value_feeds_step(const Value *value);

#endif
