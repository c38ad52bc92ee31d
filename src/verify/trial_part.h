/* The part of a trial that runs on one backend: it compares two runners, and decides whether rounding explains what
 * differs. The verdict is left in |trial|. */
#ifndef REFOLD_VERIFY_TRIAL_PART_H
#define REFOLD_VERIFY_TRIAL_PART_H

#include "verify/trial.h"

typedef struct TrialPart {
    Comparer *comparer;
    Arena *arena;
    Diag *diag;
    Trial *trial;
    BackendReport *report;
    RunnerPair runners;
    const Pairing *pairing;
    const Datum *first_inputs, *second_inputs;
    bool across_backends; /* the first model on the CPU, against itself on a device */
} TrialPart;

/* The first model's outputs are put in |results|. */
Status trial_part_run_on_cpu(const TrialPart *part, Arena *results);

/* Follows the CPU's part. Fails when the device does, and when one that is optional disagrees with the CPU on the first
 * model. */
Status trial_part_run_on_device(const TrialPart *part);

/* Adds to the report where the nodes of |runner| ran. */
void trial_part_note_placement(const TrialPart *part, const Runner *runner);

#endif
