/* The opsets and the IR version that a written model declares. */
#ifndef REFOLD_FORMATS_ONNX_IMPORTS_H
#define REFOLD_FORMATS_ONNX_IMPORTS_H

#include "formats/onnx/records.h"
#include "graph/graph.h"

/* The oldest IR version that has |opset|, and initializers that are no inputs. */
int64_t onnx_ir_version_for(int64_t opset);

/* Sets the imports and the IR version of |record| for the model's target. */
void onnx_import_opsets(Arena *arena, const Model *model, ModelProto *record);

#endif
