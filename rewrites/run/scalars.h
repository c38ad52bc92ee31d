/* Single numbers that are known before a run, also where the graph computes them from its fixed dims. */
#ifndef REFOLD_REWRITES_RUN_SCALARS_H
#define REFOLD_REWRITES_RUN_SCALARS_H

#include "rewrites/run/specializer.h"

bool known_scalar(Specializer *s, const Value *value, double *number);

/* The operand that |node| multiplies or divides by such a number without adding axes, or NULL. */
Value *scaled_operand(Specializer *s, const Node *node, double *factor);

/* Whether it can be joined with a few others and applied at another place, without overflow on ordinary data. */
bool is_moderate_factor(double factor);

#endif
