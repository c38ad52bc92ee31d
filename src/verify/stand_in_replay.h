/* In the second model, a node that needs a stand-in gets the outputs that it got in the first, provided that its inputs
 * are the same. An elementwise one may also have changed places with a node that only moves elements. */
#ifndef REFOLD_VERIFY_STAND_IN_REPLAY_H
#define REFOLD_VERIFY_STAND_IN_REPLAY_H

#include "inputs/stand_in.h"
#include "verify/compare.h"

/* Starts a run of the second model. */
void stand_in_rewind(StandInLog *log);

/* |twin| is the node of the first model whose outputs have the same names, or NULL. STATUS_REJECTED when no call had
 * these inputs, STATUS_UNSUPPORTED when none was of this operator at all. */
Status stand_in_replay(StandInLog *log, Diag *diag, const Node *node, const Node *twin, const Datum *inputs,
                       Tolerance tolerance, Datum *outputs);

#endif
