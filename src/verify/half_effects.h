/* Differences that are the doing of float16 itself, and no fault of a conversion. Both functions are for a trial on the
 * CPU that has outputs, and in which the models differed. Where they excuse it, a note gives the figures. */
#ifndef REFOLD_VERIFY_HALF_EFFECTS_H
#define REFOLD_VERIFY_HALF_EFFECTS_H

#include "verify/trial_part.h"

/* On large values a deep model can be chaotic: merely rounding its inputs to float16 moves its outputs past the
 * tolerance. If the second model is off by no more than a few times as much, the trial becomes invalid. */
Status excuse_unstable_inputs(const TrialPart *part);

/* A model in float16 may overflow or lose all its digits on the way, which its widened form does not. If that form
 * gives the first model's outputs once the roundings are put back, the trial has agreed, and goes to no device. */
Status excuse_lost_rounding(const TrialPart *part);

#endif
