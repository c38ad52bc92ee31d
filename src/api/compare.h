/* Verification on the devices that the options choose. */
#ifndef REFOLD_API_COMPARE_H
#define REFOLD_API_COMPARE_H

#include "api/call.h"
#include "verify/samples.h"

/* Fills in the report's verification and the call's finding. |passes| and |samples| are as in
 * VerifyOptions. */
Status compare_models(Call *call, Model *first, Model *second, const PassResult *passes, Samples *samples);

#endif
