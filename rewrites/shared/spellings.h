/* Recognizes operators that an exporter spelled out. Each function gives the operator's operand x, or NULL. The caller
 * must check that no constant on the way has added axes to it. */
#ifndef REFOLD_REWRITES_SPELLINGS_H
#define REFOLD_REWRITES_SPELLINGS_H

#include "graph/graph.h"

/* The Mul |product| is the last step of a GELU with Erf. */
Value *spelled_gelu_input(const Node *product);

/* The Div or Mul |node| divides x by its root mean square along the axes from |first| on. */
Value *rms_normalized_input(const Node *node, int first, double *epsilon);

/* |value| is x less its mean along the axes from |first| on. */
Value *centred_input(const Value *value, int first);

#endif
