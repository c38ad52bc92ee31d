/* Stand-ins for operators that cannot be run, or not twice alike. In the first model such a node gets seeded outputs;
 * in the second it gets the same ones, provided that its inputs are the same. An elementwise one may also have changed
 * places with a node that only moves elements. */
#ifndef REFOLD_VERIFY_STAND_IN_H
#define REFOLD_VERIFY_STAND_IN_H

#include "verify/compare.h"

typedef struct StandInCall {
    const Node *node;
    const Datum *inputs, *outputs;
    bool replayed;
} StandInCall;

/* The calls of one run of the first model. Start one with |arena| and |model_inputs|. */
typedef struct StandInLog {
    Arena *arena;
    const Datum *model_inputs; /* they give the names of declared dims their sizes */
    VECTOR(StandInCall) calls;
    size_t bytes;
    size_t cursor; /* where the search for the next call starts */
} StandInLog;

/* The outputs last as long as the log. STATUS_LIMIT when it grows too large. */
Status stand_in_invent(StandInLog *log, Diag *diag, const Node *node, const Datum *inputs, Datum *outputs);

/* Starts a run of the second model. */
void stand_in_rewind(StandInLog *log);

/* |twin| is the node of the first model whose outputs have the same names, or NULL. STATUS_REJECTED when no call had
 * these inputs, STATUS_UNSUPPORTED when none was of this operator at all. */
Status stand_in_replay(StandInLog *log, Diag *diag, const Node *node, const Node *twin, const Datum *inputs,
                       Tolerance tolerance, Datum *outputs);

#endif
