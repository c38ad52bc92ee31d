/* Seeded outputs that stand in for operators that cannot be run, or not twice alike. */
#ifndef REFOLD_INPUTS_STAND_IN_H
#define REFOLD_INPUTS_STAND_IN_H

#include "inputs/stand_in_shapes.h"

typedef struct StandInCall {
    const Node *node;
    const Datum *inputs, *outputs;
    bool replayed;
} StandInCall;

/* The calls of one run of the first model. Start one with |arena| and the |model_inputs| of its shapes. */
typedef struct StandInLog {
    Arena *arena;
    StandInShapes shapes; /* learned at the first opaque node */
    VECTOR(StandInCall) calls;
    size_t bytes;
    size_t cursor; /* where the search for the next call starts */
} StandInLog;

/* The outputs last as long as the log. STATUS_LIMIT when it grows too large. */
Status stand_in_invent(StandInLog *log, Diag *diag, const Node *node, const Datum *inputs, Datum *outputs);

/* The two steps of that for a node of another model, which learn nothing and add no call to the log. There is a shape
 * for each of the node's outputs. */
Tensor *stand_in_describe(StandInLog *log, const Node *node, const Datum *inputs);
Status stand_in_fill(StandInLog *log, Diag *diag, const Node *node, const Datum *inputs, const Tensor *shapes,
                     Datum *outputs);

/* Whether each element of the stand-in follows from the hash of the same element of the node's only operand. */
bool stand_in_maps(const Node *node, const Datum *input, const Tensor *output);

/* Strings have no bytes here, so all are alike. */
uint64_t stand_in_hash_element(const Tensor *tensor, int64_t index);

#endif
