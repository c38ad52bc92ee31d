/* Help with a mistyped name. */
#ifndef REFOLD_API_SUGGEST_H
#define REFOLD_API_SUGGEST_H

#include "base/vector.h"

/* Says that there is no |noun| of that name, and which of |known| may have been meant. */
void explain_unknown_name(Arena *scratch, Diag *diag, const char *noun, const char *name, const Strings *known);

#endif
