/* Writing a model in another format than it was read in. */
#ifndef REFOLD_API_CONVERSION_H
#define REFOLD_API_CONVERSION_H

#include "api/call.h"

/* Puts |model|, which is from handle_take(), in the format that the call's path asks for. Where that needs an opset
 * and |opset| is 0, chooses one. */
Status conversion_begin(const Call *call, Model **model, int *opset);

/* Adds to the report what a conversion, if there was one, means for the result. */
void conversion_finish(const Call *call, const Model *model);

#endif
