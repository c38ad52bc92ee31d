/* Attention for many queries. Everything is transposed, so that each query has a lane of a panel: the keys and the
 * values are then left factors that need no packing, and the Softmax never looks across lanes. It runs over one block
 * of keys at a time, and rescales the sums so far when a larger score turns up. */
#include <math.h>

#include "kernels/cpu/fast/attention/scores.h"

enum {
    RUN_ROWS = 256, /* pass over a block of keys together; a multiple of every panel's width */
    KEY_BLOCK = 96,
};

/* A worker's memory. The first four have a part for each panel of a run. */
typedef struct Buffers {
    float *queries, *sums, *largest, *totals;
    float *scores, *entries; /* one panel of KEY_BLOCK rows each */
    float *staged;           /* rows on their way into a panel */
    float *values;
} Buffers;

typedef struct PanelWork {
    const AttentionWork *attention;
    int64_t panels_per_group, key_block;
    int64_t run_rows, query_rows, staged_length; /* of the buffers */
    Workspaces spaces;
} PanelWork;

/* Some adjacent rows of a group. */
typedef struct Panel {
    const QueryRow *rows;
    int64_t count, lanes;
    float *queries;
    RunningSoftmax softmax;
} Panel;

static int64_t buffer_floats(const PanelWork *work)
{
    int64_t value_width = work->attention->geometry.value_width;
    return work->run_rows * (work->query_rows + value_width + 2) +
           WIDEST_PANEL * (2 * KEY_BLOCK + work->staged_length) + KEY_BLOCK * value_width;
}

static Buffers find_buffers(const PanelWork *work, int worker)
{
    Buffers buffers = {.queries = workspace(work->spaces, worker)};
    buffers.sums = buffers.queries + work->run_rows * work->query_rows;
    buffers.largest = buffers.sums + work->run_rows * work->attention->geometry.value_width;
    buffers.totals = buffers.largest + work->run_rows;
    buffers.scores = buffers.totals + work->run_rows;
    buffers.entries = buffers.scores + WIDEST_PANEL * KEY_BLOCK;
    buffers.staged = buffers.entries + WIDEST_PANEL * KEY_BLOCK;
    buffers.values = buffers.staged + WIDEST_PANEL * work->staged_length;
    return buffers;
}

/* The panels of a group share its rows evenly, in whole vectors. */
static int64_t first_row_of(const PanelWork *work, int64_t panel)
{
    int64_t lanes = work->attention->simd->lanes;
    int64_t rows = work->attention->group_rows;
    return smaller(share_start(divide_up(rows, lanes), work->panels_per_group, panel) * lanes, rows);
}

/* The panel at |place| of a run. */
static Panel make_panel(const PanelWork *work, const Buffers *buffers, int64_t place, const QueryRow *rows,
                        int64_t count)
{
    const Simd *simd = work->attention->simd;
    int64_t first = place * simd->panel_width;
    return (Panel){
        .rows = rows,
        .count = count,
        .lanes = round_up(count, simd->lanes),
        .queries = buffers->queries + first * work->query_rows,
        .softmax = {buffers->largest + first, buffers->totals + first,
                    buffers->sums + first * work->attention->geometry.value_width},
    };
}

static void begin_panel(const PanelWork *work, const Buffers *buffers, const Panel *panel)
{
    const AttentionWork *attention = work->attention;
    const AttentionGeometry *geometry = &attention->geometry;
    const float *queries[WIDEST_PANEL];
    for (int64_t i = 0; i < panel->count; i++) {
        queries[i] = panel->rows[i].query;
        if (geometry->query.column == 1)
            continue;
        Tile copy = {buffers->staged + i * work->staged_length, 0, 1, geometry->width};
        copy_matrix(&(Matrix){queries[i], 0, geometry->query.column}, &copy);
        queries[i] = copy.data;
    }
    attention->simd->rows_to_panel(queries, panel->count, geometry->width, attention->scoring.query_scale,
                                   panel->queries);
    for (int64_t lane = 0; lane < panel->lanes; lane++) {
        panel->softmax.largest[lane] = -INFINITY;
        panel->softmax.totals[lane] = 0;
    }
}

static Matrix transposed_mask(const PanelWork *work, const Buffers *buffers, const Panel *panel, int mask,
                              KeyRange keys)
{
    const AttentionWork *attention = work->attention;
    int64_t count = keys.end - keys.begin;
    if (is_same_for_rows(attention, mask, panel->rows, panel->count))
        return (Matrix){read_mask_row(attention, mask, panel->rows, keys.begin, count, buffers->staged), 1, 0};
    const float *rows[WIDEST_PANEL];
    for (int64_t i = 0; i < panel->count; i++)
        rows[i] = read_mask_row(attention, mask, &panel->rows[i], keys.begin, count,
                                buffers->staged + i * work->staged_length);
    attention->simd->rows_to_panel(rows, panel->count, count, 1, buffers->entries);
    return (Matrix){buffers->entries, attention->simd->panel_width, 1};
}

