/* Loops that make levels or floats, element by element. */
#ifndef REFOLD_KERNELS_CPU_FAST_INTEGER_SIMD_CONVERSIONS_H
#define REFOLD_KERNELS_CPU_FAST_INTEGER_SIMD_CONVERSIONS_H

#include "kernels/cpu/fast/integer/simd/bytes.h"

static void scale_sums(const int32_t *sums, const float *factors, const Tile *tile)
{
    const Tile out = *tile;
    for (int64_t row = 0; row < out.rows; row++) {
        for (int64_t column = 0; column < out.columns; column += LANES) {
            Vec scaled = to_floats(load_bits(sums + row * WIDTH + column)) * load(factors + column);
            store_up_to(out.data + row * out.row_stride + column, scaled, out.columns - column);
        }
    }
}

INLINE void requantize_parts(const int32_t *sums, const float *factors, Quantization y, LevelTile out, int count)
{
    Vec scales[PARTS];
    UNROLLED
    for (int part = 0; part < count; part++)
        scales[part] = load(factors + part * LANES);
    for (int64_t row = 0; row < out.rows; row++, sums += WIDTH) {
        Ints levels[PARTS] = {0};
        UNROLLED
        for (int part = 0; part < count; part++)
            levels[part] = nearest(to_floats(load_bits(sums + part * LANES)) * scales[part]) + y.zero;
        store_bytes(out.data + row * out.row_stride, narrow(levels) ^ y.flip, out.columns);
    }
}

static void requantize(const int32_t *sums, const float *factors, Quantization y, const LevelTile *out)
{
    if (out->columns > 3 * LANES)
        requantize_parts(sums, factors, y, *out, 4);
    else if (out->columns > 2 * LANES)
        requantize_parts(sums, factors, y, *out, 3);
    else if (out->columns > LANES)
        requantize_parts(sums, factors, y, *out, 2);
    else
        requantize_parts(sums, factors, y, *out, 1);
}

INLINE Vec add_levels(const PairFormula *formula, Vec a, Vec b)
{
    return fused(a, splat(formula->a_factor), fused(b, splat(formula->b_factor), splat(formula->offset)));
}

/* The levels of the sums stay floats on their way into the formula. */
INLINE void add_to_rows(const int32_t *sums, const float *factors, int32_t zero, Addend addend, bool is_left,
                        LevelTile out)
{
    Vec scales[PARTS];
    memcpy(scales, factors, sizeof scales);
    const uint8_t flip = is_left ? addend.formula.a_flip : addend.formula.b_flip;
    const bool is_plain = out.columns == WIDTH && !flip;
    for (int64_t row = 0; row < out.rows; row++, sums += WIDTH) {
        const uint8_t *others = addend.data + row * addend.row_stride;
        uint8_t copy[WIDTH];
        if (!is_plain) {
            store_bits(copy, (Bits)(load_bytes(others, out.columns) ^ flip));
            others = copy;
        }
        Ints levels[PARTS] = {0};
        UNROLLED
        for (int part = 0; part < PARTS; part++) {
            if (part * LANES >= out.columns)
                break;
            Vec steps = to_floats(load_bits(sums + part * LANES)) * scales[part];
            Vec own = saturate(steps, (float)-zero, (float)(HIGHEST_LEVEL - zero)) + ROUNDER - (ROUNDER - (float)zero);
            Vec other = to_floats(load_levels(others + part * LANES));
            levels[part] = nearest(add_levels(&addend.formula, is_left ? other : own, is_left ? own : other));
        }
        store_bytes(out.data + row * out.row_stride, narrow(levels) ^ addend.formula.y_flip, out.columns);
    }
}

static void requantize_and_add(const int32_t *sums, const float *factors, Quantization y, const Addend *addend,
                               const LevelTile *out)
{
    if (addend->is_left)
        add_to_rows(sums, factors, y.zero, *addend, true, *out);
    else
        add_to_rows(sums, factors, y.zero, *addend, false, *out);
}

INLINE Bytes load_operand(LevelMatrix x, int64_t row, int64_t column, int64_t count)
{
    const uint8_t *start = x.data + row * x.row_stride;
    return x.column_stride ? load_bytes(start + column, count) : *start + (Bytes){0};
}

INLINE Bytes combine_bytes(const PairFormula *formula, bool multiplies, Bytes a, Bytes b)
{
    Bits left[PARTS];
    Bits right[PARTS];
    Ints levels[PARTS];
    widen(a ^ formula->a_flip, left);
    widen(b ^ formula->b_flip, right);
    UNROLLED
    for (int part = 0; part < PARTS; part++) {
        Vec x = to_floats(left[part]);
        Vec y = to_floats(right[part]);
        if (multiplies)
            x = (x - (float)formula->a_zero) * (y - (float)formula->b_zero) * formula->a_factor + formula->offset;
        else
            x = add_levels(formula, x, y);
        levels[part] = nearest(x);
    }
    return narrow(levels) ^ formula->y_flip;
}

