/* From ProgramDesc to PIR: some attributes become operands, and each write of a variable a value of its own. */
#ifndef REFOLD_FORMATS_PADDLE_CONVERT_TO_PIR_TO_PIR_H
#define REFOLD_FORMATS_PADDLE_CONVERT_TO_PIR_TO_PIR_H

#include "formats/paddle/convert/translator.h"

/* constants.c. Each returns the result of the record that it appends. */

/* Gives |record| that place, and a result of that type. */
Variable *append_placed(Translator *t, OpRecord *record, Declared type, Place place);
Variable *append_fill(Translator *t, DType dtype, IntList shape, double value, Place place);
/* These two are vectors on the host. */
Variable *append_number(Translator *t, DType dtype, double value);
Variable *append_ints(Translator *t, IntList ints);

/* adjustments.c */

extern const Adjustment adjustments_for_pir[];

/* control.c */

bool put_pir_control_flow(Translator *t, const OpRecord *record);

#endif
