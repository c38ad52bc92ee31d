/* Inference through bodies. What is learned in a body that need not run stays in its scope. */
#ifndef REFOLD_INFER_CONTROL_H
#define REFOLD_INFER_CONTROL_H

#include "infer/state.h"

/* The rule for control flow and opaque nodes. Their bodies run other rules, so |scratch| must be the node's own. */
InferRule infer_control;

Status infer_if(Infer *in, Meta *out);
Status infer_loop(Infer *in, Meta *out);
Status infer_scan(Infer *in, const ScanParams *params, Meta *out);
/* For bodies that run in a way that we do not know. */
Status infer_unknown_bodies(Infer *in);

/* Infers |body| in the current scope. False when one of its nodes can never run. */
bool infer_body(Analysis *analysis, Graph *body);

/* These know nothing about what is absent. */
const Meta *body_result(Infer *in, const Graph *body, int index);
Meta operand_meta(const Infer *in, int operand);

/* The one element of an operand, or DIM_UNKNOWN. */
Dim scalar_operand(Infer *in, int operand);

/* Weakens |meta| until it holds for |other| too, by the facts of the current scope, and has no symbol of that scope.
 * Says whether it already did. */
bool cover(Infer *in, Meta *meta, const Meta *other);

#endif
