/* Resize as one weighted sum along each axis in turn. The conventions of op/geometry.h hold. */
#ifndef REFOLD_OP_RESAMPLE_H
#define REFOLD_OP_RESAMPLE_H

#include "op/geometry.h"

/* Output o along the axis is the sum, over t below |taps|, of weights[o * taps + t] times input sources[o * taps + t].
 * Sources are in range. With one tap, every weight is 1. */
typedef struct ResampledAxis {
    int64_t taps;
    int64_t *sources;
    double *weights;
    bool *outside;    /* by output; an element that is outside along any axis is the extrapolation value */
    bool is_identity; /* output o is input o */
} ResampledAxis;

/* For a Resize whose x and output are not empty. The tables are put in |arena|. */
ResampledAxis resample_axis(Arena *arena, const Op *op, const Tensor *inputs, int input_count, const Tensor *output,
                            int axis);

/* Whether |steps_by_ratio| makes a difference along an axis of |length| that is resized to |count|. Both are positive.
 */
bool ratio_picks_other_sources(const ResizeParams *params, int64_t length, int64_t count);

/* Whether multiples of the float32 nearest to 1 / |scale| never fall short of the whole numbers that they stand for. */
bool inverse_steps_exactly(double scale);

/* The weight of a sample at |distance| in cubic convolution with the coefficient |a|. */
double cubic_weight(double distance, double a);

#endif
