/* Compares two values, with tolerances that follow the data and the element type. */
#ifndef REFOLD_VERIFY_COMPARE_H
#define REFOLD_VERIFY_COMPARE_H

#include <string.h>

#include "exec/exec.h"

/* Attention masks are at or below this. They would drown the scores beside them. */
#define MASK_LEVEL (-9000.0)

/* tensor_get_float(), without a call for float32. */
static inline double element_at(const Tensor *tensor, int64_t index)
{
    if (tensor->dtype != DTYPE_F32)
        return tensor_get_float(tensor, index);
    float value;
    memcpy(&value, (const char *)tensor->data + index * (int64_t)sizeof value, sizeof value);
    return value;
}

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
    DType precision;            /* the coarsest float type on the way */
    double gross;               /* the size of the terms that were summed, which may have cancelled */
    const float *element_gross; /* the same for each element, or NULL */
    int depth;                  /* the longest chain of operations that round */
    bool stepped;               /* it was rounded to integers, so a few may be off by one */
    bool overflowed;            /* finite operands gave an infinity on the way, so what is not finite means nothing */
    bool near_output;           /* its channels reach an output as they are */
} Rounding;

static inline double rounding_gross_at(const Rounding *rounding, int64_t index)
{
    return rounding->element_gross ? rounding->element_gross[index] : rounding->gross;
}

typedef enum ToleranceKind {
    TOLERATE_NOTHING,
    TOLERATE_LOCAL,       /* the rounding errors of a few nodes: relative to the typical element */
    TOLERATE_ACCUMULATED, /* those of a whole model: relative to the largest element */
    TOLERATE_DRIFT,       /* the most that they may ever add up to */
} ToleranceKind;

/* A channel is the elements that share one index along some axis: a row, a column, a feature map. Those that are
 * checked must also agree relative to their own largest element. */
typedef enum ChannelCheck {
    CHANNELS_NONE,
    CHANNELS_POPULOUS, /* those with enough elements that they are hardly all small by chance */
    CHANNELS_ALL,
} ChannelCheck;

typedef struct Tolerance {
    ToleranceKind kind;
    Rounding rounding;
    ChannelCheck channels;
} Tolerance;

typedef struct Comparison {
    Agreement agreement;
    double error;         /* the largest difference, relative to the largest element */
    int64_t item, index;  /* of the element that is furthest out of tolerance */
    bool only_in_channel; /* the values differ, but by little beside the largest in the tensor */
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

#endif
