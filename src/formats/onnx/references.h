/* Notes in a file that name values: quantization annotations and sharding specs. They must name none that is gone. */
#ifndef REFOLD_FORMATS_ONNX_REFERENCES_H
#define REFOLD_FORMATS_ONNX_REFERENCES_H

#include "formats/onnx/records.h"
#include "graph/graph.h"

/* Drops the specs of tensors that |record|, which is the caller's copy, no longer reads or writes. */
void onnx_prune_sharding(Arena *arena, NodeProto *record);

/* Drops the annotations whose tensor or parameters are gone from |record|, the caller's copy, which has its new nodes,
 * inputs and outputs. Sets |is_named|, by value, for the constants that the others need. */
void onnx_prune_quantization(Arena *arena, const Graph *graph, GraphProto *record, bool *is_named);

#endif
