/* Chooses the sets of inputs on which two models are compared. */
#ifndef REFOLD_VERIFY_CAMPAIGN_H
#define REFOLD_VERIFY_CAMPAIGN_H

#include "verify/trial.h"

typedef struct CampaignSummary {
    TrialVerdict verdict; /* agreed if any trial did and none differed or was unsupported */
    const char *reason;   /* of the trial that tells most, for invalid and unsupported */
    bool skipped_goal;    /* sizes that lead into some branch were found, but cost too much */
    bool *telling;        /* by output: it was not flat in some trial */
} CampaignSummary;

/* Adds the trials that agreed to the judge's result. |summary| lives in |arena|. Fails as verify_models() does. */
Status campaign_run(Arena *arena, Diag *diag, Judge *judge, Model *first, Model *second, bool may_override,
                    CampaignSummary *summary);

#endif
