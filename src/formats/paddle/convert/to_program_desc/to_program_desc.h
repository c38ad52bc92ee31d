/* From PIR to ProgramDesc: constant operands become attributes, and control flow writes to variables. */
#ifndef REFOLD_FORMATS_PADDLE_CONVERT_TO_PROGRAM_DESC_TO_PROGRAM_DESC_H
#define REFOLD_FORMATS_PADDLE_CONVERT_TO_PROGRAM_DESC_TO_PROGRAM_DESC_H

#include "formats/paddle/convert/translator.h"

/* operands.c */

bool put_legacy_operands(Translation *tr);
/* As a vector of one. */
Variable *append_element(Translator *t, Variable *vector, int64_t index);

/* nearest.c */

bool keep_nearest_pixels(Translation *tr);

/* adjustments.c */

extern const Adjustment adjustments_for_program_desc[];

#endif
