/* Looking up a name that the user gave, with help when it is mistyped. */
#ifndef REFOLD_API_NAMES_H
#define REFOLD_API_NAMES_H

#include <stdbool.h>

#include "base/vector.h"

bool names_contain(const Strings *names, const char *name);

/* Says that there is no |noun| of that name, and which of |known| may have been meant. */
void explain_unknown_name(Arena *scratch, Diag *diag, const char *noun, const char *name, const Strings *known);

/* STATUS_BAD_USAGE, with that explanation, unless |known| has the name. */
Status require_known_name(Arena *scratch, Diag *diag, const char *noun, const char *name, const Strings *known);

#endif
