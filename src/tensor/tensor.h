/* Concrete tensors: dense, row-major, little-endian. */
#ifndef REFOLD_TENSOR_TENSOR_H
#define REFOLD_TENSOR_TENSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/limits.h"
#include "base/text.h"
#include "tensor/dtype.h"

/* Owns nothing. |data| may point into a mapped file, and is then read-only and perhaps unaligned.
 * A zeroed Tensor (DTYPE_UNKNOWN) stands for an absent operand. */
typedef struct Tensor {
    DType dtype;
    int rank;
    int64_t dims[MAX_RANK];
    void *data;
} Tensor;

static inline bool tensor_is_present(const Tensor *tensor)
{
    return tensor->dtype != DTYPE_UNKNOWN;
}

/* False when a dim is negative or the nonzero dims are too large to multiply. The functions below assume true. */
bool tensor_checked_size(DType dtype, const int64_t *dims, int rank, size_t *bytes);

/* The product of dims[begin] to dims[end - 1]. */
int64_t tensor_span(const Tensor *tensor, int begin, int end);
int64_t tensor_count(const Tensor *tensor);
size_t tensor_bytes(const Tensor *tensor);

/* Where an element lies when the first axis changes fastest. */
int64_t column_major_index(const int64_t *dims, int rank, int64_t row_major_index);

/* A tensor of that type and shape without data. */
Tensor tensor_describe(DType dtype, const int64_t *dims, int rank);
/* The elements are aligned and uninitialized. Dims that are too large count as a lack of memory. */
Tensor tensor_allocate(Arena *arena, DType dtype, const int64_t *dims, int rank);
Tensor tensor_clone(Arena *arena, const Tensor *tensor);

/* One element of a computable type, at any alignment. Floats convert to integers by truncation, saturating at the
 * ends of int64 and with NaN as 0; integers wrap into narrower types; whatever is not 0 is true. */
int64_t tensor_get_int(const Tensor *tensor, int64_t index);
double tensor_get_float(const Tensor *tensor, int64_t index);
void tensor_set_int(const Tensor *tensor, int64_t index, int64_t value);
void tensor_set_float(const Tensor *tensor, int64_t index, double value);

/* What a tensor of strings holds for each: enough to move and compare them, but not to give them back. It is 0 for the
 * empty string. */
uint64_t string_digest(const void *bytes, size_t size);

bool tensor_same_shape(const Tensor *a, const Tensor *b);
/* The same type, shape and bytes. */
bool tensor_identical(const Tensor *a, const Tensor *b);

/* As "f32[2,3]". */
void tensor_print_type(Text *text, const Tensor *tensor);

#endif
