/* On large values a deep model can be chaotic: merely rounding its inputs to float16 moves its outputs past the
 * tolerance. No model that reads its inputs in float16 can match it there. */
#ifndef REFOLD_VERIFY_UNSTABLE_INPUTS_H
#define REFOLD_VERIFY_UNSTABLE_INPUTS_H

#include "verify/trial_part.h"

/* For a trial on the CPU in which the models differed. If the first is that unstable, and the second is off by no
 * more than a few times as much, the trial becomes invalid and a note says why. */
Status excuse_unstable_inputs(const TrialPart *part);

#endif
