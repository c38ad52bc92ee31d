/* The loops that the general kernels are made of. They use the call's threads and scratch, not its operands. */
#ifndef REFOLD_KERNELS_CPU_LOOPS_H
#define REFOLD_KERNELS_CPU_LOOPS_H

#include "kernels/cpu/elements.h"
#include "kernels/cpu/parallel.h"
#include "kernels/kernel.h"

/* Uninitialized room for |count| items for each worker, one after the other. */
void *worker_buffers(const KernelCall *call, int64_t count, size_t size);

/* Goes through steps [begin, end) of a walk, in runs along its last dim that are |limit| long at most:
 *     for (Cursor at = cursor_start(walk, begin, end, limit); at.count; cursor_advance(&at)) */
typedef struct Cursor {
    const Walk *walk;
    int64_t index, count; /* of this run */
    int64_t end, limit;
    int64_t offsets[WALK_OPERANDS];
    int64_t position[MAX_WALK_RANK];
} Cursor;

Cursor cursor_start(const Walk *walk, int64_t begin, int64_t end, int64_t limit);
void cursor_advance(Cursor *cursor);

/* The run in |tensor|, which is that operand of the walk. */
static inline Span cursor_span(const Cursor *cursor, int operand, const Tensor *tensor)
{
    const Walk *walk = cursor->walk;
    return (Span){tensor, cursor->offsets[operand], walk->strides[operand][walk->rank - 1], cursor->count};
}

/* The run in a tensor that the walk visits in order. */
static inline Span cursor_dense_span(const Cursor *cursor, const Tensor *tensor)
{
    return (Span){tensor, cursor->index, 1, cursor->count};
}

/* Fills |output| in order from operand 0 of |walk|. */
void copy_walk(const KernelCall *call, const Walk *walk, const Tensor *x, const Tensor *output);

/* Position i along an axis takes position sources[i] of the input, or the fill value where that is negative. */
typedef struct AxisMap {
    const int64_t *sources; /* NULL leaves the axis as it is */
    int64_t length;
} AxisMap;

/* |fill| is one element, or NULL for zero. Only the data of |output| is used. |x| may be unaligned. */
void copy_mapped(const KernelCall *call, const Tensor *x, const AxisMap maps[MAX_RANK], const void *fill,
                 const Tensor *output);

/* Leaves its results in operands[0]. */
typedef void BlockFunction(const void *context, Block *operands, int64_t count);

/* An elementwise function of up to WALK_OPERANDS inputs that broadcast to |output|, which may be one of them. */
typedef struct BlockMap {
    const BroadcastParams *broadcast; /* may be NULL */
    const Tensor *inputs;
    int input_count;
    const Tensor *output;
    Lane lane;
    BlockFunction *function; /* NULL only converts */
    const void *context;
} BlockMap;

void map_blocks(const KernelCall *call, BlockMap map);

/* Line |index| of a tensor split as [outer, length, inner] runs along the middle axis. */
static inline Span line_span(const Tensor *tensor, AxisSplit split, int64_t index)
{
    int64_t offset = index / split.inner * split.length * split.inner + index % split.inner;
    return (Span){tensor, offset, split.inner, split.length};
}

/* Makes each line of |output| from that of |x|, in doubles. They may be one tensor. */
typedef struct LineMap {
    const Tensor *x, *output;
    AxisSplit split; /* of x */
    int64_t output_length;
    void (*function)(const struct LineMap *map, int64_t index, const double *line, double *result);
    const void *context;
} LineMap;

void map_lines(const KernelCall *call, LineMap map);

#endif
