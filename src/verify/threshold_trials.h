/* Trials at sizes and values around the constants that the two models hold. */
#ifndef REFOLD_VERIFY_THRESHOLD_TRIALS_H
#define REFOLD_VERIFY_THRESHOLD_TRIALS_H

#include "verify/size_search.h"

/* In the units of Runner.work. */
typedef struct ThresholdBudget {
    double total;
    double shared; /* the most of it that goes to the constants that both models hold */
} ThresholdBudget;

/* |search| has an anchor, and the first model's metas are still those of its space. Overwrites those of |second|. */
void threshold_trials_run(Arena *arena, SizeSearch *search, Model *second, ThresholdBudget budget);

#endif
