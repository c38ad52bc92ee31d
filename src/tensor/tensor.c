#include "tensor/tensor.h"

#include <inttypes.h>
#include <string.h>

#include "base/map.h"

typedef union Element {
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint64_t u64;
    uint16_t half;
    float f32;
    double f64;
} Element;

bool tensor_checked_size(DType dtype, const int64_t *dims, int rank, size_t *bytes)
{
    const int64_t most_elements = INT64_MAX / 256; /* leaves room to count the bits of the widest type */
    int64_t count = 1;
    bool empty = false;
    for (int i = 0; i < rank; i++) {
        empty |= dims[i] == 0;
        if (dims[i] < 0 || (dims[i] && __builtin_mul_overflow(count, dims[i], &count)) || count > most_elements)
            return false;
    }
    *bytes = empty ? 0 : (size_t)((count * dtype_bits(dtype) + 7) / 8);
    return true;
}

int64_t tensor_span(const Tensor *tensor, int begin, int end)
{
    int64_t product = 1;
    for (int i = begin; i < end; i++)
        product *= tensor->dims[i];
    return product;
}

int64_t tensor_count(const Tensor *tensor)
{
    return tensor_span(tensor, 0, tensor->rank);
}

size_t tensor_bytes(const Tensor *tensor)
{
    return (size_t)((tensor_count(tensor) * dtype_bits(tensor->dtype) + 7) / 8);
}

int64_t column_major_index(const int64_t *dims, int rank, int64_t row_major_index)
{
    int64_t index = 0;
    for (int axis = rank - 1; axis >= 0; axis--) {
        index = index * dims[axis] + row_major_index % dims[axis];
        row_major_index /= dims[axis];
    }
    return index;
}

Tensor tensor_describe(DType dtype, const int64_t *dims, int rank)
{
    Tensor tensor = {.dtype = dtype, .rank = rank};
    for (int i = 0; i < rank; i++)
        tensor.dims[i] = dims[i];
    return tensor;
}

Tensor tensor_allocate(Arena *arena, DType dtype, const int64_t *dims, int rank)
{
    Tensor tensor = tensor_describe(dtype, dims, rank);
    size_t bytes = 0;
    bool is_possible = tensor_checked_size(dtype, dims, rank, &bytes);
    tensor.data = arena_buffer(arena, is_possible ? bytes : SIZE_MAX);
    return tensor;
}

Tensor tensor_clone(Arena *arena, const Tensor *tensor)
{
    Tensor clone = tensor_allocate(arena, tensor->dtype, tensor->dims, tensor->rank);
    if (tensor_bytes(tensor))
        memcpy(clone.data, tensor->data, tensor_bytes(tensor));
    return clone;
}

/* The element's bytes, zero-extended. */
static Element load(const Tensor *tensor, int64_t index)
{
    Element element = {.u64 = 0};
    size_t size = (size_t)dtype_size(tensor->dtype);
    memcpy(&element, (const char *)tensor->data + (size_t)index * size, size);
    return element;
}

static void store(const Tensor *tensor, int64_t index, Element element)
{
    size_t size = (size_t)dtype_size(tensor->dtype);
    memcpy((char *)tensor->data + (size_t)index * size, &element, size);
}

int64_t tensor_get_int(const Tensor *tensor, int64_t index)
{
    if (dtype_is_float(tensor->dtype))
        return truncate_saturating(tensor_get_float(tensor, index));
    Element element = load(tensor, index);
    switch (tensor->dtype) {
    case DTYPE_BOOL:
        return element.u64 != 0;
    case DTYPE_I8:
        return element.i8;
    case DTYPE_I16:
        return element.i16;
    case DTYPE_I32:
        return element.i32;
    default:
        return element.i64;
    }
}

double tensor_get_float(const Tensor *tensor, int64_t index)
{
    Element element = load(tensor, index);
    switch (tensor->dtype) {
    case DTYPE_F16:
        return f16_to_f32(element.half);
    case DTYPE_BF16:
        return bf16_to_f32(element.half);
    case DTYPE_F32:
        return element.f32;
    case DTYPE_F64:
        return element.f64;
    case DTYPE_U64:
        return (double)element.u64;
    default:
        return (double)tensor_get_int(tensor, index);
    }
}

void tensor_set_int(const Tensor *tensor, int64_t index, int64_t value)
{
    if (tensor->dtype == DTYPE_F32)
        store(tensor, index, (Element){.f32 = (float)value});
    else if (dtype_is_float(tensor->dtype))
        tensor_set_float(tensor, index, (double)value);
    else
        store(tensor, index, (Element){.i64 = tensor->dtype == DTYPE_BOOL ? value != 0 : value});
}

void tensor_set_float(const Tensor *tensor, int64_t index, double value)
{
    Element element;
    switch (tensor->dtype) {
    case DTYPE_F16:
        element.half = f32_to_f16((float)value);
        break;
    case DTYPE_BF16:
        element.half = f32_to_bf16((float)value);
        break;
    case DTYPE_F32:
        element.f32 = (float)value;
        break;
    case DTYPE_F64:
        element.f64 = value;
        break;
    case DTYPE_BOOL:
        element.i64 = value != 0;
        break;
    case DTYPE_U64:
        element.u64 = truncate_unsigned(value);
        break;
    default:
        element.i64 = truncate_saturating(value);
    }
    store(tensor, index, element);
}

uint64_t string_digest(const void *bytes, size_t size)
{
    return size ? hash_bytes(size, bytes, size) : 0;
}

bool tensor_same_shape(const Tensor *a, const Tensor *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof a->dims[0]) == 0;
}

bool tensor_identical(const Tensor *a, const Tensor *b)
{
    if (a->dtype != b->dtype || !tensor_same_shape(a, b))
        return false;
    size_t bytes = tensor_bytes(a);
    return bytes == 0 || a->data == b->data || memcmp(a->data, b->data, bytes) == 0;
}

void tensor_print_type(Text *text, const Tensor *tensor)
{
    text_printf(text, "%s[", dtype_name(tensor->dtype));
    for (int i = 0; i < tensor->rank; i++)
        text_printf(text, "%s%" PRId64, i ? "," : "", tensor->dims[i]);
    text_append(text, "]");
}
