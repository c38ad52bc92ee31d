/* Constants past which a graph behaves otherwise: a window's width, a bound that clamps, a number to compare with. */
#ifndef REFOLD_INPUTS_THRESHOLDS_H
#define REFOLD_INPUTS_THRESHOLDS_H

#include "inputs/space.h"

typedef struct Threshold {
    OpKind reader;
    double value;
    bool on_size; /* it meets |size|, which follows from the unknowns; otherwise it meets the inputs' elements */
    Dim size;
} Threshold;

typedef struct Thresholds {
    const InputSpace *space;
    VECTOR(Threshold) found; /* in the graph's order, without repeats */
    VECTOR(Meta) computed;   /* the outputs of the nodes */
} Thresholds;

/* The model's metas must still be those of |space|. */
Thresholds thresholds_collect(Arena *arena, const InputSpace *space);

/* Whether an operator of the same kind reads the same constant in that model. */
bool thresholds_include(const Thresholds *thresholds, const Threshold *threshold);

/* Sizes that meet the conditions, at which the threshold's size has just reached |target| and all else is near |base|.
 * NULL when none are found. */
Sizes threshold_reach(Arena *arena, const InputSpace *space, const Threshold *threshold, int64_t target,
                      const int64_t *base);

/* The elements that a run computes, which may grow much faster than its inputs. */
double thresholds_count_computed(const Thresholds *thresholds, const int64_t *sizes);

#endif
