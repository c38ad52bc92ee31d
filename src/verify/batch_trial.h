/* A trial of a model with a dynamic batch against one with a fixed batch. The first model runs on a few groups of
 * distinct samples. The second runs on batches of other sizes, in which those samples have other neighbours and other
 * positions, and must give each what the first did. */
#ifndef REFOLD_VERIFY_BATCH_TRIAL_H
#define REFOLD_VERIFY_BATCH_TRIAL_H

#include "inputs/draw.h"
#include "verify/trial.h"

typedef struct BatchTrial BatchTrial;

/* |inputs| are the first group. The others are drawn like them. All lives in |arena|. */
BatchTrial *batch_trial_draw(Arena *arena, const Comparer *comparer, const InputSpace *space, const int64_t *sizes,
                             DrawStyle style, const Datum *inputs);

/* On the backend of that index, the CPU first. Fails when a device does, and as verify_models() does. */
Status batch_trial_run(BatchTrial *batch, Comparer *comparer, size_t backend, Diag *diag, Trial *trial);

#endif
