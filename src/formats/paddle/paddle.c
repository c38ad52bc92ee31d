#include "formats/paddle/paddle.h"

#include <string.h>

bool paddle_recognizes(Arena *arena, const char *path)
{
    (void)arena;
    return strstr(path, ".pdmodel") != NULL;
}

bool paddle_owns(const Model *model)
{
    return strncmp(model->dialect->name, "paddle", strlen("paddle")) == 0;
}

Status paddle_load(Arena *arena, Diag *diag, const char *path, Model **model)
{
    (void)arena, (void)model;
    return FAIL(diag, STATUS_UNSUPPORTED, "%s: Paddle models cannot be read", path);
}

Status paddle_stage(Arena *arena, Diag *diag, const Model *model, const char *path, Progress progress,
                    StagedModel *staged)
{
    (void)arena, (void)model, (void)progress, (void)staged;
    return FAIL(diag, STATUS_UNSUPPORTED, "%s: Paddle models cannot be written", path);
}
