/* From a canonical operator to the attributes of a node: the inverse of decode.h. */
#ifndef REFOLD_FORMATS_ONNX_ENCODE_H
#define REFOLD_FORMATS_ONNX_ENCODE_H

#include "formats/onnx/operators.h"
#include "graph/graph.h"

/* The record that |node| is written from, or NULL when it is encoded anew. */
const NodeProto *onnx_kept_record(const Node *node);

/* Whether |node| is a call that can only be written as the nodes of its body. */
bool onnx_writes_body_instead(Arena *scratch, const Node *node);

/* Makes the record of |node|, with its attributes but without names for its inputs and outputs or its current bodies.
 * A new record has room for those. Input i of the record stands for operand operator_operand_of_input(*row, i). |*row|
 * may be NULL. */
Status onnx_encode_node(Arena *arena, Diag *diag, const Node *node, NodeProto **result, const OnnxOperator **row);

#endif
