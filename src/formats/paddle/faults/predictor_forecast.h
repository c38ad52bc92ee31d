/* What the predictor will make of each variable, as the table of known faults asks for it. */
#ifndef REFOLD_FORMATS_PADDLE_FAULTS_PREDICTOR_FORECAST_H
#define REFOLD_FORMATS_PADDLE_FAULTS_PREDICTOR_FORECAST_H

#include "formats/paddle/file/program.h"

/* As of the operator that is being looked at. */
typedef struct Facts {
    OpRecord *writer; /* NULL for an input, a parameter or a block's argument */
    int reads, reads_done;
    bool has_plain_reader; /* one that may not run on oneDNN */
    bool may_be_onednn;    /* a oneDNN kernel may have made it */
    bool may_be_blocked;   /* and then not have left its elements in row-major order */
    bool borrows_memory;   /* of a tensor that is read later, without the predictor knowing */
    Variable *last_output; /* the last of it and its copies that was fetched */
} Facts;

typedef struct Forecast {
    Arena *arena;
    PaddleProgram *program;
    const NameMap *taken;
    VECTOR(Facts *) facts; /* by variable */
    int name_count;
} Forecast;

/* One operand of one operator. */
typedef struct Site {
    Forecast *forecast;
    Block *block;
    const OpRecord *owner; /* of the block, or NULL */
    OpRecord *record;
    bool is_last; /* in its block */
    size_t slot;
    Variable **operand;
} Site;

typedef enum Remedy {
    REMEDY_COPY,       /* the operator reads a copy, which is in row-major order and in memory of its own */
    REMEDY_SEPARATE,   /* the operator is not fused with the one that makes the operand */
    REMEDY_AS_ASSIGN,  /* the operator, which changes nothing, becomes an assign */
    REMEDY_REASSIGN,   /* the variable is given a copy of itself, which is in no layout of oneDNN */
    REMEDY_ADD_AXES,   /* the operand gets leading axes of 1, up to the rank of the operator's "shape" */
    REMEDY_BROADCAST,  /* the first of two operands is stretched to the shape of the result */
    REMEDY_LIST_VALUE, /* the fill that makes the operand becomes an assign_value */
    REMEDY_TO_SCALAR,  /* the result is reshaped to a scalar */
    REMEDY_OPEN_END,   /* the slice gets an end past its axis wherever it picks the last index */
} Remedy;

enum {
    IN_PROGRAM_DESC = 1 << FORMAT_PROGRAM_DESC,
    IN_PIR = 1 << FORMAT_PIR
};

typedef struct Fault {
    const char *name;
    unsigned formats;
    const char *types; /* of the operator at the site; NULL for any */
    bool (*strikes)(const Site *site);
    Remedy remedy;
} Fault;

/* Whether the attributes of |slice| take the last index of the axis at |entry| as the range from -1 to 0. */
bool ends_last_index_at_zero(const OpRecord *slice, int entry);

/* known_faults.c. It ends with an empty row. */
extern const Fault known_faults[];

/* predictor_forecast.c */

/* An opaque operator may lack any operand, so |variable| may be NULL. Nothing is then known. */
Facts *facts_of(Forecast *forecast, const Variable *variable);
/* The tensor that an operator works on, or NULL. */
Variable *main_operand(const Forecast *forecast, const OpRecord *record);
/* Whether the predictor is sure to run it on oneDNN. */
bool runs_on_onednn(const Forecast *forecast, const OpRecord *record);
/* A block of an opaque operator is still the source's, and is left alone. */
bool is_lowered(const Block *inner, const Block *outer);
void count_reads(Forecast *forecast, const Block *block);
/* Whether |variable| is needed after the operator of |block| that is being looked at. */
bool is_read_later(Forecast *forecast, const Block *block, const Variable *variable);
/* Call these in the order of the program: before the blocks of |record|, and after them. */
void note_arguments(Forecast *forecast, const OpRecord *record);
void note_record(Forecast *forecast, const Block *block, OpRecord *record);

#endif
