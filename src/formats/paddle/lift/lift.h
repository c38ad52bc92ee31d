/* From variables to values. */
#ifndef REFOLD_FORMATS_PADDLE_LIFT_LIFT_H
#define REFOLD_FORMATS_PADDLE_LIFT_LIFT_H

#include "formats/paddle/source.h"

/* Builds the graph of |model| from its source's program. */
Status lift_program(Diag *diag, Model *model);

#endif
