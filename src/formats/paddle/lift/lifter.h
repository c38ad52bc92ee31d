/* The state of turning a PaddleProgram, whose variables may be written many times, into a graph in SSA form. */
#ifndef REFOLD_FORMATS_PADDLE_LIFT_LIFTER_H
#define REFOLD_FORMATS_PADDLE_LIFT_LIFTER_H

#include "formats/paddle/decode/decode.h"

/* The memory behind a set of variables that may be views of each other. */
typedef struct Storage {
    struct Storage *merged; /* into, or NULL */
    bool is_mutated;        /* by an in-place operator */
    bool is_volatile;       /* mutated from another block, or kept from run to run: no value describes it */
    int writes;             /* in place, so far */
} Storage;

typedef struct VariableState {
    int writes;
    const OpRecord *writer; /* the last */
    Storage storage;
    Storage family;       /* takes in the views too that share storage in eager mode, and that the predictor copies */
    Variable *viewed;     /* the variable that it is a view of, through any number of views, or NULL */
    int writes_seen;      /* of its storage, when its current value was set */
    bool is_fixed;        /* an opaque operator relies on its values staying where they are */
    Variable *same_array; /* that this result of a write is a second name of, or NULL */
    bool is_filled_in;    /* by set_value, starting from a constant */
    size_t mark;
} VariableState;

typedef struct Lifter {
    Arena *arena; /* the model's */
    Arena *scratch;
    Diag *diag;
    PaddleSource *source;
    NameMap signatures;
    VariableState *states;
    VariableContents *contents;
    Values values; /* all that a variable holds */
    size_t last_mark;
} Lifter;

static inline VariableState *state_of(const Lifter *lifter, const Variable *variable)
{
    return &lifter->states[variable->index];
}

static inline VariableContents *contents_of(const Lifter *lifter, const Variable *variable)
{
    return &lifter->contents[variable->index];
}

static inline bool lifts_pir(const Lifter *lifter)
{
    return lifter->source->program.format == FORMAT_PIR;
}

static inline bool is_interface(const OpRecord *record)
{
    return name_in(record->type, INPUT_OPERATORS " fetch");
}

/* Each file calls only those above it. */

/* usage.c */

/* Counts reads and writes, finds the shared variables and the storage, and names the slots of PIR records. */
void find_usage(Lifter *lifter);
Storage *storage_of(const Lifter *lifter, const Variable *variable);
const Signature *signature_of(const Lifter *lifter, const OpRecord *record);
bool writes_in_place(const Lifter *lifter, const OpRecord *record);

/* variables.c */

/* |value| is NULL for a variable that has no value yet and is not a tensor. */
Status read_variable(Lifter *lifter, const Variable *variable, Value **value);
void set_current(Lifter *lifter, const Variable *variable, Value *value);
void bind_variable(Lifter *lifter, Variable *variable, Value *value);
/* The name for the next value of |variable|. */
const char *name_write(Lifter *lifter, Variable *variable);
void write_variable(Lifter *lifter, Node *node, int index, Variable *variable);
void attach_record(Lifter *lifter, Node *node, const OpRecord *record);
/* Makes all values of |variable| stay in it. */
void fix_variable(Lifter *lifter, Variable *variable);
/* Whether the record reads or writes elements that change behind the back of the variable's current value. */
bool touches_changing_storage(Lifter *lifter, const OpRecord *record);
/* A captured slot with the outer variables that the record's blocks read, or write. They get the last mark. */
Slot outer_variables(Lifter *lifter, const OpRecord *record, bool written);

/* arrays.c */

/* Makes the tensor arrays sequences, unless an operator that we do not know uses one. It comes before find_usage(). */
void find_arrays(Lifter *lifter);
/* ProgramDesc's arrays start empty, with no operator to say so. */
void lift_empty_arrays(Lifter *lifter, Graph *graph);

/* operator.c */

Status lift_operator(Lifter *lifter, OpRecord *record, Graph *graph);

/* blocks.c */

Status lift_records(Lifter *lifter, const Block *block, size_t count, Graph *graph);

#endif
