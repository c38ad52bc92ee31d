#include "kernels/cpu/fast/integer/block_panels.h"

#include <string.h>

#include "op/packed.h"

typedef struct Packing {
    const KernelCall *call;
    const BlockPanels *panels;
    uint8_t *data;
    int64_t width;
} Packing;

/* Trades the bits in |mask| for those |distance| above them. */
static uint32_t trade_bits(uint32_t word, uint32_t mask, int distance)
{
    uint32_t differences = (word ^ word >> distance) & mask;
    return word ^ differences ^ differences << distance;
}

/* Eight levels of 2 bits, as levels of 4. */
static uint32_t widen_levels(uint32_t levels)
{
    levels = (levels | levels << 8) & 0x00FF00FFU;
    levels = (levels | levels << 4) & 0x0F0F0F0FU;
    return (levels | levels << 2) & 0x33333333U;
}

static uint32_t read_word(const uint8_t *block, int64_t index, int bits)
{
    uint32_t word;
    if (bits == 2)
        word = widen_levels(block[2 * index] | (uint32_t)block[2 * index + 1] << 8);
    else
        memcpy(&word, block + index * sizeof word, sizeof word);
    /* From the order 0 1 2 3 4 5 6 7 to 0 4 1 5 2 6 3 7. */
    return bits == 8 ? word : trade_bits(trade_bits(word, 0x0000FF00U, 8), 0x00F000F0U, 4);
}

/* |to| is the column's place in the first row of the panel. */
static void pack_column(const Packing *packing, int64_t column, uint32_t *to)
{
    const KernelCall *call = packing->call;
    const NBitsParams *params = &call->op->nbits;
    const BlockPanel *format = &packing->panels->first;
    PackedColumn sizes = packed_column(params);
    const uint8_t *weights = (const uint8_t *)call->inputs[NBITS_WEIGHTS].data + column * sizes.weight_bytes;
    const float *scales = (const float *)call->inputs[NBITS_SCALES].data + column * sizes.blocks;
    int64_t words = params->block_size * format->bits / WORD_BITS;
    for (int64_t block = 0; block < sizes.blocks; block++, weights += params->block_size * params->bits / 8) {
        memcpy(to, &scales[block], sizeof *to);
        to += packing->width;
        if (format->has_zeros) {
            float zero = packed_zero_point(params, &call->inputs[NBITS_ZEROS], column, block);
            memcpy(to, &zero, sizeof *to);
            to += packing->width;
        }
        for (int64_t index = 0; index < words; index++, to += packing->width)
            *to = read_word(weights, index, (int)params->bits);
    }
}

static void pack_panels(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Packing *packing = context;
    for (int64_t index = begin; index < end; index++) {
        void *panel = packing->data + index * packing->panels->panel_bytes;
        int64_t columns = smaller(packing->width, packing->call->op->nbits.columns - index * packing->width);
        if (columns < packing->width)
            memset(panel, 0, (size_t)packing->panels->panel_bytes);
        for (int64_t column = 0; column < columns; column++)
            pack_column(packing, index * packing->width + column, (uint32_t *)panel + column);
    }
}

static BlockPanel describe_format(const KernelCall *call, int64_t width)
{
    const NBitsParams *params = &call->op->nbits;
    BlockPanel format = {
        .block_size = params->block_size,
        .bits = params->bits == 8 ? 8 : 4,
        .has_zeros = call_input(call, NBITS_ZEROS) != NULL,
        .default_zero = packed_zero_point(params, NULL, 0, 0),
    };
    int64_t word_levels = WORD_BITS / format.bits;
    format.depth = round_up(params->depth, word_levels);
    format.block_bytes = (1 + format.has_zeros + params->block_size / word_levels) * width * (int64_t)sizeof(uint32_t);
    return format;
}

const BlockPanels *block_panels(const IntegerLoops *loops, const KernelCall *call)
{
    if (call->weights && call->weights->packed)
        return call->weights->packed;
    Arena *arena = call->weights ? call->weights->arena : call->scratch;
    BlockPanels *panels = ARENA_NEW(arena, BlockPanels);
    panels->first = describe_format(call, loops->panel_width);
    panels->count = divide_up(call->op->nbits.columns, loops->panel_width);
    panels->panel_bytes = packed_column(&call->op->nbits).blocks * panels->first.block_bytes;
    Packing packing = {call, panels, arena_buffer(arena, (size_t)(panels->count * panels->panel_bytes)),
                       loops->panel_width};
    panels->first.data = packing.data;
    parallel_ranges(call->threads, panels->count, panels->panel_bytes, pack_panels, &packing);
    if (call->weights)
        call->weights->packed = panels;
    return panels;
}
