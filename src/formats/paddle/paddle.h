/* PaddlePaddle models: a program, as ProgramDesc or as PIR JSON, and the parameter files beside it. */
#ifndef REFOLD_FORMATS_PADDLE_PADDLE_H
#define REFOLD_FORMATS_PADDLE_PADDLE_H

#include "formats/format.h"

/* Both recognize a file that is named as Paddle names a program or its parameters, a path prefix of such a program, and
 * a folder. Either loads both: the files tell which a model is in. */
extern const Format paddle_program_format, paddle_pir_format;

#endif
