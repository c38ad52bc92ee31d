/* Gives a program the feeds and fetches for the inputs and outputs that its graph has after cuts and renames. */
#ifndef REFOLD_FORMATS_PADDLE_INTERFACE_H
#define REFOLD_FORMATS_PADDLE_INTERFACE_H

#include "graph/graph.h"

/* As Format.adopt_interface. */
Status paddle_adopt_interface(Diag *diag, Model *model);

#endif
