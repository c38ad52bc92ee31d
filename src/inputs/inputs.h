/* Seeded inputs that a model accepts. */
#ifndef REFOLD_INPUTS_INPUTS_H
#define REFOLD_INPUTS_INPUTS_H

#include "exec/exec.h"

/* What the user says about one input. */
typedef struct GivenInput {
    const char *name;
    /* With |has_data|, the input itself. Without, only its rank and dims count, and a dim of -1 is ours to choose. */
    Tensor tensor;
    bool has_data;
} GivenInput;

typedef VECTOR(GivenInput) GivenInputs;

/* NULL when that input was not given. |given| may be NULL. */
const GivenInput *given_find(const GivenInputs *given, const char *name);

/* Whether the declaration of |input| admits that shape, in which -1 matches anything, and that type unless unknown. */
bool input_accepts(const Value *input, const Tensor *tensor);

/* STATUS_BAD_MODEL, naming a parameter, when the model came without its weights. */
Status require_weights(Diag *diag, const Model *model);

/* STATUS_BAD_USAGE, saying what was expected, when a given name, type or shape does not fit the model. */
Status inputs_check_given(Arena *arena, Diag *diag, const Model *model, const GivenInputs *given);

/* As "ids: i64[2,3], sr = 8000". Absent inputs are left out. */
const char *inputs_print(Arena *arena, const Model *model, const Datum *inputs);

/* Fills |inputs|, which is parallel to the main graph's, for executor_run(): given data as it is, an input with a
 * default left absent, and all others seeded, in |arena|, at small sizes that suit the graph and what is given.
 * Dims of one name are equal where they can be. Fails as the two checks above do, and with STATUS_UNSUPPORTED, before
 * any search, when every run would meet an opaque node. Overwrites the model's metas. */
Status inputs_choose(Arena *arena, Diag *diag, Model *model, const GivenInputs *given, Datum *inputs);

#endif
