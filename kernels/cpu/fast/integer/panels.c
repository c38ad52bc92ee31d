#include "kernels/cpu/fast/integer/panels.h"

#include <string.h>

#include "kernels/cpu/fast/integer/surplus.h"

typedef struct Packing {
    const LevelProduct *product;
    const LevelPanels *panels;
    const uint8_t *weights;
    uint8_t flip; /* makes them signed */
} Packing;

/* The weights that make up one quad of the first column. Past the end of a run they are masked out. */
typedef struct QuadSource {
    const uint8_t *weights[QUAD];
    uint32_t flips, mask;
} QuadSource;

static QuadSource find_quad(const Packing *packing, const uint8_t *run, int64_t first)
{
    const WeightLayout *layout = &packing->product->weights;
    int64_t length = packing->product->rows.run_length;
    int64_t channels = length / layout->taps;
    int64_t tap = first / channels;
    int64_t channel = first % channels;
    QuadSource source = {{run, run, run, run}, packing->flip * 0x01010101U, 0};
    for (int i = 0; i < QUAD && first + i < length; i++) {
        source.weights[i] = run + channel * layout->channel_stride + tap;
        source.mask |= 0xFFU << (8 * i);
        if (++channel == channels) {
            channel = 0;
            tap++;
        }
    }
    return source;
}

/* Inlined with a constant stride, the loop is vectorized. */
static inline void gather_quads(QuadSource source, int64_t stride, int64_t columns, uint32_t *restrict quads)
{
    for (int64_t column = 0; column < columns; column++) {
        int64_t at = column * stride;
        uint32_t quad = source.weights[0][at] | (uint32_t)source.weights[1][at] << 8 |
                        (uint32_t)source.weights[2][at] << 16 | (uint32_t)source.weights[3][at] << 24;
        quads[column] = (quad ^ source.flips) & source.mask;
    }
}

static void add_signed_quads(const uint32_t *restrict quads, int64_t columns, uint32_t *restrict sums)
{
    for (int64_t column = 0; column < columns; column++) {
        uint32_t levels = quads[column] ^ (SIGN_FLIP * 0x01010101U);
        uint32_t pairs = (levels & 0x00FF00FFU) + (levels >> 8 & 0x00FF00FFU);
        sums[column] += (pairs & UINT16_MAX) + (pairs >> 16) - QUAD * SIGN_FLIP;
    }
}

static void pack_quads(const Packing *packing, const uint8_t *weights, int64_t columns, uint32_t *quads, uint32_t *sums)
{
    const LevelProduct *product = packing->product;
    int64_t stride = product->weights.column_stride;
    for (int64_t run = 0; run < product->rows.runs; run++) {
        for (int64_t first = 0; first < product->rows.run_length; first += QUAD) {
            QuadSource source = find_quad(packing, weights + run * product->weights.taps, first);
            if (stride == 1)
                gather_quads(source, 1, columns, quads);
            else
                gather_quads(source, stride, columns, quads);
            add_signed_quads(quads, columns, sums);
            quads += product->loops->panel_width;
        }
    }
}

static void pack_taps(const Packing *packing, const uint8_t *weights, int64_t columns, uint8_t *panel, uint32_t *sums)
{
    const LevelProduct *product = packing->product;
    for (int64_t tap = 0; tap < product->rows.runs; tap++, panel += product->loops->panel_width) {
        for (int64_t column = 0; column < columns; column++) {
            panel[column] = weights[column * product->weights.column_stride + tap] ^ packing->flip ^ SIGN_FLIP;
            sums[column] += (uint32_t)(panel[column] - SIGN_FLIP);
        }
    }
}

static void pack_panels(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Packing *packing = context;
    const LevelProduct *product = packing->product;
    const LevelPanels *panels = packing->panels;
    for (int64_t index = begin; index < end; index++) {
        PanelPlace place = panel_place(product, panels, index);
        const uint8_t *weights = packing->weights + place.group * product->weights.group_stride +
                                 place.column * product->weights.column_stride;
        void *panel = panels->data + index * panels->panel_bytes;
        uint32_t *sums = panels->column_sums + index * product->loops->panel_width;
        if (place.columns < product->loops->panel_width)
            memset(panel, 0, (size_t)panels->panel_bytes);
        if (product->grouping == DEPTHWISE)
            pack_taps(packing, weights, place.columns, panel, sums);
        else
            pack_quads(packing, weights, place.columns, panel, sums);
    }
}

const LevelPanels *level_panels(const LevelProduct *product)
{
    const KernelCall *call = product->call;
    if (call->weights && call->weights->packed)
        return call->weights->packed;
    Arena *arena = call->weights ? call->weights->arena : call->scratch;
    int64_t width = product->loops->panel_width;
    int64_t run_depth = product->grouping == DEPTHWISE ? 1 : round_up(product->rows.run_length, QUAD);
    LevelPanels *panels = ARENA_NEW(arena, LevelPanels);
    panels->panel_bytes = product->rows.runs * run_depth * width;
    panels->panels_in_group = divide_up(product->columns, width);
    int64_t count = product->groups * panels->panels_in_group;
    panels->data = arena_buffer(arena, (size_t)(count * panels->panel_bytes));
    panels->column_sums = ARENA_ARRAY(arena, uint32_t, count * width);

    const Tensor *weights = &call->inputs[QUANTIZED_WEIGHTS];
    Packing packing = {product, panels, weights->data, unsigned_flip(weights->dtype) ^ SIGN_FLIP};
    parallel_ranges(call->threads, count, panels->panel_bytes, pack_panels, &packing);
    if (product->loops->saturates && product->grouping != DEPTHWISE)
        panels->surpluses = take_surplus(arena, call->threads, panels, count, width);
    if (call->weights)
        call->weights->packed = panels;
    return panels;
}