INLINE void combine_rows(PairFormula formula, bool multiplies, LevelMatrix a, LevelMatrix b, LevelTile out)
{
    for (int64_t row = 0; row < out.rows; row++) {
        for (int64_t column = 0; column < out.columns; column += WIDTH) {
            int64_t count = out.columns - column;
            Bytes levels = combine_bytes(&formula, multiplies, load_operand(a, row, column, count),
                                         load_operand(b, row, column, count));
            store_bytes(out.data + row * out.row_stride + column, levels, count);
        }
    }
}

static void combine(const PairFormula *formula, const LevelMatrix *a, const LevelMatrix *b, const LevelTile *out)
{
    if (formula->multiplies)
        combine_rows(*formula, true, *a, *b, *out);
    else
        combine_rows(*formula, false, *a, *b, *out);
}

static void look_up(const uint8_t *table, const LevelMatrix *levels, const LevelTile *tile)
{
    const LevelMatrix x = *levels;
    const LevelTile out = *tile;
    for (int64_t row = 0; row < out.rows; row++)
        for (int64_t column = 0; column < out.columns; column += WIDTH)
            look_up_bytes(table, x.data + row * x.row_stride + column, out.data + row * out.row_stride + column,
                          out.columns - column);
}

/* Part |part| of up to |count| floats, with 0 past their end. */
INLINE Vec load_floats(const float *x, int part, int64_t count)
{
    return count > part * LANES ? load_up_to(x + part * LANES, count - part * LANES) : (Vec){0};
}

INLINE void extend_range(const float *x, int64_t count, Vec lows[PARTS], Vec highs[PARTS])
{
    UNROLLED
    for (int part = 0; part < PARTS; part++) {
        Vec values = load_floats(x, part, count);
        lows[part] = at_most(lows[part], values);
        highs[part] = at_least(highs[part], values);
    }
}

static Range find_range(const float *x, int64_t count)
{
    Vec lows[PARTS] = {0};
    Vec highs[PARTS] = {0};
    int64_t i = 0;
    for (; i + WIDTH <= count; i += WIDTH)
        extend_range(x + i, WIDTH, lows, highs);
    extend_range(x + i, count - i, lows, highs);
    Vec low = at_most(at_most(lows[0], lows[1]), at_most(lows[2], lows[3]));
    Vec high = at_least(at_least(highs[0], highs[1]), at_least(highs[2], highs[3]));
    Range range = {0, 0};
    for (int lane = 0; lane < LANES; lane++) {
        range.low = low[lane] < range.low ? low[lane] : range.low;
        range.high = high[lane] > range.high ? high[lane] : range.high;
    }
    return range;
}

INLINE void quantize_by_division(const float *x, Quantization y, uint8_t *levels, int64_t count)
{
    Ints parts[PARTS];
    UNROLLED
    for (int part = 0; part < PARTS; part++)
        parts[part] = nearest(load_floats(x, part, count) / y.scale) + y.zero;
    store_bytes(levels, narrow(parts) ^ y.flip, count);
}

/* A product with the scale's inverse is within 2^-14 of the quotient wherever the level does not saturate. So it has
 * the same nearest integer, unless it is about that close to a tie; then this writes nothing and returns false. */
INLINE bool quantize_by_product(const float *x, Quantization y, float inverse, uint8_t *levels)
{
    Ints parts[PARTS];
    Vec farthest = {0};
    UNROLLED
    for (int part = 0; part < PARTS; part++) {
        Vec steps = saturate(load(x + part * LANES) * inverse, -BEYOND_LEVELS, BEYOND_LEVELS);
        Vec shifted = steps + ROUNDER;
        farthest = at_least(farthest, magnitude(steps - (shifted - ROUNDER)));
        parts[part] = (Ints)shifted - ((Ints)splat(ROUNDER) - y.zero);
    }
    if (any_above(farthest, 0.5F - 0x1p-13F))
        return false;
    store_bytes(levels, narrow(parts) ^ y.flip, WIDTH);
    return true;
}

static void quantize(const float *x, Quantization y, uint8_t *levels, int64_t count)
{
    const float inverse = 1 / y.scale;
    const bool multiplies = isnormal(inverse);
    int64_t i = 0;
    for (; i + WIDTH <= count; i += WIDTH)
        if (!multiplies || !quantize_by_product(x + i, y, inverse, levels + i))
            quantize_by_division(x + i, y, levels + i, WIDTH);
    if (i < count)
        quantize_by_division(x + i, y, levels + i, count - i);
}

static void dequantize(const uint8_t *levels, Quantization x, float *y, int64_t count)
{
    for (int64_t i = 0; i < count; i += WIDTH) {
        Bits parts[PARTS];
        widen(load_bytes(levels + i, count - i) ^ x.flip, parts);
        UNROLLED
        for (int part = 0; part < PARTS; part++) {
            int64_t at = i + part * LANES;
            if (at < count)
                store_up_to(y + at, to_floats(parts[part] - (uint32_t)x.zero) * x.scale, count - at);
        }
    }
}

#endif
