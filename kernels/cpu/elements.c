#include "kernels/cpu/elements.h"

#include <math.h>
#include <string.h>

/* Inlined with a constant |size|, the memcpy is one move. */
static inline void copy_items(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t count,
                              int64_t size)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_stride * size, from + i * from_stride * size, (size_t)size);
}

void copy_span(Span to, Span from)
{
    if (to.count == 0)
        return;
    int64_t size = dtype_size(to.tensor->dtype);
    char *target = (char *)to.tensor->data + to.offset * size;
    const char *source = (const char *)from.tensor->data + from.offset * size;
    if (to.stride == 1 && from.stride == 1)
        memcpy(target, source, (size_t)(to.count * size));
    else if (size == 1)
        copy_items(target, to.stride, source, from.stride, to.count, 1);
    else if (size == 2)
        copy_items(target, to.stride, source, from.stride, to.count, 2);
    else if (size == 4)
        copy_items(target, to.stride, source, from.stride, to.count, 4);
    else if (size == 8)
        copy_items(target, to.stride, source, from.stride, to.count, 8);
    else
        copy_items(target, to.stride, source, from.stride, to.count, size);
}

void zero_span(Span span)
{
    int64_t size = dtype_size(span.tensor->dtype);
    int64_t run = span.stride == 1 ? span.count : 1;
    for (int64_t i = 0; i < span.count; i += run)
        memset((char *)span.tensor->data + (span.offset + i * span.stride) * size, 0, (size_t)(run * size));
}

/* X(type, C type, an element |x| as a number, a double |x| as an element, an int64 |x| as an element) */
// clang-format off
#define ELEMENT_TYPES(X) \
    X(BOOL, uint8_t,  x != 0,         x != 0,                 x != 0) \
    X(I8,   int8_t,   x,              truncate_saturating(x), x) \
    X(U8,   uint8_t,  x,              truncate_saturating(x), x) \
    X(I16,  int16_t,  x,              truncate_saturating(x), x) \
    X(U16,  uint16_t, x,              truncate_saturating(x), x) \
    X(I32,  int32_t,  x,              truncate_saturating(x), x) \
    X(U32,  uint32_t, x,              truncate_saturating(x), x) \
    X(I64,  int64_t,  x,              truncate_saturating(x), x) \
    X(U64,  uint64_t, x,              truncate_unsigned(x),   x) \
    X(F16,  uint16_t, f16_to_f32(x),  f32_to_f16((float)x),   f32_to_f16((float)x)) \
    X(BF16, uint16_t, bf16_to_f32(x), f32_to_bf16((float)x),  f32_to_bf16((float)x)) \
    X(F32,  float,    x,              x,                      x) \
    X(F64,  double,   x,              x,                      x)

/* The dense case stands apart so that the compiler vectorizes it. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define CONVERTER(name, From, To, expression) \
    static inline To name##_one(From x) \
    { \
        return (To)(expression); \
    } \
    static void name(void *target, int64_t to_stride, const void *source, int64_t from_stride, int64_t count) \
    { \
        To *restrict to = target; \
        const From *restrict from = source; \
        if (to_stride == 1 && from_stride == 1) \
            for (int64_t i = 0; i < count; i++) \
                to[i] = name##_one(from[i]); \
        else if (to_stride == 1 && from_stride == 0) \
            for (int64_t i = 0; i < count; i++) \
                to[i] = name##_one(from[0]); \
        else \
            for (int64_t i = 0; i < count; i++) \
                to[i * to_stride] = name##_one(from[i * from_stride]); \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define DEFINE_CONVERTERS(type, Element, number, from_real, from_integer) \
    CONVERTER(load_reals_##type, Element, double, number) \
    CONVERTER(load_integers_##type, Element, int64_t, number) \
    CONVERTER(store_reals_##type, double, Element, from_real) \
    CONVERTER(store_integers_##type, int64_t, Element, from_integer)

#define LIST_CONVERTERS(type, Element, number, from_real, from_integer) \
    [DTYPE_##type] = {load_reals_##type, load_integers_##type, store_reals_##type, store_integers_##type},
// clang-format on

ELEMENT_TYPES(DEFINE_CONVERTERS)

typedef void Converter(void *target, int64_t to_stride, const void *source, int64_t from_stride, int64_t count);

static const struct {
    Converter *load_reals, *load_integers, *store_reals, *store_integers;
} converters[DTYPE_COUNT] = {ELEMENT_TYPES(LIST_CONVERTERS)};

/* An empty tensor may have no data to point into. */
static void *first_element(Span span)
{
    return span.count ? (char *)span.tensor->data + span.offset * dtype_size(span.tensor->dtype) : NULL;
}

void load_reals(Span span, double *values)
{
    converters[span.tensor->dtype].load_reals(values, 1, first_element(span), span.stride, span.count);
}

void store_reals(Span span, const double *values)
{
    converters[span.tensor->dtype].store_reals(first_element(span), span.stride, values, 1, span.count);
}

void load_integers(Span span, int64_t *values)
{
    converters[span.tensor->dtype].load_integers(values, 1, first_element(span), span.stride, span.count);
}

void store_integers(Span span, const int64_t *values)
{
    converters[span.tensor->dtype].store_integers(first_element(span), span.stride, values, 1, span.count);
}

Lane lane_of(DType dtype)
{
    if (dtype_is_float(dtype))
        return LANE_REAL;
    return dtype == DTYPE_U64 ? LANE_NATURAL : LANE_INTEGER;
}

void block_load(Block *block, Lane lane, Span span)
{
    if (lane == LANE_REAL)
        load_reals(span, block->reals);
    else
        load_integers(span, block->integers);
}

void block_store(Block *block, Lane lane, Span span)
{
    DType dtype = span.tensor->dtype;
    if (lane == LANE_NATURAL && dtype_is_float(dtype)) {
        for (int64_t i = 0; i < span.count; i++) /* rounding to double first would round twice */
            block->reals[i] = dtype == DTYPE_F64 ? (double)block->naturals[i] : (float)block->naturals[i];
        lane = LANE_REAL;
    }
    if (lane == LANE_REAL)
        store_reals(span, block->reals);
    else
        store_integers(span, block->integers);
}

static uint64_t key_at(const Block *block, Lane lane, int64_t index)
{
    const uint64_t sign = (uint64_t)1 << 63;
    uint64_t bits = block->naturals[index];
    if (lane != LANE_REAL)
        return lane == LANE_INTEGER ? bits ^ sign : bits;
    if (isnan(block->reals[index]))
        return UINT64_MAX;
    return bits & sign ? -bits : bits | sign; /* both zeros give |sign| */
}

void load_keys(Span span, uint64_t *keys)
{
    Lane lane = lane_of(span.tensor->dtype);
    for (int64_t done = 0; done < span.count; done += BLOCK_SIZE) {
        Block block;
        int64_t count = smaller(BLOCK_SIZE, span.count - done);
        block_load(&block, lane, (Span){span.tensor, span.offset + done * span.stride, span.stride, count});
        for (int64_t i = 0; i < count; i++)
            keys[done + i] = key_at(&block, lane, i);
    }
}
