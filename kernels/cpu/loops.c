#include "kernels/cpu/loops.h"

#include <string.h>

enum {
    SHORT_RUN = 8, /* a copy goes across runs that are shorter, not along them */
};

void *worker_buffers(const KernelCall *call, int64_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow((size_t)count, size * (size_t)threads_count(call->threads), &bytes))
        bytes = SIZE_MAX / 2; /* which the arena reports as a lack of memory */
    return arena_buffer(call->scratch, bytes);
}

static void measure_run(Cursor *cursor)
{
    int last = cursor->walk->rank - 1;
    int64_t left_in_row = cursor->walk->dims[last] - cursor->position[last];
    cursor->count = smaller(smaller(left_in_row, cursor->limit), cursor->end - cursor->index);
}

Cursor cursor_start(const Walk *walk, int64_t begin, int64_t end, int64_t limit)
{
    Cursor cursor = {.walk = walk, .index = begin, .end = end, .limit = limit};
    walk_offsets(walk, begin, cursor.offsets);
    for (int axis = walk->rank - 1; axis >= 0 && begin; axis--) {
        cursor.position[axis] = begin % walk->dims[axis];
        begin /= walk->dims[axis];
    }
    measure_run(&cursor);
    return cursor;
}

static void move_along(Cursor *cursor, int axis, int64_t distance)
{
    cursor->position[axis] += distance;
    for (int k = 0; k < WALK_OPERANDS; k++)
        cursor->offsets[k] += distance * cursor->walk->strides[k][axis];
}

void cursor_advance(Cursor *cursor)
{
    const Walk *walk = cursor->walk;
    cursor->index += cursor->count;
    move_along(cursor, walk->rank - 1, cursor->count);
    for (int axis = walk->rank - 1; axis > 0 && cursor->position[axis] == walk->dims[axis]; axis--) {
        move_along(cursor, axis, -walk->dims[axis]);
        move_along(cursor, axis - 1, 1);
    }
    measure_run(cursor);
}

typedef struct WalkCopy {
    Walk walk; /* operand 1 is the output */
    const Tensor *x, *output;
} WalkCopy;

/* From a whole dense row, copies it and those that follow along the axis before it. The cursor ends on the last. */
static void copy_dense_rows(const WalkCopy *copy, Cursor *at)
{
    const Walk *walk = &copy->walk;
    const int axis = walk->rank - 2;
    const int64_t size = dtype_size(copy->x->dtype);
    const int64_t rows = smaller(walk->dims[axis] - at->position[axis], (at->end - at->index) / at->count);
    for (int64_t row = 0; row < rows; row++)
        memcpy((char *)copy->output->data + (at->offsets[1] + row * walk->strides[1][axis]) * size,
               (const char *)copy->x->data + (at->offsets[0] + row * walk->strides[0][axis]) * size,
               (size_t)(at->count * size));
    move_along(at, axis, rows - 1);
    at->index += (rows - 1) * at->count;
}

static void copy_walk_range(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const WalkCopy *copy = context;
    const int last = copy->walk.rank - 1;
    bool has_dense_rows = last > 0 && copy->walk.strides[0][last] == 1 && copy->walk.strides[1][last] == 1;
    for (Cursor at = cursor_start(&copy->walk, begin, end, INT64_MAX); at.count; cursor_advance(&at)) {
        if (has_dense_rows && at.count == copy->walk.dims[last])
            copy_dense_rows(copy, &at);
        else
            copy_span(cursor_span(&at, 1, copy->output), cursor_span(&at, 0, copy->x));
    }
}

void copy_walk(const KernelCall *call, const Walk *walk, const Tensor *x, const Tensor *output)
{
    int last = walk->rank - 1;
    bool swaps = last > 0 && walk->dims[last] < SHORT_RUN && walk->dims[last - 1] > walk->dims[last];
    int64_t output_strides[MAX_WALK_RANK];
    for (int axis = last; axis >= 0; axis--)
        output_strides[axis] = axis == last ? 1 : output_strides[axis + 1] * walk->dims[axis + 1];
    WalkCopy copy = {WALK_START, x, output};
    copy.walk.starts[0] = walk->starts[0];
    for (int i = 0; i <= last; i++) {
        int axis = swaps && i >= last - 1 ? 2 * last - 1 - i : i;
        walk_append(&copy.walk, walk->dims[axis], walk->strides[0][axis], output_strides[axis], 0);
    }
    parallel_ranges(call->threads, walk_count(walk), 1, copy_walk_range, &copy);
}

/* An item is all that lies behind the last mapped axis, and a row is a run of items along that axis. */
typedef struct MappedCopy {
    const Tensor *x;
    const AxisMap *maps;
    int last;
    int64_t item_size;
    const char *fill; /* one item; NULL when no source is negative */
    char *output;
} MappedCopy;

static int64_t mapped_length(const MappedCopy *copy, int axis)
{
    return copy->maps[axis].sources ? copy->maps[axis].length : copy->x->dims[axis];
}

