/* The kinds of trials that trial_plan.c puts in order. Each leaves its outcome in the search. */
#ifndef REFOLD_VERIFY_TRIAL_KINDS_H
#define REFOLD_VERIFY_TRIAL_KINDS_H

#include "inputs/reachability.h"
#include "verify/size_search.h"

/* In the units of Runner.work. The passes prove what they do. Of another tool's result nothing is known, nor of a
 * conversion that the samples are to guide. */
#define SPARE_WORK_AFTER_PASSES 4e7
#define SPARE_WORK_OTHERWISE 4e8
#define PERSISTENT_WORK 2e9
#define EXTRA_SHARE 0.25 /* of the spare work, that unequal dims and thresholds each get on top of it */

/* The trials for one choice of ranks. */
typedef struct TrialPlan {
    Arena *arena;
    SizeSearch *search;
    Model *first, *second;
    bool may_override;
    const InputSpace *space;
    Sizes anchor;       /* the first sizes at which the models agreed */
    SizesList branches; /* further ones, which were chosen to meet a goal */
    double spare_work;
} TrialPlan;

/* goal_trials.c */

/* Tries sizes for each goal of |home| that no trial has met. */
void pursue_goals(TrialPlan *plan, const InputSpace *home);
void pursue_goals_of_second(TrialPlan *plan);

/* varied_trials.c */

double usual_spare_work(const TrialPlan *plan);
Premises premises_of(const TrialPlan *plan);
/* If some changed nodes have not run, proves which of them never can. */
void note_unreachable_nodes(const TrialPlan *plan);

/* Gives each free size of |anchor| in turn the value |size|. With |is_optional|, only while spare work is left. */
void try_each_size_at(TrialPlan *plan, const int64_t *anchor, int64_t size, bool is_optional);
void try_computed_zero(TrialPlan *plan, Wish wish);

/* These need the plan's anchor. */
void try_hinted_sizes(TrialPlan *plan);
void try_other_scales(TrialPlan *plan);
void try_around_constants(TrialPlan *plan);
void try_unequal_namesakes(TrialPlan *plan);
void override_defaults(TrialPlan *plan);
/* Sizes of 1 and 0 in each branch, and then random ones. */
void use_spare_work(TrialPlan *plan);
/* Goes on at random while a changed node has not run, or a value differs that the outputs do not show. */
void settle_open_questions(TrialPlan *plan);

#endif
