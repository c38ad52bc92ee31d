/* Lists of tensors, written as text. */
#ifndef REFOLD_TESTS_SUPPORT_TENSOR_TEXT_H
#define REFOLD_TESTS_SUPPORT_TENSOR_TEXT_H

#include "tensor/tensor.h"

enum {
    MAX_TEXT_TENSORS = 9
};

/* Reads a list like "i32[2] 5 -1; ; f32[3]" and returns its length. An empty entry is an absent tensor, and one without
 * listed elements gets seeded random ones. */
int tensors_from_text(Arena *arena, const char *text, Tensor tensors[MAX_TEXT_TENSORS]);

#endif
