/* Turns wishes for sizes into trials, and remembers what came of them. */
#ifndef REFOLD_VERIFY_EXPLORER_H
#define REFOLD_VERIFY_EXPLORER_H

#include "verify/repair.h"
#include "verify/trial.h"

/* How hard to try when the first model refuses the sizes. */
typedef enum Effort {
    EFFORT_NONE,
    EFFORT_BRIEF,
    EFFORT_FULL
} Effort;

typedef struct Explorer {
    Arena *arena;
    Diag *diag;
    Comparer *comparer;
    Status status;        /* a fatal one ends the exploration */
    TrialVerdict verdict; /* agreed if any trial did and none differed or was unsupported */
    const char *reason;   /* of the trial that tells most, for invalid and unsupported */
    bool suspicious;      /* some trial was */
    bool *telling;        /* by output: it was not flat in some trial */
    int telling_count;
    DrawStyle style; /* the last that served well */
    uint64_t draws;
    double work, elements; /* of the first trial that agreed */
    /* Since the last explorer_enter(). */
    const InputSpace *space;
    SizesList anchors; /* sizes without a 0 at which the models agreed */
    Table tried;
    Mender mender;
} Explorer;

/* Trials that agree are added to the comparer's result. */
Explorer explorer_create(Arena *arena, Diag *diag, Comparer *comparer);

/* |space| is of the first model, and is borrowed until the next call. */
void explorer_enter(Explorer *explorer, const InputSpace *space);

/* The same for a space that tells more dims apart than the last. It keeps the anchors. */
void explorer_refine(Explorer *explorer, const InputSpace *space);

/* Whether the verdict is final. The functions below then do nothing. */
bool explorer_is_done(const Explorer *explorer);

/* Runs a trial on fresh data, and tells whether the models ran and agreed. */
bool explorer_try(Explorer *explorer, Sizes sizes, DrawStyle style);

/* The same in the usual style, unless those sizes have been tried. */
bool explorer_try_new(Explorer *explorer, Sizes sizes);

/* Sees to a trial at sizes near the wish, and tells whether the models have agreed there, now or before. */
bool explorer_pursue(Explorer *explorer, Wish wish, Effort effort);

bool explorer_has_anchor(const Explorer *explorer, const int64_t *sizes);

/* In the units of Runner.work; 0 before the first trial. */
double explorer_predict_work(const Explorer *explorer, const int64_t *sizes);

#endif
