/* Constant weights with a factor for each channel multiplied in. */
#ifndef REFOLD_REWRITES_FOLD_SCALED_WEIGHTS_H
#define REFOLD_REWRITES_FOLD_SCALED_WEIGHTS_H

#include "passes/rewriter.h"

/* The weights as [groups][rows][channels of the group][run]. */
typedef struct WeightLayout {
    int64_t rows, group_channels, run;
} WeightLayout;

/* For one channel, the sums of the sizes of the scaled weights and of what was lost in storing them. */
typedef struct Rounding {
    double magnitude, error;
} Rounding;

static inline bool is_half(DType dtype)
{
    return dtype_bits(dtype) == 16;
}

/* |scale| has a factor for each channel of each group, and |roundings| an entry, which starts as zeros. NULL when the
 * new weights would not fit their type, or would pass the growth budget. */
Value *draft_scaled_weights(Rewriter *rw, const Value *old, WeightLayout layout, const double *scale,
                            Rounding *roundings);

#endif
