/* QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear between float32 and 8 bits. */
#include "kernels/cpu/fast/integer/integer.h"

enum {
    SHORTEST_RUN = 8, /* of elements with one scale; shorter ones are not worth a vector */
    PIECE = 1024,     /* threads share whole pieces, and so no cache line */
};

/* Element i has scale and zero point i / run % length. */
typedef struct Conversion {
    const IntegerLoops *loops;
    bool quantizes;
    float *floats;
    const Tensor *levels;
    const float *scales;
    const uint8_t *zeros; /* may be NULL */
    int64_t count, run, length;
} Conversion;

static void convert_pieces(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Conversion *conversion = context;
    uint8_t *levels = conversion->levels->data;
    uint8_t flip = unsigned_flip(conversion->levels->dtype);
    for (int64_t at = begin * PIECE, stop = smaller(end * PIECE, conversion->count); at < stop;) {
        int64_t index = at / conversion->run % conversion->length;
        int64_t count = smaller(conversion->run - at % conversion->run, stop - at);
        Quantization how = {conversion->scales[index], (conversion->zeros ? conversion->zeros[index] : 0) ^ flip, flip};
        if (conversion->quantizes)
            conversion->loops->quantize(conversion->floats + at, how, levels + at, count);
        else
            conversion->loops->dequantize(levels + at, how, conversion->floats + at, count);
        at += count;
    }
}

static void convert(const KernelCall *call, const Conversion *conversion)
{
    parallel_ranges(call->threads, divide_up(conversion->count, PIECE), PIECE, convert_pieces, conversion);
}

static AxisSplit split_by_scales(const KernelCall *call)
{
    const Tensor *x = &call->inputs[QUANTIZE_X];
    if (tensor_count(&call->inputs[QUANTIZE_SCALE]) == 1)
        return (AxisSplit){1, 1, tensor_count(x)};
    return split_at_axis(x, call->op->quantize.axis);
}

static bool accepts_linear(const KernelCall *call)
{
    bool quantizes = call->op->kind == OP_QUANTIZE;
    const Tensor *floats = quantizes ? call->inputs : call->outputs;
    const Tensor *levels = quantizes ? call->outputs : call->inputs;
    const Tensor *scales = &call->inputs[QUANTIZE_SCALE];
    if (floats->dtype != DTYPE_F32 || scales->dtype != DTYPE_F32 || !dtype_is_8_bit(levels->dtype))
        return false;
    return tensor_count(scales) == 1 ||
           (call->op->quantize.block_size == 0 && split_by_scales(call).inner >= SHORTEST_RUN);
}

static void run_linear(const IntegerLoops *loops, const KernelCall *call)
{
    bool quantizes = call->op->kind == OP_QUANTIZE;
    AxisSplit split = split_by_scales(call);
    Conversion conversion = {
        .loops = loops,
        .quantizes = quantizes,
        .floats = quantizes ? call->inputs[0].data : call->outputs[0].data,
        .levels = quantizes ? call->outputs : call->inputs,
        .scales = call->inputs[QUANTIZE_SCALE].data,
        .zeros = call_input(call, QUANTIZE_ZERO) ? call->inputs[QUANTIZE_ZERO].data : NULL,
        .count = tensor_count(&call->inputs[0]),
        .run = split.inner,
        .length = split.length,
    };
    convert(call, &conversion);
}

const IntegerKernel integer_quantize = {accepts_linear, run_linear};
const IntegerKernel integer_dequantize = {accepts_linear, run_linear};

typedef struct RangeSearch {
    const IntegerLoops *loops;
    const Tensor *x;
    Range *ranges; /* by worker */
} RangeSearch;

static Range join_ranges(Range a, Range b)
{
    return (Range){b.low < a.low ? b.low : a.low, b.high > a.high ? b.high : a.high};
}

static void search_pieces(const void *context, int64_t begin, int64_t end, int worker)
{
    const RangeSearch *search = context;
    int64_t count = smaller(end * PIECE, tensor_count(search->x)) - begin * PIECE;
    Range range = search->loops->range((const float *)search->x->data + begin * PIECE, count);
    search->ranges[worker] = join_ranges(search->ranges[worker], range);
}

static Range find_range(const IntegerLoops *loops, const KernelCall *call)
{
    int workers = threads_count(call->threads);
    RangeSearch search = {loops, &call->inputs[0], ARENA_ARRAY(call->scratch, Range, workers)};
    parallel_ranges(call->threads, divide_up(tensor_count(search.x), PIECE), PIECE, search_pieces, &search);
    Range range = {0, 0};
    for (int worker = 0; worker < workers; worker++)
        range = join_ranges(range, search.ranges[worker]);
    return range;
}

static bool accepts_dynamic(const KernelCall *call)
{
    return call->inputs[0].dtype == DTYPE_F32;
}

static void run_dynamic(const IntegerLoops *loops, const KernelCall *call)
{
    Range range = find_range(loops, call);
    Quantization y = quantization_for_range(range.low, range.high);
    uint8_t zero = (uint8_t)y.zero;
    if (call_output(call, QUANTIZE_OUT_SCALE))
        *(float *)call->outputs[QUANTIZE_OUT_SCALE].data = y.scale;
    if (call_output(call, QUANTIZE_OUT_ZERO))
        *(uint8_t *)call->outputs[QUANTIZE_OUT_ZERO].data = zero;
    int64_t count = tensor_count(&call->inputs[0]);
    convert(call, &(Conversion){loops, true, call->inputs[0].data, call->outputs, &y.scale, &zero, count, count, 1});
}

const IntegerKernel integer_dynamic_quantize = {accepts_dynamic, run_dynamic};
