/* Parameter files: records without names, in the order of the sorted names or one to a file. */
#ifndef REFOLD_FORMATS_PADDLE_FILE_PARAMETERS_H
#define REFOLD_FORMATS_PADDLE_FILE_PARAMETERS_H

#include "base/staging.h"
#include "formats/paddle/file/files.h"

typedef struct ParameterFiles {
    MappedFiles mapped;     /* none when the program came without its parameters */
    MappedFile info;        /* the .info file; |bytes| is NULL without one */
    bool has_combined_file; /* perhaps an empty one */
    int64_t bytes;
} ParameterFiles;

/* In the order of the combined file. */
Variables sorted_parameters(Arena *arena, const PaddleProgram *program);

/* Points each parameter into its mapped file, and settles files->per_variable. Errors name the file. */
Status parameters_read(Arena *arena, Diag *diag, const PaddleProgram *program, ModelFiles *files,
                       ParameterFiles *found);

/* |folder| is that of the program within the staging's: empty, or ending in a slash. */
Status parameters_write(Arena *scratch, Diag *diag, const PaddleProgram *program, const ParameterFiles *source,
                        const ModelFiles *files, Staging *staging, const char *folder);

#endif
