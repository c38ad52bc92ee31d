/* Loading and saving, whatever the file format. */
#ifndef REFOLD_FORMATS_FORMAT_H
#define REFOLD_FORMATS_FORMAT_H

#include "base/progress.h"
#include "graph/graph.h"

typedef struct LoadOptions {
    bool freeze_initializers; /* an input with a default is read as a constant, and saved as no input once rewritten */
    bool files_only;          /* the files are mapped, but no model is made */
} LoadOptions;

/* |path| is a model file, a Paddle path prefix, or a folder that holds one Paddle model. The model and its mapped
 * files last as long as |arena|. Errors name the file. */
Status model_load(Arena *arena, Diag *diag, const char *path, LoadOptions options, Model **model);

/* An ONNX model without external data. |bytes| is borrowed for as long as the model lasts. */
Status model_load_memory(Arena *arena, Diag *diag, const void *bytes, size_t size, LoadOptions options, Model **model);

/* Frees what only saving needs, right after loading. The model is then only to be run. */
void model_drop_records(Model *model);

/* The format that the extension of |path| asks a Paddle model to be converted to, or else the model's own. */
const Format *format_to_write(const Model *model, const char *path);

/* Takes an analyzed Paddle model to another format. One with opsets gets the model itself, which must then be fitted to
 * one. Paddle's other format gets a new model in the same arena, made from the program as it was read. */
Status model_convert(Diag *diag, const Format *format, Model **model);

/* A model that is fully written, but not yet where the user will look for it. */
typedef struct StagedModel {
    const char *path;       /* model_load() reads it from here */
    const char *final_path; /* and from here after the commit */
    int64_t bytes;
    struct Staging *staging;
} StagedModel;

/* Writes |model| as its target says, to be placed at |path|. Nothing that exists is changed. |staged| does not refer to
 * the model, and its files are removed with |arena| unless committed. */
Status model_stage(Arena *arena, Diag *diag, const Model *model, const char *path, Progress progress,
                   StagedModel *staged);
Status model_commit(Diag *diag, StagedModel *staged);

/* ONNX only. The bytes live in |arena|. */
Status model_save_memory(Arena *arena, Diag *diag, const Model *model, const void **bytes, size_t *size);

#endif
