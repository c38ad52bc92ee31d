/* Edits for the passes that change the graph directly. A rule makes its edits through the rewriter instead. */
#ifndef REFOLD_REWRITES_SHARED_REWIRING_H
#define REFOLD_REWRITES_SHARED_REWIRING_H

#include "graph/graph.h"

/* Whether some graph gives it as an output. That may be a body inside its own. */
bool is_returned(const Value *value);

/* Makes all that read |from| read |to|, which must be another value. */
void redirect_readers(const Value *from, Value *to);

/* Lets |node| make |value| in the place of its output |former|. The readers of both stay as they are. */
void replace_output(Node *node, const Value *former, Value *value);

#endif
