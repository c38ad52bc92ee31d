/* From values back to variables. */
#ifndef REFOLD_FORMATS_PADDLE_LOWER_LOWER_H
#define REFOLD_FORMATS_PADDLE_LOWER_LOWER_H

#include "formats/paddle/source.h"

/* The program that spells the graph of |model|. It lives in |arena|, and borrows from the model. */
Status lower_model(Arena *arena, Diag *diag, const Model *model, PaddleProgram *program);

/* Format.spell. */
const char *spell_node(const Model *model, const Proposal *proposal);

#endif
