/* The |raw| parts of a program that was read from no file. */
#ifndef REFOLD_FORMATS_PADDLE_FILE_BLANK_H
#define REFOLD_FORMATS_PADDLE_FILE_BLANK_H

#include "formats/paddle/file/program.h"

typedef enum VariableKind {
    VARIABLE_TENSOR,
    VARIABLE_PARAMETER,
    VARIABLE_INPUT,
    VARIABLE_FEED_HOLDER,
    VARIABLE_FETCH_HOLDER,
    VARIABLE_SCOPES,
} VariableKind;

/* Makes |program| an empty one, of the oldest version that has all that refold writes. */
Status blank_program(Arena *arena, Diag *diag, ProgramFormat format, PaddleProgram *program);

/* Gives |record|, which goes in |parent|, one more block. */
Block *blank_block(Arena *arena, PaddleProgram *program, Block *parent, OpRecord *record);

/* A VarDesc, for ProgramDesc only. */
const void *blank_declaration(Arena *arena, VariableKind kind);

/* The type of a tensor array. */
const void *blank_array(Arena *arena, ProgramFormat format, DType dtype);

#endif
