/* NumPy's .npy files, for every type that we compute with. bfloat16 is a two-byte void type, as ml_dtypes saves it. */
#ifndef REFOLD_FORMATS_NPY_NPY_H
#define REFOLD_FORMATS_NPY_NPY_H

#include "tensor/tensor.h"

/* Reads either byte order and either memory order. The tensor is a copy in |arena|. */
Status npy_parse(Arena *arena, Diag *diag, const void *bytes, size_t size, Tensor *tensor);

/* Errors name the file. */
Status npy_load(Arena *arena, Diag *diag, const char *path, Tensor *tensor);

/* Appends all that comes before the elements in the tensor's file. */
Status npy_print_header(Text *text, Diag *diag, const Tensor *tensor);

#endif
