/* PaddlePaddle models: a program, as ProgramDesc or as PIR JSON, and the parameter files beside it. */
#ifndef REFOLD_FORMATS_PADDLE_PADDLE_H
#define REFOLD_FORMATS_PADDLE_PADDLE_H

#include "formats/format.h"

/* Whether |path| is for paddle_load(): a file named as Paddle names a program or its parameters, a path prefix of such
 * a program, or a folder. */
bool paddle_recognizes(Arena *arena, const char *path);

/* Whether |model| came from paddle_load(). */
bool paddle_owns(const Model *model);

/* As model_load() and model_stage(). model_commit() needs nothing more than the staging. */
Status paddle_load(Arena *arena, Diag *diag, const char *path, LoadOptions options, Model **result);
Status paddle_stage(Arena *arena, Diag *diag, const Model *model, const char *path, Progress progress,
                    StagedModel *staged);

#endif
