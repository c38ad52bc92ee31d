/* The two spellings of a PaddleProgram. Readers borrow the bytes, and leave naming the file to the caller. */
#ifndef REFOLD_FORMATS_PADDLE_FILE_CODECS_H
#define REFOLD_FORMATS_PADDLE_FILE_CODECS_H

#include "base/staging.h"
#include "formats/paddle/file/program.h"

enum {
    PIR_MAX_ID = INT32_MAX
};

Status program_desc_read(Arena *arena, Diag *diag, MappedFile file, PaddleProgram *program);
Status program_desc_write(Arena *scratch, Diag *diag, const PaddleProgram *program, StagedFile *file);

/* Lists become slots with several variables, so no record is a combine or a split. Parameters are variables, not
 * records. */
Status pir_read(Arena *arena, Diag *diag, MappedFile file, PaddleProgram *program);
Status pir_write(Arena *scratch, Diag *diag, const PaddleProgram *program, StagedFile *file);

/* Of PIR's JSON, for arena_defer(). */
void pir_release(void *json);

#endif
