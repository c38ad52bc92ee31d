/* A direct convolution, which finds each tap's pixel through a table and so copies no patches. A Conv is one sweep over
 * its output. A ConvTranspose is one for each phase, that is for each remainder that its strides leave. */
#ifndef REFOLD_KERNELS_CPU_FAST_IMAGES_SWEEP_H
#define REFOLD_KERNELS_CPU_FAST_IMAGES_SWEEP_H

#include "kernels/cpu/fast/images/panels.h"

/* Tap t of position p reads first_input + p * input_step + t * tap_step, which may lie in the padding. The position's
 * result goes to first_output + p * output_step. */
typedef struct SweepAxis {
    int64_t positions, taps;
    int64_t input, first_input, input_step, tap_step;
    int64_t output, first_output, output_step;
} SweepAxis;

typedef struct Sweep {
    SweepAxis y, x;
    int64_t first_image, image_end;
    Panels panels;          /* their rows go by row of taps, then by tap, then by channel */
    const float *weights;   /* packed */
    const LooseFloat *bias; /* may be NULL */
} Sweep;

void sweep_run(const Layer *layer, const Sweep *sweep);

#endif
