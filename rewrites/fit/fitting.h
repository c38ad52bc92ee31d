/* What a fitting pass is given and may use. fit.c lists the passes. */
#ifndef REFOLD_REWRITES_FIT_FITTING_H
#define REFOLD_REWRITES_FIT_FITTING_H

#include "base/map.h"
#include "graph/expand.h"
#include "infer/analysis.h"
#include "rewrites/fit/fit.h"

typedef struct Fitting {
    Arena *arena; /* lasts until the last pass has run */
    Diag *diag;
    Model *model; /* its target has this pass's part of the goal, and that of the passes before */
    FitOptions goal;
    const PassOptions *folding;
    /* A pass sets |converted| there unless its result is the same to the bit. */
    PassResult *result;
    Arena *result_arena;
    Analysis *analysis; /* the last that fitting_analyze() made */
    NameMap names;      /* of all values that the model has or had */
    int name_count;
    bool has_changed; /* for a pass to set if it may have changed the graph without making a node */
} Fitting;

/* With no goal. |result| lives in |result_arena|. The caller destroys the new |arena|. */
Fitting fitting_start(Arena *result_arena, Diag *diag, Model *model, const PassOptions *folding, PassResult *result);

/* The first fold, which fills the result, and a later one, which adds to it. */
Status fitting_fold(Fitting *fitting);
Status fitting_fold_again(Fitting *fitting);

/* Infers the whole model afresh, with the limits that the folds keep to. Earlier metas and dims become invalid. */
Analysis *fitting_analyze(Fitting *fitting);

/* Keeps the names that the model has now from new values: no name may come to denote a different tensor. */
void fitting_reserve_names(Fitting *fitting);

/* Names for new values. */
const char *fitting_new_name(Fitting *fitting);
Namer fitting_namer(Fitting *fitting);

/* Likewise, for a value that is made from the one named |stem|. */
const char *fitting_name_after(Fitting *fitting, const char *stem);

/* Adds a sentence, without its full stop, to the summary and the JSON. */
void fitting_note(Fitting *fitting, const char *format, ...) PRINTF_LIKE(2);

/* The types of |nodes|, each once: "Unsqueeze, Flatten". */
const char *list_node_types(Arena *arena, const Nodes *nodes);

/* The nodes that the target does not allow, as last inferred. A local function that holds one counts in its place. */
Nodes fitting_find_misfits(Fitting *fitting);

/* Replaces each body that always fails, as last inferred, by one that a runtime can load. */
void blank_failing_bodies(Fitting *fitting);

/* The passes. Each may leave misfits, which the driver refuses after the fold that follows. */

/* Replaces misfits by what the target's format can spell: bodies, expansions and older forms. */
void fit_operators(Fitting *fitting);

/* The same, and says in the summary what it replaced and what it left. */
Status fit_opset(Fitting *fitting);

/* Puts the body or the expansion of |node| in its place, if it has one. fit_operators() must follow. */
bool fitting_expand(Fitting *fitting, Node *node);

/* Holds each tensor of too high a rank in a merged form, or refuses the model. */
Status fit_rank(Fitting *fitting);

#endif
