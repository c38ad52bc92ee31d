/* --dtype in the pipeline. The folded model is verified first, as strictly as any. The inputs of that verification
 * then decide what is converted, and the saved result is held to the original's outputs on them. */
#ifndef REFOLD_API_PRECISION_H
#define REFOLD_API_PRECISION_H

#include "api/call.h"
#include "passes/passes.h"
#include "verify/samples.h"

/* Leaves |model| as it is when the folded model already fails its verification. |samples| needs only its arena. */
Status precision_convert(Call *call, Model *model, const PassOptions *folding, Samples *samples);

/* Completes the report's verification and the call's finding. */
Status precision_verify(Call *call, const Model *saved, const Samples *samples);

#endif
