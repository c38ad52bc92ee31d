/* From the record of a node to its canonical operator. */
#ifndef REFOLD_FORMATS_ONNX_DECODE_H
#define REFOLD_FORMATS_ONNX_DECODE_H

#include "formats/onnx/operators.h"
#include "formats/onnx/tensors.h"
#include "graph/graph.h"

/* NULL when absent. */
const AttributeProto *onnx_find_attribute(const NodeProto *record, const char *name);

/* Returns the row that accounts for all of |record| and sets |op|, or else returns NULL and makes |op| opaque. */
const OnnxOperator *onnx_decode_op(Arena *arena, Opsets opsets, const NodeProto *record, Op *op);

/* Turns a decoded node's inputs into its canonical operands, with literals of |graph| for attributes. |operands| grows
 * in |scratch|. When the operands show that the node is not the canonical operator after all, they are left as they
 * were and |op| becomes opaque. */
Status onnx_decode_operands(Arena *scratch, Diag *diag, Graph *graph, const OnnxOperator *row, const NodeProto *record,
                            Op *op, Values *operands);

/* What a Constant node holds; neither member is set for any other node. */
Status onnx_decode_constant(Arena *arena, Diag *diag, int64_t opset, const NodeProto *record, StoredTensor *stored);

/* For Node.attribute_hash. Their order, their doc strings and the bodies in them do not count. */
Status onnx_hash_attributes(Arena *scratch, Diag *diag, const NodeProto *record, uint64_t *hash);

/* Finishes decoding what depends on a node's readers and bodies, once its graph is complete. */
void onnx_settle_node(int64_t opset, Node *node);

#endif
