/* The filters of a convolution, cut into the panels that a PixelProduct takes, and how threads share those. */
#ifndef REFOLD_KERNELS_CPU_FAST_IMAGES_PANELS_H
#define REFOLD_KERNELS_CPU_FAST_IMAGES_PANELS_H

#include "kernels/cpu/fast/images/layer.h"

/* Packed weights are the panels in order, each with |depth| rows. */
typedef struct Panels {
    int64_t groups, filters, depth; /* the last two of one group */
    int64_t lanes, vectors, per_group;
    int64_t count, floats; /* of all groups */
} Panels;

typedef struct Panel {
    int64_t group, first, filters; /* |first| counts within the group */
    int64_t width;                 /* of a row, in whole vectors' floats */
    int64_t offset;                /* in the packed weights */
} Panel;

Panels panels_describe(const ImageLoops *loops, int64_t groups, int64_t filters, int64_t depth);
Panel panel_at(const Panels *panels, int64_t index);

/* At most |count| floats of the |packed| weights, from |offset| on. */
static inline Upcoming upcoming_weights(const Panels *panels, const float *packed, int64_t offset, int64_t count)
{
    return (Upcoming){packed + offset, smaller(count, panels->floats - offset)};
}

/* The part of |whole| that goes with the stretch from |begin| to |end| of some work of that |length|. */
static inline Upcoming upcoming_share(Upcoming whole, int64_t begin, int64_t end, int64_t length)
{
    int64_t first = whole.count * begin / length;
    return (Upcoming){whole.data + first, whole.count * end / length - first};
}

/* A task multiplies one block of pixels, or of tiles, by some of the panels. */
typedef struct Task {
    int64_t block, first, count; /* the block's number and its items */
    int64_t panel, panel_end;
} Task;

typedef struct Tasks {
    int64_t items, blocks, panels;
    int64_t largest_block;
    int64_t count;
    bool keeps_weights; /* in the cache from block to block, so that it is the input that must be fetched early */
    bool takes_one_panel;
    bool goes_panel_by_panel; /* so that each thread reads only its own share of the weights */
} Tasks;

/* What a block may hold where the weights stay in the cache, and where they are read again for each block. */
typedef struct BlockSizes {
    int64_t light, heavy;
} BlockSizes;

Tasks tasks_plan(const Threads *threads, const Panels *panels, int64_t items, BlockSizes sizes);
Task task_at(const Tasks *tasks, int64_t index);

#endif
