/* PaddlePaddle models: a program, as ProgramDesc or as PIR JSON, and the parameter files beside it. */
#ifndef REFOLD_FORMATS_PADDLE_PADDLE_H
#define REFOLD_FORMATS_PADDLE_PADDLE_H

#include "formats/format.h"

/* Both recognize a file that is named as Paddle names a program or its parameters, a path prefix of such a program, and
 * a folder. Either loads both: the files tell which a model is in. */
extern const Format paddle_program_format, paddle_pir_format;

/* The same model in Paddle's other format, in the same arena. |model| must have been analyzed, and not be edited.
 * STATUS_UNSUPPORTED names each type of operator that stands in the way. */
Status paddle_translate(Diag *diag, const Model *model, Model **result);

/* Detaches an analyzed model from its files, and from all that only Paddle needs, for another format to hold it. */
void paddle_release(Model *model);

#endif
