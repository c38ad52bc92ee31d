#include "formats/onnx/rebuild.h"

Status onnx_rebuild(Arena *arena, Diag *diag, const Model *model, const ModelProto **record)
{
    (void)arena, (void)model, (void)record;
    return FAIL(diag, STATUS_UNSUPPORTED, "a rewritten model cannot be saved");
}
