/* The operators from levels to levels that have no weights. */
#include "kernels/cpu/fast/integer/integer.h"

enum {
    MOST_POOLED_PIXELS = INT32_MAX / HIGHEST_LEVEL
};

typedef struct Levelwise {
    const IntegerLoops *loops;
    const KernelCall *call;
} Levelwise;

typedef struct Pair {
    const IntegerLoops *loops;
    const KernelCall *call;
    PairFormula formula;
    Walk walk;
} Pair;

static LevelMatrix pair_operand(const Pair *pair, int operand, int64_t offset)
{
    const int64_t *strides = pair->walk.strides[operand];
    int last = pair->walk.rank - 1;
    return (LevelMatrix){(const uint8_t *)pair->call->inputs[operand].data + offset, last > 0 ? strides[last - 1] : 0,
                         strides[last]};
}

/* Goes through parts of a row, or through whole rows, of the walk's last two dims. */
static void combine_range(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Pair *pair = context;
    int64_t width = pair->walk.dims[pair->walk.rank - 1];
    int64_t height = pair->walk.rank > 1 ? pair->walk.dims[pair->walk.rank - 2] : 1;
    for (int64_t at = begin; at < end;) {
        LevelTile out = {(uint8_t *)pair->call->outputs[0].data + at, width, 1, smaller(width - at % width, end - at)};
        if (out.columns == width)
            out.rows = smaller(height - at / width % height, (end - at) / width);
        int64_t offsets[WALK_OPERANDS];
        walk_offsets(&pair->walk, at, offsets);
        LevelMatrix a = pair_operand(pair, QUANTIZED_PAIR_A, offsets[QUANTIZED_PAIR_A]);
        LevelMatrix b = pair_operand(pair, QUANTIZED_PAIR_B, offsets[QUANTIZED_PAIR_B]);
        pair->loops->combine(&pair->formula, &a, &b, &out);
        at += out.rows * out.columns;
    }
}

static void run_pair(const IntegerLoops *loops, const KernelCall *call)
{
    Pair pair = {loops, call, pair_formula(call->op->kind, call->inputs),
                 broadcast_walk(NULL, call->inputs, 2, &call->outputs[0])};
    parallel_ranges(call->threads, tensor_count(&call->outputs[0]), 1, combine_range, &pair);
}

const IntegerKernel integer_pair = {.run = run_pair};

static void look_up_range(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Levelwise *work = context;
    const KernelCall *call = work->call;
    LevelMatrix x = {(const uint8_t *)call->inputs[LOOKUP_X].data + begin, 0, 1};
    LevelTile out = {(uint8_t *)call->outputs[0].data + begin, 0, 1, end - begin};
    work->loops->look_up(call->inputs[LOOKUP_TABLE].data, &x, &out);
}

static void run_lookup(const IntegerLoops *loops, const KernelCall *call)
{
    parallel_ranges(call->threads, tensor_count(&call->outputs[0]), 1, look_up_range, &(Levelwise){loops, call});
}

const IntegerKernel integer_lookup = {.run = run_lookup};

static int64_t count_pixels(const Tensor *image)
{
    return tensor_span(image, 1, image->rank - 1);
}

/* An item is a panel's width of the channels of one image. */
static void pool_strips(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Levelwise *work = context;
    const Tensor *operands = work->call->inputs;
    const Tensor *image = &operands[QUANTIZED_POOL_X];
    Quantization x = read_quantization(&operands[QUANTIZED_POOL_X_SCALE]);
    Quantization y = read_quantization(&operands[QUANTIZED_POOL_Y_SCALE]);
    int64_t width = work->loops->panel_width;
    int64_t channels = image->dims[image->rank - 1];
    int64_t pixels = count_pixels(image);
    int64_t strips = divide_up(channels, width);
    float factors[WIDEST_PANEL];
    for (int i = 0; i < WIDEST_PANEL; i++)
        factors[i] = mean_factor(x, y, pixels);
    for (int64_t item = begin; item < end; item++) {
        int64_t channel = item % strips * width;
        LevelMatrix levels = {(const uint8_t *)image->data + item / strips * pixels * channels + channel, channels, 1};
        LevelTile out = {(uint8_t *)work->call->outputs[0].data + item / strips * channels + channel, 0, 1,
                         smaller(width, channels - channel)};
        int32_t sums[WIDEST_PANEL] = {0};
        work->loops->sum_columns(&levels, x.flip, pixels, out.columns, sums);
        for (int i = 0; i < WIDEST_PANEL; i++)
            sums[i] -= x.zero * (int32_t)pixels;
        work->loops->requantize(sums, factors, y, &out);
    }
}

static bool accepts_global_pool(const KernelCall *call)
{
    return count_pixels(&call->inputs[QUANTIZED_POOL_X]) <= MOST_POOLED_PIXELS;
}

static void run_global_pool(const IntegerLoops *loops, const KernelCall *call)
{
    const Tensor *image = &call->inputs[QUANTIZED_POOL_X];
    int64_t items = image->dims[0] * divide_up(image->dims[image->rank - 1], loops->panel_width);
    parallel_ranges(call->threads, items, count_pixels(image) * loops->panel_width / QUAD, pool_strips,
                    &(Levelwise){loops, call});
}

const IntegerKernel integer_global_pool = {accepts_global_pool, run_global_pool};
