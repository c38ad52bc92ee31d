/* The inputs on which two models were seen to agree, with the first one's outputs. They then serve to measure how far
 * the second strays once it has been converted to another float type. */
#ifndef REFOLD_VERIFY_SAMPLES_H
#define REFOLD_VERIFY_SAMPLES_H

#include "exec/exec.h"

/* Of the largest element of each output. When widening, the error is the original's own, and nothing can lessen it. */
#define NARROWING_TOLERANCE 2e-2
#define WIDENING_TOLERANCE 5e-2

typedef struct Sample {
    const Datum *inputs, *outputs;
    bool is_extreme; /* its floats were drawn far larger than most data is */
} Sample;

/* Start with |arena|. */
typedef struct Samples {
    Arena *arena;
    VECTOR(Sample) list;
    double *scales;        /* by output: its largest magnitude in any sample */
    bool excuses_overflow; /* where the first model's output is not finite, any will do */
} Samples;

/* Copies the data. |inputs| and |outputs| are parallel to those of |second|. */
void samples_add(Samples *samples, const Model *second, const Datum *inputs, const Datum *outputs);

typedef struct Deviation {
    /* The largest difference in an output, relative to the largest element of that output; 1 if all are 0. It is
     * infinite where the model fails, or differs in a shape, an integer or in what is finite. */
    double error;
    int output;  /* that has it; -1 when the model fails, which |diag| then explains */
    double work; /* see Runner */
} Deviation;

/* |magnitudes| may be NULL. It goes by value, and each entry is raised to the largest finite magnitude that the value
 * had, or to 0. Fails only as verify_models() does. */
Status samples_measure(const Samples *samples, Diag *diag, const Model *model, size_t index, ExecOptions options,
                       double *magnitudes, Deviation *deviation);

/* For a widened |model| that was measured at |deviation|. Says whether that comes from the first model's own rounding,
 * by running the sample again with each widened tensor rounded to float16. */
Status samples_try_former_rounding(const Samples *samples, Diag *diag, const Model *model, size_t index,
                                   ExecOptions options, Deviation deviation, bool *is_due_to_rounding);

/* The note for the largest such deviation. */
const char *phrase_former_rounding(Arena *arena, double error);

/* A copy of a float32 tensor, with only the digits and the range of float16. */
Tensor rounded_to_half(Arena *arena, const Tensor *tensor);

#endif
