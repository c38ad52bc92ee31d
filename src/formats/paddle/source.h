/* What a model that was read from Paddle keeps of its files. */
#ifndef REFOLD_FORMATS_PADDLE_SOURCE_H
#define REFOLD_FORMATS_PADDLE_SOURCE_H

#include "formats/paddle/decode/signature.h"
#include "formats/paddle/file/parameters.h"
#include "graph/graph.h"

/* Model.source. A value's source is its Variable, and a body's is its Block. */
typedef struct PaddleSource {
    ModelFiles files;
    MappedFile text; /* of the program */
    ParameterFiles parameters;
    PaddleProgram program;
    NameMap signatures;
    NameMap variables; /* by their own names, and by those of the values that they hold */
    Variables inputs;  /* parallel to the graph's */
    VECTOR(const OpRecord *) feeds, fetches;
    uint32_t stamp, name_count; /* for made-up names */
} PaddleSource;

/* Node.source. Without a signature, the operands and outputs are the variables of the record's slots, in order. */
typedef struct NodeSource {
    const OpRecord *record;
    const Signature *signature;
    Values operands;         /* as decoded */
    const Tensor **absorbed; /* by input slot: a constant that became a parameter of the operator, or NULL */
} NodeSource;

/* A name for a value that the file does not name. It is registered for |variable|, unless that is NULL.
 * Another program file never gets the same one, so that such values are not mistaken for each other. */
const char *source_make_name(Arena *arena, PaddleSource *source, const char *stem, Variable *variable);

/* Builds the graph of |model| from its source's program. */
Status lift_program(Diag *diag, Model *model);

/* The program that spells the graph of |model|. It lives in |arena|, and borrows from the model. */
Status lower_model(Arena *arena, Diag *diag, const Model *model, PaddleProgram *program);

/* Dialect.spell. */
const char *spell_node(const Model *model, const Op *op, Value *const *inputs, int input_count, int output_count);

/* Pins the nodes of patterns that Paddle's own passes fuse. */
void protect_fusions(Graph *graph);

/* Paddle's patterns do not match where a constant operand has other readers. */
bool needs_own_constants(const Node *node);

/* Paddle 3.3 fuses a reshape and a transpose into the product after them, and then misreads an image that oneDNN keeps
 * in a layout of its own. It does so only when the target is a full_int_array. */
bool invites_wrong_fusion(const Node *node);

#endif
