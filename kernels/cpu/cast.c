/* Conversions of whole tensors. */
#include "kernels/cpu/general.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

typedef struct Conversion {
    const Tensor *x, *output;
} Conversion;

#ifdef __x86_64__
/* A float16 model converts every operand of every node, which makes these instructions worth having. */
__attribute__((target("avx,f16c"))) static void widen_halves(const void *context, int64_t begin, int64_t end,
                                                             int worker)
{
    (void)worker;
    const Conversion *conversion = context;
    const uint16_t *from = conversion->x->data;
    float *to = conversion->output->data;
    for (; begin + 8 <= end; begin += 8)
        _mm256_storeu_ps(to + begin, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(from + begin))));
    for (; begin < end; begin++)
        to[begin] = _cvtsh_ss(from[begin]);
}

__attribute__((target("avx,f16c"))) static void narrow_to_halves(const void *context, int64_t begin, int64_t end,
                                                                 int worker)
{
    (void)worker;
    const Conversion *conversion = context;
    const float *from = conversion->x->data;
    uint16_t *to = conversion->output->data;
    for (; begin + 8 <= end; begin += 8)
        _mm_storeu_si128((__m128i *)(to + begin),
                         _mm256_cvtps_ph(_mm256_loadu_ps(from + begin), _MM_FROUND_TO_NEAREST_INT));
    for (; begin < end; begin++)
        to[begin] = _cvtss_sh(from[begin], _MM_FROUND_TO_NEAREST_INT);
}
#endif

/* Quantized models convert these at every product. */
#define INTEGERS_TO_FLOATS(name, Integer)                                         \
    static void name(const void *context, int64_t begin, int64_t end, int worker) \
    {                                                                             \
        (void)worker;                                                             \
        const Conversion *conversion = context;                                   \
        const Integer *restrict from = conversion->x->data;                       \
        float *restrict to = conversion->output->data;                            \
        for (int64_t i = begin; i < end; i++)                                     \
            to[i] = (float)from[i];                                               \
    }

INTEGERS_TO_FLOATS(widen_u8, uint8_t)
INTEGERS_TO_FLOATS(widen_i8, int8_t)
INTEGERS_TO_FLOATS(round_i32, int32_t)

/* A shortcut past the lanes, with the same results. NULL when there is none. */
static RangeTask *direct_conversion(DType from, DType to)
{
    static RangeTask *const to_floats[DTYPE_COUNT] = {
        [DTYPE_U8] = widen_u8, [DTYPE_I8] = widen_i8, [DTYPE_I32] = round_i32};
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) { /* which implies F16C */
        if (from == DTYPE_F16 && to == DTYPE_F32)
            return widen_halves;
        if (from == DTYPE_F32 && to == DTYPE_F16)
            return narrow_to_halves;
    }
#endif
    return to == DTYPE_F32 ? to_floats[from] : NULL;
}

DType unpacked_type(DType dtype)
{
    if (dtype == DTYPE_I4 || dtype == DTYPE_I2)
        return DTYPE_I8;
    return dtype == DTYPE_U4 || dtype == DTYPE_U2 ? DTYPE_U8 : dtype;
}

/* The first element of a byte is in its low bits. */
static void unpack(const Tensor *packed, const Tensor *bytes)
{
    int bits = dtype_bits(packed->dtype);
    unsigned sign = bytes->dtype == DTYPE_I8 ? 1U << (bits - 1) : 0;
    const uint8_t *from = packed->data;
    uint8_t *to = bytes->data;
    for (int64_t i = 0, count = tensor_count(packed); i < count; i++) {
        unsigned field = (from[i * bits / 8] >> (i * bits % 8)) & ((1U << bits) - 1);
        to[i] = (uint8_t)((field ^ sign) - sign);
    }
}

static void pack(const Tensor *bytes, const Tensor *packed)
{
    int bits = dtype_bits(packed->dtype);
    const uint8_t *from = bytes->data;
    uint8_t *to = packed->data;
    for (int64_t i = 0, count = tensor_count(packed); i < count; i++) {
        int shift = (int)(i * bits % 8);
        unsigned earlier = shift ? to[i * bits / 8] : 0;
        to[i * bits / 8] = (uint8_t)(earlier | (from[i] & ((1U << bits) - 1)) << shift);
    }
}

void convert(const KernelCall *call, const Tensor *x, const Tensor *output)
{
    RangeTask *direct = direct_conversion(x->dtype, output->dtype);
    if (direct) {
        parallel_ranges(call->threads, tensor_count(x), 1, direct, &(Conversion){x, output});
    } else if (unpacked_type(x->dtype) != x->dtype) {
        Tensor bytes = scratch_tensor(call, unpacked_type(x->dtype), x->dims, x->rank);
        unpack(x, &bytes);
        convert(call, &bytes, output);
    } else if (unpacked_type(output->dtype) != output->dtype) {
        Tensor bytes = converted(call, x, unpacked_type(output->dtype));
        pack(&bytes, output);
    } else if (x->dtype == output->dtype) {
        copy_span(whole_span(output), whole_span(x));
    } else {
        map_blocks(call, (BlockMap){.inputs = x, .input_count = 1, .output = output, .lane = lane_of(x->dtype)});
    }
}

Tensor converted(const KernelCall *call, const Tensor *x, DType dtype)
{
    if (x->dtype == dtype)
        return *x;
    Tensor copy = scratch_tensor(call, dtype, x->dims, x->rank);
    convert(call, x, &copy);
    return copy;
}

Status run_cast(const KernelCall *call)
{
    convert(call, &call->inputs[0], &call->outputs[0]);
    return STATUS_OK;
}

/* Not every byte is a bool, and strings have no bits. */
Status run_bit_cast(const KernelCall *call)
{
    Tensor bits = call->inputs[ANY_X];
    const Tensor *output = &call->outputs[0];
    if (output->dtype == DTYPE_BOOL || output->dtype == DTYPE_STRING || bits.dtype == DTYPE_STRING)
        return FAIL(call->diag, STATUS_UNSUPPORTED, "no kernel reads %s as %s", dtype_name(bits.dtype),
                    dtype_name(output->dtype));
    bits.dtype = output->dtype;
    copy_span(whole_span(output), whole_span(&bits));
    return STATUS_OK;
}
