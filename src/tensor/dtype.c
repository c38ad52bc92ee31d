#include "tensor/dtype.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef enum Family {
    STORED_ONLY,
    FLOATING,
    SIGNED,
    UNSIGNED,
    BOOLEAN
} Family;

static const struct {
    const char *name;
    int bits;
    Family family;
} dtypes[DTYPE_COUNT] = {
    [DTYPE_UNKNOWN] = {"?", 0, STORED_ONLY},
    [DTYPE_F32] = {"f32", 32, FLOATING},
    [DTYPE_U8] = {"u8", 8, UNSIGNED},
    [DTYPE_I8] = {"i8", 8, SIGNED},
    [DTYPE_U16] = {"u16", 16, UNSIGNED},
    [DTYPE_I16] = {"i16", 16, SIGNED},
    [DTYPE_I32] = {"i32", 32, SIGNED},
    [DTYPE_I64] = {"i64", 64, SIGNED},
    [DTYPE_STRING] = {"string", 64, STORED_ONLY},
    [DTYPE_BOOL] = {"bool", 8, BOOLEAN},
    [DTYPE_F16] = {"f16", 16, FLOATING},
    [DTYPE_F64] = {"f64", 64, FLOATING},
    [DTYPE_U32] = {"u32", 32, UNSIGNED},
    [DTYPE_U64] = {"u64", 64, UNSIGNED},
    [DTYPE_C64] = {"c64", 64, STORED_ONLY},
    [DTYPE_C128] = {"c128", 128, STORED_ONLY},
    [DTYPE_BF16] = {"bf16", 16, FLOATING},
    [DTYPE_F8E4M3FN] = {"f8e4m3fn", 8, STORED_ONLY},
    [DTYPE_F8E4M3FNUZ] = {"f8e4m3fnuz", 8, STORED_ONLY},
    [DTYPE_F8E5M2] = {"f8e5m2", 8, STORED_ONLY},
    [DTYPE_F8E5M2FNUZ] = {"f8e5m2fnuz", 8, STORED_ONLY},
    [DTYPE_U4] = {"u4", 4, STORED_ONLY},
    [DTYPE_I4] = {"i4", 4, STORED_ONLY},
    [DTYPE_F4E2M1] = {"f4e2m1", 4, STORED_ONLY},
    [DTYPE_F8E8M0] = {"f8e8m0", 8, STORED_ONLY},
    [DTYPE_U2] = {"u2", 2, STORED_ONLY},
    [DTYPE_I2] = {"i2", 2, STORED_ONLY},
};

const char *dtype_name(DType dtype)
{
    return dtypes[dtype].name;
}

int dtype_bits(DType dtype)
{
    return dtypes[dtype].bits;
}

int dtype_size(DType dtype)
{
    return dtypes[dtype].bits / 8;
}

bool dtype_is_float(DType dtype)
{
    return dtypes[dtype].family == FLOATING;
}

bool dtype_is_integer(DType dtype)
{
    return dtypes[dtype].family == SIGNED || dtypes[dtype].family == UNSIGNED;
}

bool dtype_is_unsigned(DType dtype)
{
    return dtypes[dtype].family == UNSIGNED;
}

bool dtype_is_computable(DType dtype)
{
    return dtypes[dtype].family != STORED_ONLY;
}

int64_t dtype_lowest(DType dtype)
{
    return dtypes[dtype].family == SIGNED ? -dtype_highest(dtype) - 1 : 0;
}

int64_t dtype_highest(DType dtype)
{
    if (dtype == DTYPE_BOOL)
        return 1;
    int value_bits = dtypes[dtype].bits - (dtypes[dtype].family == SIGNED);
    return value_bits >= 63 ? INT64_MAX : ((int64_t)1 << value_bits) - 1;
}

double dtype_largest_finite(DType dtype)
{
    static const double largest[DTYPE_COUNT] = {
        [DTYPE_F16] = 0x1.ffcp15, [DTYPE_BF16] = 0x1.fep127, [DTYPE_F32] = FLT_MAX, [DTYPE_F64] = DBL_MAX};
    return largest[dtype];
}

int dtype_significand_bits(DType dtype)
{
    static const int bits[DTYPE_COUNT] = {[DTYPE_BF16] = 8, [DTYPE_F16] = 11, [DTYPE_F32] = 24, [DTYPE_F64] = 53};
    return bits[dtype];
}

static uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

float f16_to_f32(uint16_t bits)
{
    uint32_t sign = (bits & 0x8000U) << 16;
    uint32_t exponent = (bits >> 10) & 0x1fU;
    uint32_t fraction = bits & 0x3ffU;
    if (exponent == 0)
        return float_of(sign | bits_of((float)fraction * 0x1p-24F));
    uint32_t wide_exponent = exponent == 0x1f ? 0xff : exponent + 127 - 15;
    return float_of(sign | wide_exponent << 23 | fraction << 13);
}

uint16_t f32_to_f16(float value)
{
    uint32_t sign = (bits_of(value) >> 16) & 0x8000U;
    float magnitude = fabsf(value);
    if (isnan(value))
        return (uint16_t)(sign | 0x7e00U);
    if (magnitude >= 65520.0F)
        return (uint16_t)(sign | 0x7c00U);
    if (magnitude < 0x1p-14F)
        return (uint16_t)(sign | (uint32_t)lrintf(magnitude * 0x1p24F));
    uint32_t rebased = bits_of(magnitude) - ((127U - 15U) << 23);
    return (uint16_t)(sign | (rebased + 0xfffU + ((rebased >> 13) & 1U)) >> 13);
}

float bf16_to_f32(uint16_t bits)
{
    return float_of((uint32_t)bits << 16);
}

uint16_t f32_to_bf16(float value)
{
    uint32_t bits = bits_of(value);
    if (isnan(value))
        return (uint16_t)(bits >> 16 | 0x40U);
    return (uint16_t)((bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16);
}
