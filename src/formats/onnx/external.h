/* Tensor data that is kept in files beside the model. */
#ifndef REFOLD_FORMATS_ONNX_EXTERNAL_H
#define REFOLD_FORMATS_ONNX_EXTERNAL_H

#include "base/staging.h"
#include "formats/onnx/records.h"
#include "graph/graph.h"

/* Maps the files that |model| names, adds them to |source|, and points the raw_data of each external tensor into them,
 * without marking that field as present. |path| is the model's, or NULL when it has none. */
Status onnx_attach_external_data(Arena *arena, Diag *diag, const char *path, ModelProto *model, OnnxSource *source);

/* If |model| had external data, or |*record| is too large for one file, writes the weights to a new staged file and
 * replaces |*record| by a copy that refers to it. The file is named after |model_name|, with a name that is not in use.
 */
Status onnx_write_external_data(Arena *arena, Diag *diag, Staging *staging, const char *model_name, const Model *model,
                                const ModelProto **record);

/* A copy of |record| that holds its external data itself. */
const ProtobufCMessage *onnx_embed_external_data(Arena *arena, const ProtobufCMessage *record);

#endif
