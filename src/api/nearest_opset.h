/* Advice for a model that cannot be written in the opset that was asked for. */
#ifndef REFOLD_API_NEAREST_OPSET_H
#define REFOLD_API_NEAREST_OPSET_H

#include "api/call.h"

/* Converts the model to the opsets around it until one works, and adds the outcome to the call's error. Returns the
 * status that the call is to fail with. */
Status advise_nearest_opset(const Call *call, const PassOptions *folding, int refused);

#endif
