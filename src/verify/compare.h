/* Compares two values, with tolerances that follow the data and the element type. */
#ifndef REFOLD_VERIFY_COMPARE_H
#define REFOLD_VERIFY_COMPARE_H

#include "exec/exec.h"

/* From best to worst. */
typedef enum Agreement {
    AGREE_IDENTICAL, /* the same bytes */
    AGREE_EQUAL,     /* but for the signs of zeros and the payloads of NaNs */
    AGREE_CLOSE,
    DIFFER_IN_VALUES,
    DIFFER_IN_TYPE, /* or in shape */
} Agreement;

/* What rounding may have done to a value since both models last held the same data. */
typedef struct Rounding {
    DType precision; /* the coarsest float type on the way */
    double gross;    /* the size of the terms that were summed, which may have cancelled */
    bool stepped;    /* it was rounded to integers, so a few may be off by one */
} Rounding;

typedef enum ToleranceKind {
    TOLERATE_NOTHING,
    TOLERATE_ACCUMULATED, /* the rounding errors of a whole model: relative to the largest element */
    TOLERATE_LOCAL,       /* those of a few nodes: relative to the typical element */
} ToleranceKind;

typedef struct Tolerance {
    ToleranceKind kind;
    Rounding rounding;
} Tolerance;

typedef struct Comparison {
    Agreement agreement;
    double error;        /* the largest difference, relative to the largest element */
    int64_t item, index; /* of the element that is furthest out of tolerance */
} Comparison;

static inline bool agrees(Comparison comparison)
{
    return comparison.agreement <= AGREE_CLOSE;
}

Comparison compare_data(const Datum *first, const Datum *second, Tolerance tolerance);

/* For values that differ: "at [0,3]: 0.25, then 1.5". */
const char *comparison_print(Arena *arena, const Datum *first, const Datum *second, Comparison comparison);

/* The coarser of two types; one that is no float counts as the finest. */
DType coarser_type(DType a, DType b);

/* About the largest finite magnitude among the elements of a float tensor; else 0. */
double tensor_magnitude(const Tensor *tensor);

/* Whether agreeing on this value shows little, because its elements are all alike or many are not finite. */
bool datum_is_flat(const Datum *datum);

Datum datum_clone(Arena *arena, const Datum *datum);
size_t datum_bytes(const Datum *datum);

#endif
