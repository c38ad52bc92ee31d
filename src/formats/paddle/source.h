/* What a model that was read from Paddle keeps of its files. */
#ifndef REFOLD_FORMATS_PADDLE_SOURCE_H
#define REFOLD_FORMATS_PADDLE_SOURCE_H

#include "formats/paddle/file/parameters.h"
#include "graph/graph.h"

/* Model.source. A value's source is its Variable, and a body's is its Block. */
typedef struct PaddleSource {
    ModelFiles files;
    MappedFile text; /* of the program */
    ParameterFiles parameters;
    PaddleProgram program;
    NameMap variables; /* by their own names, and by those of the values that they hold */
    Variables inputs;  /* parallel to the graph's */
    VECTOR(const OpRecord *) feeds, fetches;
    uint32_t stamp, name_count; /* for made-up names */
} PaddleSource;

/* Node.source. Without a signature, the operands and outputs are the variables of the record's slots, in order. */
typedef struct NodeSource {
    const OpRecord *record;
    const struct Signature *signature;
    Values operands;         /* as decoded */
    const Tensor **absorbed; /* by input slot: a constant that became a parameter of the operator, or NULL */
} NodeSource;

/* A name for a value that the file does not name. It is registered for |variable|, unless that is NULL.
 * Another program file never gets the same one, so that such values are not mistaken for each other. */
const char *source_make_name(Arena *arena, PaddleSource *source, const char *stem, Variable *variable);

#endif
