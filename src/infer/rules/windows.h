/* What the rules of convolutions and pools share. */
#ifndef REFOLD_INFER_RULES_WINDOWS_H
#define REFOLD_INFER_RULES_WINDOWS_H

#include "infer/rules.h"

/* A window along one spatial axis. */
typedef struct WindowAxis {
    Dim stride;
    Dim reach; /* from its first tap to its last */
    Dim pad_begin, pads;
} WindowAxis;

/* |list| has |count| items, none below |least|. An empty list always passes. */
Status check_window_list(Infer *in, const char *name, IntList list, int count, int64_t least);
Status check_window(Infer *in, const Window *window, int spatial_rank);

/* |axis| counts the spatial axes. Padding that auto_pad chooses is left out. */
WindowAxis window_axis(Infer *in, const Window *window, int spatial_rank, int axis, Dim kernel);
bool pads_to_same(const Window *window);

/* How many windows fit along |dim|. Unlike for Conv, ONNX Runtime does not insist that one does. */
Status expect_windows(Infer *in, WindowAxis window, Dim dim, Dim *count);

#endif
