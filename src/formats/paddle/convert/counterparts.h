/* Which operator of ProgramDesc is which of PIR, and the attributes that Paddle's exporter gives each. The signatures
 * say how their operands line up. */
#ifndef REFOLD_FORMATS_PADDLE_CONVERT_COUNTERPARTS_H
#define REFOLD_FORMATS_PADDLE_CONVERT_COUNTERPARTS_H

#include "formats/paddle/file/program.h"

/* An attribute, or what is one in ProgramDesc and an operand in PIR. */
typedef struct Setting {
    const char *names[2]; /* by format; NULL where it is no attribute */
    AttributeType types[2];
    const char *usual;   /* where the source lacks it: a word, or numbers with spaces between them */
    const char *operand; /* the signature's name for it in PIR */
    bool may_be_tensor;  /* ProgramDesc has an input of that name too */
    bool holds_sizes;    /* which ProgramDesc's runtimes expect as int32 */
} Setting;

typedef struct Counterpart {
    const char *types[2]; /* by format. Lists of names pair up in order; a single name goes with all of a list. */
    Setting settings[12]; /* ended by one without |usual| */
    const char *outputs;  /* all of PIR's, by ProgramDesc's names, where the signature lists only some */
} Counterpart;

/* The first row for |type| of format |from|, or NULL. |other| gets its type in the other format; if that is not NULL
 * to begin with, only a row that has it will do. */
const Counterpart *find_counterpart(Arena *arena, ProgramFormat from, const char *type, const char **other);

/* The setting that PIR takes as that operand, or NULL. */
const Setting *setting_of_operand(const Counterpart *counterpart, const char *operand);

#endif
