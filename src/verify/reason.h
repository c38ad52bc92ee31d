/* Says why a verdict is not `verified`, and what would help. */
#ifndef REFOLD_VERIFY_REASON_H
#define REFOLD_VERIFY_REASON_H

#include "verify/trial.h"

/* Sets the reason and its lines in the comparer's result, unless nothing is lacking. */
void explain_partial(const Comparer *comparer, Coverage coverage);

/* The same for when nothing could be compared because of |cause|. */
void explain_unverified(Arena *arena, const VerifyOptions *options, const char *cause, const char *advice,
                        VerifyResult *result);

/* For a first model that fails at a node that depends on |stand_in|, which may be NULL. */
const char *advise_on_refusal(Arena *arena, const Value *stand_in);

#endif
