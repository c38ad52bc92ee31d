/* A Slice with constant operands, axis by axis. */
#ifndef REFOLD_REWRITES_SLICE_RANGES_H
#define REFOLD_REWRITES_SLICE_RANGES_H

#include "passes/rewriter.h"

typedef struct Range {
    bool is_sliced;
    int64_t start, end, step; /* going forwards along a fixed dim, clamped and not negative */
} Range;

typedef struct Ranges {
    int rank; /* MAX_RANK when the operand's is unknown */
    Range axes[MAX_RANK];
} Ranges;

/* An axis that is taken whole does not count as sliced. |node| may be any node, or NULL. */
bool read_ranges(Rewriter *rw, const Node *node, Ranges *ranges);

/* The only sliced axis, or -1. */
int only_sliced_axis(const Ranges *ranges);

Value *draft_slice(Rewriter *rw, Value *x, const Ranges *ranges);

#endif
