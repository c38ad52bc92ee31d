/* The parts of attention that are not the usual matrix product. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_ATTENTION_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_ATTENTION_H

#include "kernels/cpu/fast/simd/functions.h"
#include "kernels/cpu/fast/simd/products.h"

enum {
    MIXED_ROWS = 4
};

/* ---- Many queries, one in each lane of a panel ---- */

INLINE void transpose_vectors(Vec *square)
{
    UNROLLED
    for (int round = 1; round < LANES; round *= 2) {
        Vec mixed[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            mixed[i] = interleave(square[i / 2], square[i / 2 + LANES / 2], i % 2 * LANES / 2);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            square[i] = mixed[i];
    }
}

/* Lanes past the last row repeat it, and the panel gets a whole number of squares. */
static void rows_to_panel(const float *const *rows, int64_t count, int64_t length, float factor, float *panel)
{
    for (int64_t first = 0; first < count; first += LANES) {
        for (int64_t at = 0; at < length; at += LANES) {
            Vec square[LANES];
            UNROLLED
            for (int i = 0; i < LANES; i++)
                square[i] = load_up_to(rows[smaller(first + i, count - 1)] + at, length - at);
            transpose_vectors(square);
            UNROLLED
            for (int i = 0; i < LANES; i++)
                store(panel + (at + i) * PANEL_WIDTH + first, square[i] * factor);
        }
    }
}

static void panel_to_rows(const float *panel, const float *divisors, int64_t count, int64_t length, float *const *rows)
{
    for (int64_t first = 0; first < count; first += LANES) {
        Vec factors = 1 / load(divisors + first);
        for (int64_t at = 0; at < length; at += LANES) {
            Vec square[LANES];
            UNROLLED
            for (int i = 0; i < LANES; i++)
                square[i] = load(panel + smaller(at + i, length - 1) * PANEL_WIDTH + first) * factors;
            transpose_vectors(square);
            for (int64_t i = 0; i < smaller(LANES, count - first); i++)
                store_up_to(rows[first + i] + at, square[i], length - at);
        }
    }
}

/* Three passes over |vectors| vectors of lanes: find the largest scores, rescale what was summed under the earlier
 * ones, and turn the scores into weights. */
INLINE void advance_vectors(const RunningSoftmax *state, float *scores, int64_t keys, int64_t lane, const int vectors)
{
    Vec largest[TILE_VECTORS];
    Vec totals[TILE_VECTORS];
    UNROLLED
    for (int j = 0; j < vectors; j++)
        largest[j] = load(state->largest + lane + j * LANES);
    for (int64_t key = 0; key < keys; key++) {
        UNROLLED
        for (int j = 0; j < vectors; j++)
            largest[j] = at_least(largest[j], load(scores + key * PANEL_WIDTH + lane + j * LANES));
    }
    UNROLLED
    for (int j = 0; j < vectors; j++) {
        int64_t at = lane + j * LANES;
        Vec before = load(state->largest + at);
        store(state->largest + at, largest[j]);
        largest[j] = pick(largest[j] == -INFINITY, (Vec){0}, largest[j]); /* later keys may still be visible */
        Vec decay = vec_exp_of_nonpositive(before - largest[j]);
        totals[j] = (Vec){0};
        store(state->totals + at, load(state->totals + at) * decay);
        for (float *sum = state->sums + at; sum < state->sums + state->sum_rows * PANEL_WIDTH; sum += PANEL_WIDTH)
            store(sum, load(sum) * decay);
    }
    for (int64_t key = 0; key < keys; key++) {
        UNROLLED
        for (int j = 0; j < vectors; j++) {
            float *at = scores + key * PANEL_WIDTH + lane + j * LANES;
            Vec weight = vec_exp_of_nonpositive(load(at) - largest[j]);
            store(at, weight);
            totals[j] += weight;
        }
    }
    UNROLLED
    for (int j = 0; j < vectors; j++)
        store(state->totals + lane + j * LANES, load(state->totals + lane + j * LANES) + totals[j]);
}

static void advance_softmax(const RunningSoftmax *state, const Tile *scores)
{
    if (scores->columns == PANEL_WIDTH) {
        advance_vectors(state, scores->data, scores->rows, 0, TILE_VECTORS);
        return;
    }
    for (int64_t lane = 0; lane < scores->columns; lane += LANES)
        advance_vectors(state, scores->data, scores->rows, lane, 1);
}

/* ---- Few queries, with the vectors along the keys or the values ---- */

/* Lane i gets the sum of the lanes of vectors[i]. */
INLINE Vec add_across(Vec *vectors)
{
    UNROLLED
    for (int half = LANES / 2; half > 0; half /= 2) {
        UNROLLED
        for (int i = 0; i < half; i++)
            vectors[i] =
                interleave(vectors[i], vectors[i + half], 0) + interleave(vectors[i], vectors[i + half], LANES / 2);
    }
    return vectors[0];
}

/* Lanes past the last of |count| keys repeat it. */
INLINE Vec dot_with_keys(const LooseFloat *query, const LooseFloat *keys, int64_t stride, int64_t count, int64_t width)
{
    Vec sums[LANES] = {{0}};
    for (int64_t at = 0; at < width; at += LANES) {
        Vec part = load_up_to(query + at, width - at);
        const LooseFloat *key = keys + at;
        UNROLLED
        for (int i = 0; i < LANES; i++) {
            sums[i] = fused(part, load_up_to(key, width - at), sums[i]);
            key += i + 1 < smaller(count, LANES) ? stride : 0;
        }
    }
    return add_across(sums);
}

static void dot_rows(const Matrix *queries, const Matrix *keys, int64_t width, const Tile *scores)
{
    for (int64_t first = 0; first < scores->columns; first += LANES) {
        const LooseFloat *key = keys->data + first * keys->row_stride;
        int64_t left = scores->columns - first;
        for (int64_t row = 0; row < scores->rows; row++) {
            const LooseFloat *query = queries->data + row * queries->row_stride;
            float *to = scores->data + row * scores->row_stride + first;
            if (left >= LANES && width % LANES == 0)
                store(to, dot_with_keys(query, key, keys->row_stride, LANES, width / LANES * LANES));
            else
                store_up_to(to, dot_with_keys(query, key, keys->row_stride, left, width), left);
        }
    }
}

/* Only the last vector may be partial, with |rest| lanes. */
INLINE void mix_tile(Matrix weights, Matrix values, int64_t keys, Tile out, const int rows, const int vectors,
                     int64_t rest)
{
    Vec sums[MIXED_ROWS][TILE_VECTORS] = {{{0}}};
    for (int64_t key = 0; key < keys; key++) {
        UNROLLED
        for (int j = 0; j < vectors; j++) {
            Vec value = load_up_to(values.data + key * values.row_stride + j * LANES, j + 1 < vectors ? LANES : rest);
            UNROLLED
            for (int i = 0; i < rows; i++)
                sums[i][j] = fused(splat(weights.data[i * weights.row_stride + key]), value, sums[i][j]);
        }
    }
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int j = 0; j < vectors; j++)
            store_up_to(out.data + i * out.row_stride + j * LANES, sums[i][j], j + 1 < vectors ? LANES : rest);
    }
}

