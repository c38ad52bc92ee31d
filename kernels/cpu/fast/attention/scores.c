#include "kernels/cpu/fast/attention/scores.h"

#include <math.h>

enum {
    ENTRIES_AT_ONCE = 256
};

#define HALF_OVERFLOW 65520.0F /* the least number that float16 rounds to infinity */

/* A bool becomes |yes| or |no|. */
static void copy_entries(const ScoreMask *mask, int64_t offset, int64_t count, float yes, float no, float *to)
{
    if (mask->tensor->dtype == DTYPE_F32) {
        copy_matrix(&(Matrix){(const float *)mask->tensor->data + offset, 0, mask->stack.column},
                    &(Tile){to, 0, 1, count});
        return;
    }
    const uint8_t *truths = (const uint8_t *)mask->tensor->data + offset;
    if (mask->stack.column == 0) {
        fill_floats(to, count, *truths ? yes : no);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        to[i] = truths[i] ? yes : no;
}

const float *read_mask_row(const AttentionWork *work, int mask, const QueryRow *row, int64_t first, int64_t count,
                           float *buffer)
{
    const ScoreMask *own = &work->masks[mask];
    KeyRange visible = {first, first + count};
    if (own->kind == MASK_OF_OPERATOR)
        visible = visible_keys(&work->sight, row->sample, row->position);
    int64_t begin = smaller(larger(visible.begin - first, 0), count);
    int64_t end = larger(smaller(visible.end - first, count), begin);
    int64_t offset = row->masks[mask] + (first + begin) * own->stack.column;
    if (end - begin == count && own->tensor && own->tensor->dtype == DTYPE_F32 && own->stack.column == 1)
        return (const float *)own->tensor->data + offset;
    fill_floats(buffer, begin, -INFINITY);
    fill_floats(buffer + end, count - end, -INFINITY);
    if (!own->tensor || begin == end)
        fill_floats(buffer + begin, end - begin, 0);
    else if (own->kind == MASK_OF_OPERATOR)
        copy_entries(own, offset, end - begin, 0, -INFINITY, buffer + begin);
    else
        copy_entries(own, offset, count, 1, 0, buffer);
    return buffer;
}

bool is_same_for_rows(const AttentionWork *work, int mask, const QueryRow *rows, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        if (rows[i].masks[mask] != rows[0].masks[mask])
            return false;
    }
    return work->masks[mask].kind != MASK_OF_OPERATOR ||
           (work->sight.before == NO_WINDOW && work->sight.after == NO_WINDOW);
}

static Matrix as_operand(const Tile *tile)
{
    return (Matrix){tile->data, tile->row_stride, 1};
}

static void map_with_number(const AttentionWork *work, MapKind kind, const Tile *scores, float number)
{
    work->simd->maps[kind]((Matrix[]){as_operand(scores), {&number}}, scores);
}

void scale_scores(const AttentionWork *work, const Tile *scores)
{
    float cap = work->scoring.softcap;
    if (work->scoring.scale != 1)
        map_with_number(work, MAP_MUL, scores, work->scoring.scale);
    if (cap > 0) {
        map_with_number(work, MAP_DIV, scores, cap);
        work->simd->maps[MAP_TANH]((Matrix[]){as_operand(scores)}, scores);
        map_with_number(work, MAP_MUL, scores, cap);
    }
}

/* Splits off the 11 leading bits, as Veltkamp does. Numbers too small for float16 keep more than it would. */
static void round_to_halves(const Tile *scores)
{
    for (int64_t row = 0; row < scores->rows; row++) {
        float *x = scores->data + row * scores->row_stride;
        for (int64_t i = 0; i < scores->columns; i++) {
            float spread = x[i] * (0x1p13F + 1);
            x[i] = fabsf(x[i]) < HALF_OVERFLOW ? spread - (spread - x[i]) : x[i] * INFINITY;
        }
    }
}

void apply_mask(const AttentionWork *work, int mask, Matrix entries, const Tile *scores)
{
    MaskKind kind = work->masks[mask].kind;
    Matrix own = as_operand(scores);
    Matrix hidden = {&work->scoring.hidden_score};
    if (kind == MASK_HIDES_FALSE) {
        work->simd->maps[MAP_WHERE]((Matrix[]){entries, own, hidden}, scores);
    } else if (kind == MASK_HIDES_TRUE) {
        work->simd->maps[MAP_WHERE]((Matrix[]){entries, hidden, own}, scores);
    } else {
        work->simd->maps[MAP_ADD]((Matrix[]){own, entries}, scores);
        if (work->scoring.has_half_scores)
            round_to_halves(scores);
    }
}

bool has_zero_weights(const AttentionWork *work, const QueryRow *row)
{
    if (work->mask_count == 0 || work->masks[0].kind != MASK_OF_OPERATOR)
        return work->scoring.zeroes_nan;
    for (int64_t first = 0; first < work->geometry.keys; first += ENTRIES_AT_ONCE) {
        float buffer[ENTRIES_AT_ONCE];
        int64_t count = smaller(ENTRIES_AT_ONCE, work->geometry.keys - first);
        if (work->simd->max(read_mask_row(work, 0, row, first, count, buffer), count) != -INFINITY)
            return false;
    }
    return true;
}