/* |key| starts at the first of |keys|, as the values in the buffer do. */
static void attend_to_block(const PanelWork *work, const Buffers *buffers, Panel *panel, Matrix key, KeyRange keys)
{
    const AttentionWork *attention = work->attention;
    const Simd *simd = attention->simd;
    int64_t value_width = attention->geometry.value_width;
    Tile scores = {buffers->scores, simd->panel_width, keys.end - keys.begin, panel->lanes};
    simd->multiply(&(Block){.a = key, .panels = panel->queries, .depth = attention->geometry.width, .c = scores});
    scale_scores(attention, &scores);
    for (int mask = 0; mask < attention->mask_count; mask++)
        apply_mask(attention, mask, transposed_mask(work, buffers, panel, mask, keys), &scores);
    panel->softmax.sum_rows = keys.begin > 0 ? value_width : 0;
    simd->advance_softmax(&panel->softmax, &scores);
    simd->multiply(&(Block){
        .a = {buffers->values, 1, value_width},
        .panels = scores.data,
        .depth = scores.rows,
        .c = {panel->softmax.sums, simd->panel_width, value_width, panel->lanes},
        .continues = keys.begin > 0,
    });
}

/* A weight of 0 still turns an infinite value into NaN. */
static void mix_with_zero_weights(const AttentionGeometry *geometry, Matrix value, float *output)
{
    for (int64_t i = 0; i < geometry->value_width; i++)
        output[i] = 0;
    for (int64_t key = 0; key < geometry->keys; key++) {
        for (int64_t i = 0; i < geometry->value_width; i++)
            output[i] += 0 * *matrix_at(value, key, i).data;
    }
}

static void finish_panel(const AttentionWork *attention, const Panel *panel, Matrix value)
{
    float *outputs[WIDEST_PANEL];
    for (int64_t i = 0; i < panel->count; i++)
        outputs[i] = panel->rows[i].output;
    int64_t width = attention->geometry.value_width;
    attention->simd->panel_to_rows(panel->softmax.sums, panel->softmax.totals, panel->count, width, outputs);
    const float *mixed = NULL;
    for (int64_t i = 0; i < panel->count; i++) {
        if (panel->softmax.totals[i] > 0 || !has_zero_weights(attention, &panel->rows[i]))
            continue;
        if (mixed)
            copy_matrix(&(Matrix){mixed, 0, 1}, &(Tile){outputs[i], 0, 1, width});
        else
            mix_with_zero_weights(&attention->geometry, value, outputs[i]);
        mixed = outputs[i];
    }
}

static void attend_to_keys(const PanelWork *work, const Buffers *buffers, int64_t group, Panel *panels, int64_t count)
{
    const AttentionGeometry *geometry = &work->attention->geometry;
    Matrix key = group_keys(work->attention, group);
    Matrix value = group_values(work->attention, group);
    for (int64_t i = 0; i < count; i++)
        begin_panel(work, buffers, &panels[i]);
    for (int64_t begin = 0; begin < geometry->keys; begin += work->key_block) {
        KeyRange keys = {begin, smaller(begin + work->key_block, geometry->keys)};
        Matrix block = matrix_at(value, begin, 0);
        copy_matrix(&block, &(Tile){buffers->values, geometry->value_width, keys.end - begin, geometry->value_width});
        for (int64_t i = 0; i < count; i++)
            attend_to_block(work, buffers, &panels[i], matrix_at(key, begin, 0), keys);
    }
    for (int64_t i = 0; i < count; i++)
        finish_panel(work->attention, &panels[i], value);
}

/* The items are the panels of all groups in turn. */
static void run_panels(const void *context, int64_t begin, int64_t end, int worker)
{
    const PanelWork *work = context;
    Buffers buffers = find_buffers(work, worker);
    int64_t width = work->attention->simd->panel_width;
    for (int64_t count = 0; begin < end; begin += count) {
        int64_t group = begin / work->panels_per_group;
        int64_t first = begin % work->panels_per_group;
        count = smaller(smaller(end - begin, work->panels_per_group - first), work->run_rows / width);
        QueryRow rows[RUN_ROWS];
        Panel panels[RUN_ROWS / NARROWEST_PANEL];
        for (int64_t i = 0; i < count; i++) {
            int64_t row = first_row_of(work, first + i);
            panels[i] = make_panel(work, &buffers, i, rows + i * width, first_row_of(work, first + i + 1) - row);
            locate_rows(work->attention, group, row, panels[i].count, rows + i * width);
        }
        attend_to_keys(work, &buffers, group, panels, count);
    }
}

void attend_with_many_queries(const AttentionWork *work, Threads *threads, Arena *scratch)
{
    const AttentionGeometry *geometry = &work->geometry;
    int64_t even_block = divide_up(geometry->keys, divide_up(geometry->keys, KEY_BLOCK));
    PanelWork panels = {
        .attention = work,
        .panels_per_group = divide_up(work->group_rows, work->simd->panel_width),
        .key_block = round_up(even_block, TILE_ROWS),
        .query_rows = round_up(geometry->width, CACHE_LINE_FLOATS),
        .staged_length = round_up(larger(geometry->width, KEY_BLOCK), CACHE_LINE_FLOATS),
    };
    panels.run_rows = smaller(panels.panels_per_group * work->simd->panel_width, RUN_ROWS);
    panels.spaces = workspaces_create(scratch, threads, buffer_floats(&panels));
    parallel_ranges(threads, work->groups * panels.panels_per_group,
                    geometry->keys * (geometry->width + geometry->value_width), run_panels, &panels);
}
