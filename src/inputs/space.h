/* The inputs that a model may be given: their shapes over a set of unknowns, and the conditions on those. */
#ifndef REFOLD_INPUTS_SPACE_H
#define REFOLD_INPUTS_SPACE_H

#include "inputs/conditions.h"
#include "inputs/inputs.h"
#include "inputs/occurrences.h"
#include "inputs/roles.h"

/* A dynamic dim, an element of a small integer input that steers the graph, or how often an input holds a token. */
typedef struct Unknown {
    const char *name;
    SymbolId symbol;
    int input, index; /* where it first occurs: an axis, an element, or one of the slot's occurrences */
    bool is_element;  /* it is no dim */
    bool is_occurrence;
    int namesake;  /* the last unknown before it that is a dim of the same name, or -1 */
    bool is_given; /* the user chose |given| */
    int64_t given;
    Bounds range;
    int64_t hint;  /* the file's, or 0 */
    int64_t ample; /* the smallest size at which no dim that follows from it has shrunk to 1 */
} Unknown;

typedef struct InputSlot {
    const Value *value;
    const GivenInput *given; /* or NULL */
    Meta meta;               /* ranked */
    Role role;
    Occurrences occurrences; /* those that are unknowns */
} InputSlot;

typedef struct SpaceOptions {
    const GivenInputs *given; /* may be NULL; has passed inputs_check_given() */
    bool joins_names;         /* the dims of one name are one unknown */
    /* Keeps each condition as its node states it, and the inputs' elements free, to explain a model. Otherwise the
     * space is narrowed to what helps in finding inputs. */
    bool explains;
    bool guesses_shapes; /* see AnalysisOptions; for when no sizes were found without it */
    int rank_choice;     /* which of the ranks that suit it an input without a declared one takes */
} SpaceOptions;

enum {
    RANK_CHOICES = 6,
    MAX_DIM_UNKNOWNS = 16,
    MAX_CHOSEN_SIZE = 1 << 24,
};

typedef struct InputSpace {
    Model *model;
    SpaceOptions options;
    Analysis *analysis; /* the model's metas are its own until the next analysis */
    InputSlot *inputs;
    int input_count;
    bool chose_ranks;
    VECTOR(Unknown) unknowns;
    Conditions conditions;
    int *unknown_of_symbol; /* -1 for other symbols */
    int64_t *symbols;       /* for dim_evaluate(), as of the last space_bind() */
} InputSpace;

/* A value for each unknown. */
typedef int64_t *Sizes;
typedef VECTOR(Sizes) SizesList;

InputSpace *space_create(Arena *arena, Model *model, SpaceOptions options);

/* STATUS_BAD_USAGE when the space joins two given dims that differ. */
Status space_check_given_names(Diag *diag, const InputSpace *space);

Sizes sizes_copy(Arena *arena, const InputSpace *space, const int64_t *sizes);

void space_bind(const InputSpace *space, const int64_t *sizes);

/* At the bound sizes; |otherwise| when |dim| does not follow from them. */
int64_t space_evaluate(const InputSpace *space, Dim dim, int64_t otherwise);

/* Of all inputs that have no default, plus 1. Binds |sizes|. */
double space_count_elements(const InputSpace *space, const int64_t *sizes);

/* Whether |dim| is one symbol and nothing else. */
bool dim_is_symbol(const DimStore *dims, Dim dim, SymbolId *symbol);

/* The unknown that |dim| is, or -1. */
int space_unknown_of(const InputSpace *space, Dim dim);

/* Lists the unknowns that |dim| is spelled with. Returns their number, or -1 when it has other symbols or too many. */
int space_unknowns_in(const InputSpace *space, Dim dim, int unknowns[MAX_DIM_UNKNOWNS]);

/* Sets the unknowns of |to| that stand where those of |from|, a space of another model, do. */
void space_transfer(const InputSpace *from, const int64_t *sizes, const InputSpace *to, Sizes result);

/* As "batch=2, seq=3". */
const char *sizes_print(Arena *arena, const InputSpace *space, const int64_t *sizes);

#endif
