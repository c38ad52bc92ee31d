/* Reading, writing and copying runs of elements of any type.
 *
 * The general kernels are written once for each lane, not for each type: they load a run into a lane, compute there and
 * store the result. A double holds every float exactly, and rounds +, -, *, / and sqrt as the narrower type would. */
#ifndef REFOLD_KERNELS_CPU_ELEMENTS_H
#define REFOLD_KERNELS_CPU_ELEMENTS_H

#include "op/geometry.h"

/* |count| elements of a tensor, |stride| apart. */
typedef struct Span {
    const Tensor *tensor;
    int64_t offset, stride, count;
} Span;

static inline Span whole_span(const Tensor *tensor)
{
    return (Span){tensor, 0, 1, tensor_count(tensor)};
}

/* Copies to.count elements of any type that fills whole bytes, at any alignment. */
void copy_span(Span to, Span from);
void zero_span(Span span);

/* For computable types. They convert as tensor_get_float() and its kin do, but load_integers() takes no floats. */
void load_reals(Span span, double *values);
void store_reals(Span span, const double *values);
void load_integers(Span span, int64_t *values);
void store_integers(Span span, const int64_t *values);

typedef enum Lane {
    LANE_REAL,
    LANE_INTEGER, /* every integer type that int64 holds, and bool */
    LANE_NATURAL, /* uint64 */
    LANE_COUNT
} Lane;

Lane lane_of(DType dtype);

enum {
    BLOCK_SIZE = 256
};

typedef union Block {
    double reals[BLOCK_SIZE];
    int64_t integers[BLOCK_SIZE];
    uint64_t naturals[BLOCK_SIZE];
} Block;

/* The span has BLOCK_SIZE elements at most. Storing may change the block. */
void block_load(Block *block, Lane lane, Span span);
void block_store(Block *block, Lane lane, Span span);

/* Keys that compare as the elements do. NaN is above every number. */
void load_keys(Span span, uint64_t *keys);

#endif