/* The index of the item of x at which the source of |row| begins, or -1 when the whole row is filled. */
static int64_t row_source(const MappedCopy *copy, int64_t row)
{
    int64_t source = 0;
    int64_t stride = copy->x->dims[copy->last];
    for (int axis = copy->last - 1; axis >= 0; axis--) {
        int64_t position = row % mapped_length(copy, axis);
        row /= mapped_length(copy, axis);
        if (copy->maps[axis].sources)
            position = copy->maps[axis].sources[position];
        if (position < 0)
            return -1;
        source += position * stride;
        stride *= copy->x->dims[axis];
    }
    return source;
}

/* Inlined with a constant |size|, the memcpy is one move. */
static inline void copy_row(const MappedCopy *copy, char *to, int64_t row, const int64_t *sources, int64_t count,
                            int64_t size)
{
    const char *x = copy->x->data;
    const char *fill = copy->fill;
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * size, row < 0 || sources[i] < 0 ? fill : x + (row + sources[i]) * size, (size_t)size);
}

static void copy_mapped_range(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const MappedCopy *copy = context;
    AxisMap map = copy->maps[copy->last];
    while (begin < end) {
        int64_t column = begin % map.length;
        int64_t count = smaller(map.length - column, end - begin);
        int64_t row = row_source(copy, begin / map.length);
        char *to = copy->output + begin * copy->item_size;
        if (copy->item_size == 4)
            copy_row(copy, to, row, map.sources + column, count, 4);
        else
            copy_row(copy, to, row, map.sources + column, count, copy->item_size);
        begin += count;
    }
}

static bool needs_fill(const AxisMap *map)
{
    for (int64_t i = 0; map->sources && i < map->length; i++)
        if (map->sources[i] < 0)
            return true;
    return false;
}

static const char *filled_item(Arena *arena, int64_t count, size_t size, const void *fill)
{
    char *item = arena_alloc(arena, (size_t)count, size);
    for (size_t i = 0; fill && i < (size_t)count; i++)
        memcpy(item + i * size, fill, size);
    return item;
}

void copy_mapped(const KernelCall *call, const Tensor *x, const AxisMap maps[MAX_RANK], const void *fill,
                 const Tensor *output)
{
    MappedCopy copy = {.x = x, .maps = maps, .last = x->rank - 1, .output = output->data};
    while (copy.last >= 0 && !maps[copy.last].sources)
        copy.last--;
    if (copy.last < 0) {
        copy_span(whole_span(output), whole_span(x));
        return;
    }
    int64_t item_length = tensor_span(x, copy.last + 1, x->rank);
    copy.item_size = item_length * dtype_size(x->dtype);
    int64_t items = item_length ? 1 : 0;
    for (int axis = 0; axis <= copy.last; axis++) {
        items *= mapped_length(&copy, axis);
        if (!copy.fill && needs_fill(&maps[axis]))
            copy.fill = filled_item(call->scratch, item_length, (size_t)dtype_size(x->dtype), fill);
    }
    parallel_ranges(call->threads, items, item_length, copy_mapped_range, &copy);
}

typedef struct BlockLoop {
    BlockMap map;
    Walk walk;
} BlockLoop;

/* A block gathers as many runs as fit, so that short rows do not mean short loops. */
static void map_block_range(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const BlockLoop *loop = context;
    const BlockMap *map = &loop->map;
    Block operands[WALK_OPERANDS];
    for (Cursor at = cursor_start(&loop->walk, begin, end, BLOCK_SIZE); at.count;) {
        Span results = {map->output, at.index, 1, 0};
        for (; at.count && results.count + at.count <= BLOCK_SIZE; cursor_advance(&at)) {
            for (int k = 0; k < map->input_count; k++) {
                if (map->lane == LANE_REAL)
                    load_reals(cursor_span(&at, k, &map->inputs[k]), operands[k].reals + results.count);
                else
                    load_integers(cursor_span(&at, k, &map->inputs[k]), operands[k].integers + results.count);
            }
            results.count += at.count;
        }
        if (map->function)
            map->function(map->context, operands, results.count);
        block_store(&operands[0], map->lane, results);
    }
}

void map_blocks(const KernelCall *call, BlockMap map)
{
    BlockLoop loop = {map, broadcast_walk(map.broadcast, map.inputs, map.input_count, map.output)};
    parallel_ranges(call->threads, tensor_count(map.output), 1, map_block_range, &loop);
}

typedef struct LineLoop {
    LineMap map;
    double *buffers;
} LineLoop;

static void map_line_range(const void *context, int64_t begin, int64_t end, int worker)
{
    const LineLoop *loop = context;
    const LineMap *map = &loop->map;
    double *line = loop->buffers + worker * (map->split.length + map->output_length);
    double *result = line + map->split.length;
    AxisSplit output_split = {map->split.outer, map->output_length, map->split.inner};
    for (int64_t index = begin; index < end; index++) {
        load_reals(line_span(map->x, map->split, index), line);
        map->function(map, index, line, result);
        store_reals(line_span(map->output, output_split, index), result);
    }
}

void map_lines(const KernelCall *call, LineMap map)
{
    int64_t length = map.split.length + map.output_length;
    LineLoop loop = {map, worker_buffers(call, length, sizeof(double))};
    parallel_ranges(call->threads, map.split.outer * map.split.inner, length, map_line_range, &loop);
}
