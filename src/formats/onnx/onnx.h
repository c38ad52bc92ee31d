/* ONNX models. */
#ifndef REFOLD_FORMATS_ONNX_ONNX_H
#define REFOLD_FORMATS_ONNX_ONNX_H

#include "base/file.h"
#include "formats/format.h"

extern const Format onnx_format;

/* |path| is where |file| was mapped from, or NULL for bytes in memory. Errors do not name it. */
Status onnx_load_bytes(Arena *arena, Diag *diag, const char *path, MappedFile file, LoadOptions options, Model **model);

/* As model_save_memory(). */
Status onnx_save_memory(Arena *arena, Diag *diag, const Model *model, const void **bytes, size_t *size);

#endif
