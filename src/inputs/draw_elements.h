/* The elements of one input, valid for the role that it has. */
#ifndef REFOLD_INPUTS_DRAW_ELEMENTS_H
#define REFOLD_INPUTS_DRAW_ELEMENTS_H

#include "inputs/draw.h"

typedef struct Drawer {
    const InputSpace *space; /* with its sizes bound */
    DrawStyle style;
    Random random;
} Drawer;

void draw_elements(Drawer *drawer, const InputSlot *slot, const Tensor *tensor);

#endif
