/* From a rewritten graph back to records. */
#ifndef REFOLD_FORMATS_ONNX_REBUILD_H
#define REFOLD_FORMATS_ONNX_REBUILD_H

#include "formats/onnx/records.h"
#include "graph/graph.h"

/* The result lives in |arena|, and shares with |model| its weights and whatever did not change. */
Status onnx_rebuild(Arena *arena, Diag *diag, const Model *model, const ModelProto **result);

#endif
