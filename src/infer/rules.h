/* The infer-meta rules in rules/, and what they use of each other. */
#ifndef REFOLD_INFER_RULES_H
#define REFOLD_INFER_RULES_H

#include "infer/rule.h"

#define INFER(rule) InferRule rule;
#include "op/defs/all.def"

/* The shape of the product of two operands. */
Status infer_matrix_product(Infer *in, const MatMulParams *params, const Meta *a, const Meta *b, Meta *out);

/* The shape of the convolution of operand 0 with the operand |weights|. */
Status infer_convolution(Infer *in, const ConvParams *params, int weights, Meta *out);

/* Applies |rule|, which expects the channels of operand 0 and of the output first, where they are last. */
Status infer_with_channels_last(Infer *in, InferRule *rule, const Op *op, Meta *out);

#endif
