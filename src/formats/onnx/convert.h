/* Which nodes of a model can be written in another opset than they were read in. */
#ifndef REFOLD_FORMATS_ONNX_CONVERT_H
#define REFOLD_FORMATS_ONNX_CONVERT_H

#include "formats/onnx/records.h"
#include "graph/graph.h"

/* As target_spell_node(). */
const char *onnx_spell_node(Arena *scratch, const Node *node);

/* Whether the record of |node|, which it must have, is valid in the target and means the same there. */
bool onnx_record_carries_over(const Node *node);

#endif
