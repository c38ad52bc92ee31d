/* Chooses the sets of inputs on which two models are compared. */
#ifndef REFOLD_VERIFY_CAMPAIGN_H
#define REFOLD_VERIFY_CAMPAIGN_H

#include "verify/explorer.h"

/* The outcome is left in |explorer|. With |may_override|, inputs that have a default get other data too. Fails as
 * verify_models() does. */
Status campaign_run(Explorer *explorer, Model *first, Model *second, bool may_override);

#endif
