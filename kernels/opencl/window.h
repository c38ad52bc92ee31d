/* The host's side of cl/window.h: the windows of convolutions and pools. */
#ifndef REFOLD_KERNELS_OPENCL_WINDOW_H
#define REFOLD_KERNELS_OPENCL_WINDOW_H

#include "kernels/opencl/job.h"

enum {
    WINDOW_COST = 16 /* of finding an output's window, for launch_items() */
};

/* Refuses more than SPATIAL_AXES axes. */
WindowArguments window_arguments(Job *job, const WindowGeometry *geometry);

#endif
