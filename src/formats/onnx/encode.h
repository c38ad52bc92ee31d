/* From a canonical operator to the attributes of a standard node: the inverse of decode.h. */
#ifndef REFOLD_FORMATS_ONNX_ENCODE_H
#define REFOLD_FORMATS_ONNX_ENCODE_H

#include "formats/onnx/operators.h"
#include "graph/graph.h"

/* Dialect.spell. */
const char *onnx_spell(const Model *model, const Op *op, Value *const *inputs, int input_count, int output_count);

/* Makes the record of |node|, with its attributes but without names for its inputs and outputs or its current bodies.
 * Input i of the record stands for operand operator_operand_of_input(*row, i). |*row| may be NULL. */
Status onnx_encode_node(Arena *arena, Diag *diag, const Node *node, NodeProto **result, const OnnxOperator **row);

#endif
