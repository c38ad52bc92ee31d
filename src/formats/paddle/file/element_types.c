#include "formats/paddle/file/element_types.h"

#include <string.h>

typedef struct ElementType {
    int code;
    const char *attribute_name, *type_name;
} ElementType;

static const ElementType element_types[DTYPE_COUNT] = {
    [DTYPE_BOOL] = {0, "bool", "0.t_bool"},
    [DTYPE_I16] = {1, "int16", "0.t_i16"},
    [DTYPE_I32] = {2, "int32", "0.t_i32"},
    [DTYPE_I64] = {3, "int64", "0.t_i64"},
    [DTYPE_F16] = {4, "float16", "0.t_f16"},
    [DTYPE_F32] = {5, "float32", "0.t_f32"},
    [DTYPE_F64] = {6, "float64", "0.t_f64"},
    [DTYPE_U8] = {20, "uint8", "0.t_ui8"},
    [DTYPE_I8] = {21, "int8", "0.t_i8"},
    [DTYPE_BF16] = {22, "bfloat16", "0.t_bf16"},
    [DTYPE_C64] = {23, "complex64", "0.t_c64"},
    [DTYPE_C128] = {24, "complex128", "0.t_c128"},
    [DTYPE_F8E4M3FN] = {32, "float8_e4m3fn", "0.t_f8e4m3fn"},
    [DTYPE_F8E5M2] = {33, "float8_e5m2", "0.t_f8e5m2"},
};

DType dtype_of_code(int64_t code)
{
    for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (element_types[dtype].type_name && element_types[dtype].code == code)
            return dtype;
    return DTYPE_UNKNOWN;
}

int dtype_code(DType dtype)
{
    return element_types[dtype].type_name ? element_types[dtype].code : -1;
}

const char *dtype_attribute_name(DType dtype)
{
    return element_types[dtype].attribute_name;
}

const char *dtype_type_name(DType dtype)
{
    return element_types[dtype].type_name;
}

DType dtype_of_name(const char *either_name)
{
    for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        const ElementType *type = &element_types[dtype];
        if (type->type_name && (!strcmp(either_name, type->type_name) || !strcmp(either_name, type->attribute_name)))
            return dtype;
    }
    return DTYPE_UNKNOWN;
}
