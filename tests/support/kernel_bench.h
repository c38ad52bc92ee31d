/* What the tests of the fast CPU kernels draw their seeded cases with, and how they compare results. */
#ifndef REFOLD_TESTS_SUPPORT_KERNEL_BENCH_H
#define REFOLD_TESTS_SUPPORT_KERNEL_BENCH_H

#include "base/random.h"
#include "kernels/cpu/fast/kernels.h"

typedef struct Bench {
    Arena *arena; /* a test may clear it after each case */
    Threads *threads;
    Random random;
    int compared; /* the cases that a fast kernel took, which a test checks so that it cannot pass by skipping all */
} Bench;

Bench bench_create(Arena *arena, uint64_t seed);

/* A list of sizes, and its length. */
#define DIMS(...) (const int64_t[]){__VA_ARGS__}, (int)COUNT_OF(((const int64_t[]){__VA_ARGS__}))

/* Both ends are included. */
int64_t between(Bench *bench, int64_t low, int64_t high);
bool one_in(Bench *bench, int64_t chances);
int64_t one_of(Bench *bench, const int64_t *choices, int count);
#define ONE_OF(bench, ...) one_of(bench, DIMS(__VA_ARGS__))

/* Up to |limit|, and around the widths of vectors, tiles and panels. */
int64_t awkward_size(Bench *bench, int64_t limit);
IntList random_list(Bench *bench, int count, int64_t low, int64_t high);
Window random_window(Bench *bench, int axes);

Tensor random_tensor(Bench *bench, DType dtype, double low, double high, const int64_t *dims, int rank);
#define NOISE(bench, ...) random_tensor(bench, DTYPE_F32, -1, 1, DIMS(__VA_ARGS__))

/* Filled with a pattern, so that an element that a kernel leaves out is noticed. */
Tensor unwritten_tensor(Arena *arena, DType dtype, const int64_t *dims, int rank);
Tensor copy_as_type(Arena *arena, const Tensor *tensor, DType dtype);
/* A float32 tensor as float64, which no fast kernel takes. Any other stays as it is. */
Tensor widened(Arena *arena, const Tensor *tensor);
/* As weights lie in a file. */
Tensor unaligned_copy(Arena *arena, const Tensor *tensor);

/* Gives |call| its scratch memory and one output with the dims of |shape|. That is absent if no fast kernel takes the
 * call. */
Tensor run_fast_kernel(Arena *arena, const Simd *simd, KernelCall call, const Tensor *shape);

typedef struct Tolerance {
    double absolute, relative;
} Tolerance;

/* Infinities and NaN must be in the same places. |what| begins the message. */
void assert_tensors_close(const char *what, const Tensor *actual, const Tensor *expected, Tolerance tolerance);

#endif
