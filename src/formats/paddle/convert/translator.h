/* The state of writing a lifted program again in the other format, record by record.
 *
 * Only decoded records are translated, so each means what its node does: no tensor changes behind another's back. */
#ifndef REFOLD_FORMATS_PADDLE_CONVERT_TRANSLATOR_H
#define REFOLD_FORMATS_PADDLE_CONVERT_TRANSLATOR_H

#include "formats/paddle/convert/counterparts.h"
#include "formats/paddle/decode/decode.h"
#include "formats/paddle/file/blank.h"

typedef struct Translator {
    Arena *arena;
    const PaddleSource *source;
    PaddleProgram *program;
    Block *block;          /* that records are appended to */
    NameMap signatures[2]; /* by format */
    Table nodes;           /* of the source, by their records */
    Strings *refused;
    /* By variable of the source. */
    Variable **current; /* the new variable that holds its value by now */
    int *ranks;         /* as inferred, where they are; else as declared */
    /* By new variable: the record that writes it, unless several do. */
    VECTOR(const OpRecord *) makers;
    int64_t argument_count;
} Translator;

/* One record, and what it is becoming. */
typedef struct Translation {
    Translator *t;
    const OpRecord *from;
    OpRecord *to;
    OpRecord *afterwards; /* is appended after |to|, or NULL */
    const Counterpart *row;
    const Signature *signatures[2]; /* by format */
} Translation;

/* What a few types of the source need besides their row. False refuses the record. */
typedef struct Adjustment {
    const char *types;
    bool (*adjust)(Translation *tr);
} Adjustment;

static inline bool makes_pir(const Translator *t)
{
    return t->program->format == FORMAT_PIR;
}

/* building.c */

Declared with_dtype(Declared type, DType dtype);
/* A type of PIR whose sizes the writer will infer. */
Declared any_of_rank(Translator *t, DType dtype, int rank);

/* With |name| NULL, one is made up. */
Variable *add_variable(Translator *t, const char *name, Declared type);
Variable *add_vector(Translator *t, DType dtype, int64_t length);
/* The new variable for the next value of one of the source's. */
Variable *add_successor(Translator *t, const Variable *source);
Variable *current_of(const Translator *t, const Variable *source);
/* NULL when the variable is not written by exactly one record, or by none of those types. */
const OpRecord *maker_of(const Translator *t, const Variable *variable, const char *types);

/* |x| may be NULL. */
OpRecord *start_record(Translator *t, const char *type, Variable *x);
void append_record(Translator *t, OpRecord *record);
/* Makes |result| the record's output, and appends it. Returns |result|. */
Variable *append_with_result(Translator *t, OpRecord *record, Variable *result);
/* |cast| must have its operand. */
void put_cast_types(Translator *t, OpRecord *cast, DType to);
Variable *append_cast(Translator *t, Variable *x, DType dtype);

/* Of the one variable in that input slot of the source's record. */
int rank_in(const Translation *tr, const char *slot);
/* The first output of the record so far. */
Variable *result_of(const Translation *tr);
/* Appends the record so far with a result of that type, for a new one to read and to take its place. */
void follow_with(Translation *tr, const char *type, Declared between);
/* The elements that the source's record lists in an attribute, in the shape that it gives, if any. */
Variable *append_listed_values(Translation *tr, DType dtype);

/* Adjustments that both directions make. */
bool name_result_type(Translation *tr);
bool assign_a_tensor(Translation *tr);
/* Keeps an interpolation off oneDNN, which has no doubles. Paddle samples at the same places in both types. */
bool interpolate_doubles(Translation *tr);

/* The setting as the source's record has it, or as it usually is. */
Attribute setting_value(const Translation *tr, const Setting *setting);
void put_attribute(Translator *t, OpRecord *record, const char *name, AttributeType type, Attribute value);

/* How ProgramDesc's signature lays out the integers that PIR takes as that operand, or NULL. */
const OperandSlots *legacy_slots(const Translation *tr, const char *operand);

/* layout.c */

/* For a record that has its operands and results. False refuses it. */
bool put_channels_first(Translation *tr);

/* arrays.c */

void put_arrays(Translator *t);
/* Says whether the record creates or writes an array, and has been dealt with. */
bool translate_array_record(Translator *t, const OpRecord *record);
/* Whether one of its results is an array. */
bool passes_array(Arena *arena, const OpRecord *record);

/* to_pir/ and to_program_desc/: what differs with the format that is written. */

typedef struct Destination {
    void (*put_inputs)(Translator *t);
    void (*put_outputs)(Translator *t);
    /* For a record that no row can describe, such as a loop. Says whether it was one. */
    bool (*put_control_flow)(Translator *t, const OpRecord *record);
    /* The type that the record must get, or NULL for that of its first row. The function itself may be NULL. */
    const char *(*choose_type)(const OpRecord *record);
    bool (*put_operands)(Translation *tr);
    const Adjustment *adjustments; /* ended by an empty one */
} Destination;

extern const Destination pir_destination, program_desc_destination;

/* translate.c */

/* The node that one of the source's records was lifted to, or NULL. */
const Node *node_of(const Translator *t, const OpRecord *record);
/* Appends the first |count| records of the source's |block|. */
void translate_records(Translator *t, const Block *block, size_t count);

#endif
