/* Compares an output for a whole batch with what the first model gave for each of its samples. */
#ifndef REFOLD_VERIFY_BATCH_ANSWERS_H
#define REFOLD_VERIFY_BATCH_ANSWERS_H

#include "verify/batch_samples.h"

typedef struct BatchAnswers {
    const BatchTrial *batch;
    Tolerance tolerance;
    Datum *outputs[MOST_SAMPLE_GROUPS]; /* of the first model */
    int64_t *rows; /* by output: the product of the sizes before the batch; 0 until a comparison shows it */
} BatchAnswers;

typedef struct SampleComparison {
    Comparison comparison;
    Datum expected;
} SampleComparison;

/* |got| is the second model's |output| for a batch of |size|. One without a batch must be what every group got. */
SampleComparison compare_with_answers(const BatchAnswers *answers, Arena *arena, const Datum *got, int output,
                                      int64_t size);

#endif
