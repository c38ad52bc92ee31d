/* ONNX models. */
#ifndef REFOLD_FORMATS_ONNX_ONNX_H
#define REFOLD_FORMATS_ONNX_ONNX_H

#include "base/file.h"
#include "formats/format.h"

/* |path| is where |file| was mapped from, or NULL for bytes in memory. Errors do not name it. */
Status onnx_load(Arena *arena, Diag *diag, const char *path, MappedFile file, LoadOptions options, Model **result);

/* As model_drop_records(), model_stage() and model_save_memory(). */
void onnx_drop_records(Model *model);
Status onnx_stage(Arena *arena, Diag *diag, const Model *model, const char *path, Progress progress,
                  StagedModel *staged);
Status onnx_save_memory(Arena *arena, Diag *diag, const Model *model, const void **bytes, size_t *size);

#endif
