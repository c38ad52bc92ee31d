/* The samples of a batch trial, and the sizes of the batches that are made of them. */
#ifndef REFOLD_VERIFY_BATCH_SAMPLES_H
#define REFOLD_VERIFY_BATCH_SAMPLES_H

#include "verify/batch_trial.h"

enum {
    MOST_BATCH_SIZES = 4,
    MOST_SAMPLE_GROUPS = 5,
};

struct BatchTrial {
    Arena *arena;
    int64_t exported;                /* the first model's batch size */
    int64_t sizes[MOST_BATCH_SIZES]; /* the first is neither 1 nor the exported size, so it shows where the batch is */
    int size_count;
    const Datum *groups[MOST_SAMPLE_GROUPS]; /* each is the inputs for one run of the first model */
    int group_count;
};

/* Fills |to|, which has |size| samples behind |rows| other elements, from item |index| of each group. */
void gather_samples(const BatchTrial *batch, const Datum *const *groups, int index, int64_t rows, int64_t size,
                    const Tensor *to);

#endif