INLINE void mix_strip(Matrix weights, Matrix values, int64_t keys, Tile out, const int rows)
{
    while (out.columns > 0) {
        int64_t done = out.columns >= PANEL_WIDTH ? PANEL_WIDTH : out.columns >= 2 * LANES ? 2 * LANES : LANES;
        if (done == PANEL_WIDTH)
            mix_tile(weights, values, keys, out, rows, TILE_VECTORS, LANES);
        else if (done == 2 * LANES)
            mix_tile(weights, values, keys, out, rows, 2, LANES);
        else
            mix_tile(weights, values, keys, out, rows, 1, out.columns);
        done = smaller(done, out.columns);
        values.data += done;
        out.data += done;
        out.columns -= done;
    }
}

static void mix_rows(const Matrix *weights, const Matrix *values, int64_t keys, const Tile *out)
{
    for (int64_t row = 0; row < out->rows;) {
        Matrix left = {weights->data + row * weights->row_stride, weights->row_stride, 1};
        Tile strip = {out->data + row * out->row_stride, out->row_stride, out->rows - row, out->columns};
        int rows = strip.rows >= MIXED_ROWS ? MIXED_ROWS : strip.rows >= 2 ? 2 : 1;
        if (rows == MIXED_ROWS)
            mix_strip(left, *values, keys, strip, MIXED_ROWS);
        else if (rows == 2)
            mix_strip(left, *values, keys, strip, 2);
        else
            mix_strip(left, *values, keys, strip, 1);
        row += rows;
    }
}

#endif
