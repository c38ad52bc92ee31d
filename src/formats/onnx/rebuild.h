/* From a rewritten graph back to records. */
#ifndef REFOLD_FORMATS_ONNX_REBUILD_H
#define REFOLD_FORMATS_ONNX_REBUILD_H

#include "formats/onnx/records.h"
#include "graph/graph.h"

/* The result lives in |arena|, and shares with |model| its weights and whatever did not change. */
Status onnx_rebuild(Arena *arena, Diag *diag, const Model *model, const ModelProto **result);

/* The oldest that has |opset|, and initializers that are no inputs. */
int64_t onnx_ir_version_for(int64_t opset);

#endif
