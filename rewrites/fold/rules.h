/* Every rule, in the order in which they are tried. */
#ifndef REFOLD_REWRITES_RULES_H
#define REFOLD_REWRITES_RULES_H

#include "passes/passes.h"

RuleList rules_all(void);

#endif
