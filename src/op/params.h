/* The operators' typed parameters: the enums and structs that op/defs/ declares. */
#ifndef REFOLD_OP_PARAMS_H
#define REFOLD_OP_PARAMS_H

#include <stdbool.h>
#include <stdint.h>

#include "tensor/dtype.h"

typedef struct IntList {
    const int64_t *items;
    int count;
} IntList;

// clang-format off
#define CHOICES(Type, ...) typedef enum Type {__VA_ARGS__} Type;
#define CHOICE(enumerator, word) enumerator,
#include "op/defs/all.def"

/* Its fields are listed again in fields.c. */
typedef struct Window {
    IntList kernel, strides, dilations, pads; /* pads: all beginnings, then all ends */
    AutoPad auto_pad;
} Window;

#define PARAMS(member, Type, ...) typedef struct Type {__VA_ARGS__} Type;
#define FIELD(CType, name, type, spellings) CType name;
#define WINDOW(name) Window name;
#include "op/defs/all.def"
// clang-format on

#endif
