/* The filters of a 3x3 convolution, evaluated at the points of Winograd's method. */
#ifndef REFOLD_KERNELS_CPU_FAST_IMAGES_WINOGRAD_FILTERS_H
#define REFOLD_KERNELS_CPU_FAST_IMAGES_WINOGRAD_FILTERS_H

#include "kernels/cpu/fast/images/panels.h"

enum {
    WINOGRAD_TAPS = 3 /* along each axis */
};

/* For output tiles of that |size|, packed as |panels| whose rows go by point, then by channel. The layer keeps them. */
const float *winograd_filters(const Layer *layer, const Panels *panels, int size);

#endif
