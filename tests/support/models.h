/* What many tests do with a loaded model. */
#ifndef REFOLD_TESTS_SUPPORT_MODELS_H
#define REFOLD_TESTS_SUPPORT_MODELS_H

#include "exec/exec.h"

/* The main graph as text that does not depend on the names of inner values. */
const char *canonical_text(Arena *arena, const Model *model);

/* Saves |model| to memory, and loads those bytes. */
Status save_and_load(Arena *arena, Diag *diag, const Model *model, Model **loaded);

/* Seeded noise for each input that has no default. Every dynamic dim gets |size|. */
Datum *noise_inputs(Arena *arena, const Model *model, int64_t size);

/* Fails the running test unless two executors of |model| give the same bits for such inputs. */
void assert_same_outputs(Arena *arena, const Model *model, Executor *first, Executor *second, int64_t size);

#endif
