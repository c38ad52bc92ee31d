/* Pools whose windows the target cannot lay out. */
#include "rewrites/fit/respell/respell.h"

/* A last window can start in the padding only if the stride and that padding together pass the kernel. */
static bool pool_without_overhang(Expander *e)
{
    Op op = *e->op;
    const Window *window = &op.pool.window;
    int rank = window->kernel.count;
    if (!op.pool.keeps_overhang)
        return false;
    for (int i = 0; i < rank; i++) {
        int64_t stride = i < window->strides.count ? window->strides.items[i] : 1;
        int64_t after = window->pads.count == 2 * rank ? window->pads.items[rank + i] : 0;
        if (stride > window->kernel.items[i] - after)
            return false;
    }
    op.pool.keeps_overhang = false;
    return apply_again(e, op);
}

/* Some exporters list dilations of 1, which the older pools have no attribute for. */
static bool pool_without_unit_dilations(Expander *e)
{
    Op op = *e->op;
    for (int i = 0; i < op.pool.window.dilations.count; i++)
        if (op.pool.window.dilations.items[i] != 1)
            return false;
    op.pool.window.dilations = (IntList){0};
    return e->op->pool.window.dilations.count > 0 && apply_again(e, op);
}

static bool adaptive_pool_of_equal_windows(Expander *e)
{
    IntList counts = e->op->pool.window.kernel;
    int64_t *kernel = ARENA_ARRAY(e->arena, int64_t, counts.count);
    for (int i = 0; i < counts.count; i++) {
        int64_t size = known_size(e, e->inputs[0], 2 + i);
        if (size < 1 || counts.items[i] < 1 || size % counts.items[i])
            return false;
        kernel[i] = size / counts.items[i];
    }
    Op pool = {e->op->kind == OP_ADAPTIVE_MAX_POOL ? OP_MAX_POOL : OP_AVERAGE_POOL};
    pool.pool.window.kernel = pool.pool.window.strides = (IntList){kernel, counts.count};
    return apply_again(e, pool);
}

/* Window i of |count| reaches from floor(i * size / count) to ceil((i + 1) * size / count). All are gathered at one
 * length, the shorter ones with their last element repeated. */
static Value *pool_along(Expander *e, Value *x, int axis, int64_t count)
{
    bool takes_max = e->op->kind == OP_ADAPTIVE_MAX_POOL;
    if (count == 1)
        return reduce_along(e, takes_max ? OP_REDUCE_MAX : OP_REDUCE_MEAN, x, axis, true);
    Value *size = size_along(e, x, axis), *windows = INT_VECTOR(e, count);
    Value *scaled = PAIR(e, OP_MUL, add_unit_axes(e, count_up_to(e, windows), 1, 1), size);
    Value *first = PAIR(e, OP_DIV, scaled, windows);
    Value *last = PAIR(e, OP_DIV, PAIR(e, OP_ADD, scaled, PAIR(e, OP_SUB, size, INT_VECTOR(e, 1))), windows);
    Value *longest = PAIR(e, OP_ADD, PAIR(e, OP_DIV, size, windows), INT_VECTOR(e, 2));
    Value *positions = PAIR(e, OP_ADD, first, count_up_to(e, longest));
    Value *elements = APPLY(e, op_along(OP_GATHER, axis), x, PAIR(e, OP_MIN, positions, last));
    if (takes_max)
        return reduce_along(e, OP_REDUCE_MAX, elements, axis + 1, false);
    Value *is_repeated = add_unit_axes(e, PAIR(e, OP_GREATER, positions, last), 2, x->meta.rank - 1 - axis);
    Value *sum = reduce_along(e, OP_REDUCE_SUM, WHERE(e, is_repeated, scalar_like(e, 0, x), elements), axis + 1, false);
    Value *lengths = cast_to(e, PAIR(e, OP_ADD, PAIR(e, OP_SUB, last, first), INT_VECTOR(e, 1)), x->meta.dtype);
    lengths = add_unit_axes(e, PAIR(e, OP_SQUEEZE, lengths, INT_VECTOR(e, 1)), 1, x->meta.rank - 1 - axis);
    return PAIR(e, OP_DIV, sum, lengths);
}

static bool adaptive_pool_by_gathers(Expander *e)
{
    IntList counts = e->op->pool.window.kernel;
    Value *x = e->inputs[0];
    if (!x->meta.ranked || x->meta.rank != 2 + counts.count)
        return false;
    for (int i = 0; i < counts.count; i++) {
        if (counts.items[i] < 1 || counts.items[i] > INT32_MAX)
            return false;
        x = pool_along(e, x, 2 + i, counts.items[i]);
    }
    return give(e, x);
}

const Respelling pool_respellings[] = {
    {OP_MAX_POOL, pool_without_overhang},
    {OP_AVERAGE_POOL, pool_without_overhang},
    {OP_AVERAGE_POOL, pool_without_unit_dilations},
    {OP_LP_POOL, pool_without_unit_dilations},
    {OP_ADAPTIVE_MAX_POOL, adaptive_pool_of_equal_windows},
    {OP_ADAPTIVE_AVERAGE_POOL, adaptive_pool_of_equal_windows},
    {OP_ADAPTIVE_MAX_POOL, adaptive_pool_by_gathers},
    {OP_ADAPTIVE_AVERAGE_POOL, adaptive_pool_by_gathers},
    {0},
};
