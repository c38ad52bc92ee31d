/* Attention for a few queries, as in a step of decoding. The keys and the values are read once, in place. */
#include <math.h>
#include <string.h>

#include "kernels/cpu/fast/attention/scores.h"

typedef struct RowWork {
    const AttentionWork *attention;
    int64_t tasks_per_group;
    Workspaces spaces;
} RowWork;

/* |entries| has room for a row of a mask. */
static void weigh_keys(const AttentionWork *attention, const QueryRow *row, float *scores, float *entries)
{
    int64_t keys = attention->geometry.keys;
    Tile tile = {scores, keys, 1, keys};
    scale_scores(attention, &tile);
    for (int mask = 0; mask < attention->mask_count; mask++)
        apply_mask(attention, mask, (Matrix){read_mask_row(attention, mask, row, 0, keys, entries), 0, 1}, &tile);
    attention->simd->softmax(scores, scores, keys);
    if (isnan(scores[0]) && has_zero_weights(attention, row))
        memset(scores, 0, (size_t)keys * sizeof(float));
}

static void attend_to_keys(const AttentionWork *attention, int64_t group, const QueryRow *rows, int64_t count,
                           float *room)
{
    const AttentionGeometry *geometry = &attention->geometry;
    Tile queries = {room, geometry->width, count, geometry->width};
    Tile mixed = {queries.data + count * geometry->width, geometry->value_width, count, geometry->value_width};
    Tile scores = {mixed.data + count * geometry->value_width, geometry->keys, count, geometry->keys};
    float *entries = scores.data + count * geometry->keys;
    for (int64_t i = 0; i < count; i++) {
        for (int64_t at = 0; at < geometry->width; at++)
            queries.data[i * geometry->width + at] =
                rows[i].query[at * geometry->query.column] * attention->scoring.query_scale;
    }
    Matrix key = group_keys(attention, group);
    Matrix value = group_values(attention, group);
    attention->simd->dot_rows(&(Matrix){queries.data, queries.row_stride, 1}, &key, geometry->width, &scores);
    for (int64_t i = 0; i < count; i++)
        weigh_keys(attention, &rows[i], scores.data + i * scores.row_stride, entries);
    attention->simd->mix_rows(&(Matrix){scores.data, scores.row_stride, 1}, &value, geometry->keys, &mixed);
    for (int64_t i = 0; i < count; i++)
        memcpy(rows[i].output, mixed.data + i * mixed.row_stride, (size_t)mixed.columns * sizeof(float));
}

static void run_tasks(const void *context, int64_t begin, int64_t end, int worker)
{
    const RowWork *work = context;
    const AttentionWork *attention = work->attention;
    for (int64_t task = begin; task < end; task++) {
        int64_t group = task / work->tasks_per_group;
        int64_t part = task % work->tasks_per_group;
        int64_t first = share_start(attention->group_rows, work->tasks_per_group, part);
        int64_t count = share_start(attention->group_rows, work->tasks_per_group, part + 1) - first;
        QueryRow rows[FEW_QUERIES];
        locate_rows(attention, group, first, count, rows);
        attend_to_keys(attention, group, rows, count, workspace(work->spaces, worker));
    }
}

/* A group's rows are parted only to give every thread some. */
void attend_with_few_queries(const AttentionWork *work, Threads *threads, Arena *scratch)
{
    const AttentionGeometry *geometry = &work->geometry;
    int64_t widths = geometry->width + geometry->value_width;
    RowWork rows = {
        .attention = work,
        .tasks_per_group = smaller(divide_up(threads_count(threads), work->groups), work->group_rows),
        .spaces = workspaces_create(scratch, threads, work->group_rows * (widths + geometry->keys) + geometry->keys),
    };
    parallel_ranges(threads, work->groups * rows.tasks_per_group, geometry->keys * widths, run_tasks, &rows);
}
