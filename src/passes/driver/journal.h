/* Keeps the record of a run and turns it into a PassResult. */
#ifndef REFOLD_PASSES_JOURNAL_H
#define REFOLD_PASSES_JOURNAL_H

#include "passes/state.h"

/* The result is built in |arena|. */
Journal *journal_create(Rewriter *rw, Arena *arena, PassResult *result);

/* The attempt under way has fired, on a node of |graph|. */
void journal_fired(Rewriter *rw, int rule_index, const Graph *graph);

/* No rule fired on the root. */
void journal_stayed(Rewriter *rw);

/* Call once the names are final. */
void journal_finish(Rewriter *rw);

#endif
