/* Splits a permutation into the fewest that each move a limited number of blocks.
 *
 * A run is a stretch of axes that already stand together in their final order. No step needs to cut one, and a step
 * with N blocks has N - 1 seams, so it joins at most that many. */
#include "rewrites/fit/rank/lowering.h"

enum {
    MOST_SEARCHED_RUNS = 8,   /* more are first reduced by the step that joins the most */
    MOST_SEARCHED_BLOCKS = 5, /* of a step that is not the last */
};

typedef struct Search {
    int most;  /* blocks in a step */
    int steps; /* that may follow the one being chosen; negative to take the one that leaves the fewest runs */
    const AxisOrder *from;
    int block_count;
    int starts[MOST_SEARCHED_BLOCKS + 1];
    bool found;
    int best_score;
    AxisOrder best;
} Search;

static int count_runs(const AxisOrder *order)
{
    int runs = 1;
    for (int i = 1; i < order->rank; i++)
        runs += order->axes[i] != order->axes[i - 1] + 1;
    return runs;
}

static bool find_step(const AxisOrder *from, int most, int later_steps, AxisOrder *next);

static bool sorts_within(const AxisOrder *order, int most, int steps)
{
    int runs = count_runs(order);
    if (runs <= most || runs - 1 > steps * (most - 1))
        return runs <= most;
    return find_step(order, most, steps - 1, &(AxisOrder){0});
}

/* Of equal steps, one that leaves the last axis in place copies whole rows. */
static void consider(Search *search, const AxisOrder *order)
{
    int last = order->rank - 1;
    int score = 2 * count_runs(order) + (order->axes[last] != search->from->axes[last]);
    if (search->found && score >= search->best_score)
        return;
    if (search->steps >= 0 && !sorts_within(order, search->most, search->steps))
        return;
    search->found = true;
    search->best_score = score;
    search->best = *order;
}

static void permute_blocks(Search *search, const AxisOrder *placed, unsigned used)
{
    if (placed->rank == search->from->rank)
        consider(search, placed);
    for (int block = 0; block < search->block_count; block++) {
        if (used & 1U << block)
            continue;
        AxisOrder longer = *placed;
        for (int i = search->starts[block]; i < search->starts[block + 1]; i++)
            longer.axes[longer.rank++] = search->from->axes[i];
        permute_blocks(search, &longer, used | 1U << block);
    }
}

static void choose_cuts(Search *search, int block)
{
    const AxisOrder *from = search->from;
    if (block == search->block_count) {
        search->starts[block] = from->rank;
        permute_blocks(search, &(AxisOrder){0}, 0);
        return;
    }
    for (int cut = search->starts[block - 1] + 1; cut < from->rank; cut++) {
        search->starts[block] = cut;
        if (from->axes[cut] != from->axes[cut - 1] + 1)
            choose_cuts(search, block + 1);
    }
}

/* |from| has more runs than one step can sort. */
static bool find_step(const AxisOrder *from, int most, int later_steps, AxisOrder *next)
{
    Search search = {most, later_steps, from, most < MOST_SEARCHED_BLOCKS ? most : MOST_SEARCHED_BLOCKS};
    choose_cuts(&search, 1);
    *next = search.best;
    return search.found;
}

AxisOrder next_arrangement(const AxisOrder *from, int most)
{
    AxisOrder next = {from->rank};
    int runs = count_runs(from);
    if (runs <= most) {
        for (int i = 0; i < next.rank; i++)
            next.axes[i] = i;
    } else if (runs > MOST_SEARCHED_RUNS) {
        find_step(from, most, -1, &next);
    } else {
        for (int later_steps = 1; !find_step(from, most, later_steps, &next);)
            later_steps++;
    }
    return next;
}
