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

/* |b| is neither 0 nor, with the lowest |a|, -1. */
static inline int64_t integer_floor_div(int64_t a, int64_t b)
{
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/* Never negative, and 1 where it would not fit. */
static inline int64_t integer_gcd(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = b == -1 ? 0 : a % b;
        a = b;
        b = rest;
    }
    return a == INT64_MIN ? 1 : larger(a, -a);
}

#endif
