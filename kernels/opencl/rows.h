/* Formulas that need two statistics of the row that each element is in, as Softmax and the normalizations do. The
 * statistics and the formula are one launch where that can be. */
#ifndef REFOLD_KERNELS_OPENCL_ROWS_H
#define REFOLD_KERNELS_OPENCL_ROWS_H

#include "kernels/opencl/fold.h"

typedef enum Centre {
    CENTRE_ZERO,
    CENTRE_MEAN,
    CENTRE_MAX,
} Centre;

/* A deviation is an element less its row's centre. The factor comes from the sum of a function of the deviations. */
typedef enum Summand {
    SUMMAND_SQUARE,
    SUMMAND_MAGNITUDE,
    SUMMAND_EXPONENTIAL,
} Summand;

typedef struct RowMeasure {
    int first_axis, end_axis; /* that a row spans */
    Centre centre;
    Summand summand;
    const char *finish; /* as in a Fold */
    float epsilon;
    bool stores_statistics;
} RowMeasure;

typedef struct Rows {
    Formula *formula; /* over the shape of x */
    Term deviation, factor;
    View centres, factors; /* where the statistics are stored, if they are; CENTRE_ZERO has no centres */
    View x;
    RowMeasure measure;
} Rows;

/* |x| is whole, and holds floats. */
Rows measure_rows(Job *job, View x, RowMeasure measure);

/* As formula_write(), for a result that was computed in the formula of |rows|. */
void write_rows(const Rows *rows, Term result, View destination);

#endif
