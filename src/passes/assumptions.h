/* What a result owes to input dims that share a name. A name was relied on exactly when the rules end elsewhere without
 * it, so each gets a trial run on a copy of the model. */
#ifndef REFOLD_PASSES_ASSUMPTIONS_H
#define REFOLD_PASSES_ASSUMPTIONS_H

#include "passes/passes.h"

/* Call before |model| is rewritten. The trials last as long as |arena|, and the model must outlast them. */
Status trials_start(Arena *arena, Diag *diag, const Model *model, const PassOptions *options, Trials **result);

/* Compares them with |model| as the rules left it, and adds the names that made a difference, in |arena|, to |names|.
 */
Status trials_finish(Arena *arena, Diag *diag, Trials *trials, const Model *model, Strings *names);

#endif
