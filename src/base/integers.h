/* Arithmetic on sizes that many parts need. */
#ifndef REFOLD_BASE_INTEGERS_H
#define REFOLD_BASE_INTEGERS_H

#include <stdint.h>

static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* 0 for a dividend that is not positive. */
static inline int64_t divide_up(int64_t dividend, int64_t divisor)
{
    return dividend > 0 ? (dividend - 1) / divisor + 1 : 0;
}

static inline int64_t round_up(int64_t count, int64_t step)
{
    return divide_up(count, step) * step;
}

#endif
