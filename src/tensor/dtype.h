/* Element types. */
#ifndef REFOLD_TENSOR_DTYPE_H
#define REFOLD_TENSOR_DTYPE_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* Numbered as in ONNX. A type that a file has and this list lacks is DTYPE_UNKNOWN. */
typedef enum DType {
    DTYPE_UNKNOWN,
    DTYPE_F32,
    DTYPE_U8,
    DTYPE_I8,
    DTYPE_U16,
    DTYPE_I16,
    DTYPE_I32,
    DTYPE_I64,
    DTYPE_STRING,
    DTYPE_BOOL,
    DTYPE_F16,
    DTYPE_F64,
    DTYPE_U32,
    DTYPE_U64,
    DTYPE_C64,
    DTYPE_C128,
    DTYPE_BF16,
    DTYPE_F8E4M3FN,
    DTYPE_F8E4M3FNUZ,
    DTYPE_F8E5M2,
    DTYPE_F8E5M2FNUZ,
    DTYPE_U4,
    DTYPE_I4,
    DTYPE_F4E2M1,
    DTYPE_F8E8M0,
    DTYPE_U2,
    DTYPE_I2,
    DTYPE_COUNT
} DType;

/* "f32", "i64", "bool"; "?" when unknown. */
const char *dtype_name(DType dtype);

/* 0 for unknown types. A string counts as its digest; see string_digest(). */
int dtype_bits(DType dtype);

/* Bytes in one element; 0 when elements do not fill whole bytes. */
int dtype_size(DType dtype);

/* Only the types that we compute with: f16, bf16, f32 and f64, and integers of 8 to 64 bits. Bool is neither. */
bool dtype_is_float(DType dtype);
bool dtype_is_integer(DType dtype);
bool dtype_is_unsigned(DType dtype);

/* A float, an integer or bool. */
bool dtype_is_computable(DType dtype);

/* The range of an integer type or bool, cut to that of int64. */
int64_t dtype_lowest(DType dtype);
int64_t dtype_highest(DType dtype);

/* Of a float type. */
double dtype_largest_finite(DType dtype);
int dtype_significand_bits(DType dtype);

/* Towards zero, saturating at the ends of int64, and with NaN as 0. The second reaches the top of uint64 too. */
static inline int64_t truncate_saturating(double value)
{
    if (fabs(value) < 0x1p63)
        return (int64_t)value;
    if (isnan(value))
        return 0;
    return value > 0 ? INT64_MAX : INT64_MIN;
}

static inline uint64_t truncate_unsigned(double value)
{
    return value >= 0x1p63 && value < 0x1p64 ? (uint64_t)value : (uint64_t)truncate_saturating(value);
}

/* Narrowing rounds to nearest, ties to even. */
float f16_to_f32(uint16_t bits);
uint16_t f32_to_f16(float value);
float bf16_to_f32(uint16_t bits);
uint16_t f32_to_bf16(float value);

#endif
