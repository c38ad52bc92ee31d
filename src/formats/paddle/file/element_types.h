/* Paddle's numbers and names for the element types. */
#ifndef REFOLD_FORMATS_PADDLE_FILE_ELEMENT_TYPES_H
#define REFOLD_FORMATS_PADDLE_FILE_ELEMENT_TYPES_H

#include "tensor/dtype.h"

/* The same number in the files and in attributes. Unknown types are DTYPE_UNKNOWN and -1. */
DType dtype_of_code(int64_t code);
int dtype_code(DType dtype);

/* PIR's spellings: "float32" in an attribute and "0.t_f32" in a type. NULL for a type that Paddle lacks. */
const char *dtype_attribute_name(DType dtype);
const char *dtype_type_name(DType dtype);
DType dtype_of_name(const char *either_name);

#endif
