/* Which files make up a Paddle model. */
#ifndef REFOLD_FORMATS_PADDLE_FILE_FILES_H
#define REFOLD_FORMATS_PADDLE_FILE_FILES_H

#include "formats/paddle/file/program.h"

typedef struct ModelFiles {
    ProgramFormat format;
    const char *program; /* a path */
    /* The name of the combined parameter file beside it, which may not exist. */
    const char *parameters;
    bool per_variable; /* each parameter is in a file of its own name instead */
    bool given_as_folder;
} ModelFiles;

/* Whether |path| is named as a program or as a parameter file, or is the prefix of a program. */
bool names_paddle_model(Arena *arena, const char *path);

/* Leaves |per_variable| false. Errors name the path. */
Status find_model_files(Arena *arena, Diag *diag, const char *path, ModelFiles *files);

/* Where a model that was read from |source| goes when the user says |path|. */
Status choose_model_files(Arena *arena, Diag *diag, const ModelFiles *source, const char *path, ModelFiles *files);

/* The program in the other format that shares the parameter file of |files|, or NULL. */
const char *find_twin_program(Arena *arena, const ModelFiles *files);

#endif
