/* What the tables of operators are written with. */
#ifndef REFOLD_FORMATS_ONNX_ROW_MACROS_H
#define REFOLD_FORMATS_ONNX_ROW_MACROS_H

#include <stddef.h>

#include "formats/onnx/operators.h"

// clang-format off
#define F32 (TYPE_BIT(DTYPE_F32) | TYPE_BIT(DTYPE_F16)) /* ONNX Runtime computes f16 in f32 where it has no kernel */
#define FLOATS (F32 | TYPE_BIT(DTYPE_F64))
#define INTS (TYPE_BIT(DTYPE_I32) | TYPE_BIT(DTYPE_I64))
#define BYTES (TYPE_BIT(DTYPE_I8) | TYPE_BIT(DTYPE_U8))
#define WIDE (FLOATS | INTS)
#define UNSIGNED (TYPE_BIT(DTYPE_U8) | TYPE_BIT(DTYPE_U32) | TYPE_BIT(DTYPE_U64))
#define INTEGERS (INTS | UNSIGNED | TYPE_BIT(DTYPE_I8) | TYPE_BIT(DTYPE_I16) | TYPE_BIT(DTYPE_U16))
#define NUMBERS (FLOATS | INTEGERS)
#define BOOLS TYPE_BIT(DTYPE_BOOL)
#define PLAIN (NUMBERS | BOOLS)
#define ANY (PLAIN | TYPE_BIT(DTYPE_STRING) | TYPE_BIT(DTYPE_UNKNOWN))
#define QUANTIZED (BYTES | TYPE_BIT(DTYPE_I16) | TYPE_BIT(DTYPE_U16) | TYPE_BIT(DTYPE_I4) | TYPE_BIT(DTYPE_U4))
#define MOVABLE {ANY, 13, TYPE_BIT(DTYPE_BF16)}
#define ONLY_AS_READ {0} /* it covers a part of its operator, which the table cannot describe */

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are member names and initializers
#define FIELD(name, member, ...) {name, ROLE_FIELD, offsetof(Op, member), __VA_ARGS__}
#define REQUIRED(name, member) FIELD(name, member, .required = true)
#define PRESENCE(name, member) {name, ROLE_PRESENCE, offsetof(Op, member)}
#define IMPLIED(member, preset) {"", ROLE_IMPLIED, offsetof(Op, member), preset}
#define FIXED(name, ...) {name, ROLE_FIXED, 0, __VA_ARGS__}
#define IGNORED(name) {name, ROLE_IGNORED}
#define COMPOSITE(name, ...) {name, OP_CALL, __VA_ARGS__, .expansion = name}
#define BODY(name, index) {name, ROLE_BODY, index, .required = true}
#define ATTRIBUTES(list, ...) static const OnnxAttribute list[] = {__VA_ARGS__, {NULL}}
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

#endif
