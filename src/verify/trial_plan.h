/* Chooses the sets of inputs on which two models are compared. */
#ifndef REFOLD_VERIFY_TRIAL_PLAN_H
#define REFOLD_VERIFY_TRIAL_PLAN_H

#include "verify/size_search.h"

/* The outcome is left in |search|. With |may_override|, inputs that have a default get other data too. Fails as
 * verify_models() does. */
Status trial_plan_run(SizeSearch *search, Model *first, Model *second, bool may_override);

#endif
