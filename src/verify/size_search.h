/* Turns wishes for sizes into trials, and remembers what came of them. */
#ifndef REFOLD_VERIFY_SIZE_SEARCH_H
#define REFOLD_VERIFY_SIZE_SEARCH_H

#include "inputs/repair.h"
#include "verify/trial.h"

/* How hard to try when the first model refuses the sizes. */
typedef enum Effort {
    EFFORT_NONE,
    EFFORT_BRIEF,
    EFFORT_FULL
} Effort;

typedef struct SizeSearch {
    Arena *arena;
    Diag *diag;
    Comparer *comparer;
    Status status;        /* a fatal one ends the search */
    TrialVerdict verdict; /* agreed if any trial did and none differed or was unsupported */
    const char *reason;   /* of the trial that tells most, for invalid and unsupported */
    bool suspicious;      /* some trial was */
    bool *telling;        /* by output: it was not flat in some trial */
    int telling_count;
    DrawStyle style; /* the last that served well */
    uint64_t draws;
    double work, elements; /* of the first trial that agreed */
    /* Since the last search_enter(). */
    const InputSpace *space;
    SizesList anchors; /* sizes without a 0 at which the models agreed */
    Table tried;
    Repairer repairer;
} SizeSearch;

/* Trials that agree are added to the comparer's result. */
SizeSearch search_create(Arena *arena, Diag *diag, Comparer *comparer);

/* |space| is of the first model, and is borrowed until the next call. */
void search_enter(SizeSearch *search, const InputSpace *space);

/* The same for a space that tells more dims apart than the last. It keeps the anchors. */
void search_refine(SizeSearch *search, const InputSpace *space);

/* Whether the verdict is final. The functions below then do nothing. */
bool search_is_done(const SizeSearch *search);

/* Runs a trial on fresh data, and tells whether the models ran and agreed. */
bool search_try(SizeSearch *search, Sizes sizes, DrawStyle style);

/* The same in the usual style, unless those sizes have been tried. */
bool search_try_new(SizeSearch *search, Sizes sizes);

/* Sees to a trial at sizes near the wish, and tells whether the models have agreed there, now or before. */
bool search_pursue(SizeSearch *search, Wish wish, Effort effort);

bool search_has_anchor(const SizeSearch *search, const int64_t *sizes);

/* In the units of Runner.work; 0 before the first trial. */
double search_predict_work(const SizeSearch *search, const int64_t *sizes);

#endif
