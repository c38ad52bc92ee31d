/* Folds a formula along some of its axes. The order in which elements meet depends only on how many there are, not on
 * their strides or on the other axes. */
#ifndef REFOLD_KERNELS_OPENCL_FOLD_H
#define REFOLD_KERNELS_OPENCL_FOLD_H

#include "kernels/opencl/formula.h"

/* A maximum or minimum is NaN if any element is. */
typedef enum Combiner {
    COMBINE_SUM,
    COMBINE_PRODUCT,
    COMBINE_MAX,
    COMBINE_MIN,
} Combiner;

/* Defines COMBINE(a, b) and its IDENTITY for values of |dtype|. */
void define_combiner(Launch *launch, Combiner combiner, DType dtype);

typedef struct Fold {
    Combiner combiner;
    uint32_t axes;
    const char *finish; /* an expression in total, count and epsilon that gives the result; NULL for total */
    float epsilon;
} Fold;

/* |destination| is dense, with an element for each position along the other axes. */
void fold_write(Formula *formula, Term element, Fold fold, View destination);

/* As fold_write(), into a new temporary of the element's type, in which the folded axes have length 1. */
View fold_evaluate(Formula *formula, Term element, Fold fold);

/* As fold_evaluate(), of a view's elements in their working type. */
View fold_view(Job *job, View view, Fold fold);

/* Into how many parts a row of that length is cut, for as many groups. */
int64_t fold_parts(const Job *job, int64_t length);

/* These two serve any kernel that shares out rows as the folds do. */
FoldArguments fold_arguments(Job *job, const Tensor *shape, Fold fold);
void launch_rows(Launch *launch, const FoldArguments *arguments);

#endif
