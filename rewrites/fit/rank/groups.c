/* Which neighbouring axes to merge. */
#include "rewrites/fit/rank/lowering.h"

/* From the cheapest. A product of dynamic sizes has to be computed, and may be 0 in more ways. */
typedef enum MergeCost {
    MERGE_FIXED,
    MERGE_UNIT,
    MERGE_MIXED,
    MERGE_DYNAMIC,
    MERGE_IMPOSSIBLE
} MergeCost;

typedef struct Group {
    int start;
    int64_t class;
    bool is_fixed, is_unit;
} Group;

static MergeCost merge_cost(const Group *a, const Group *b)
{
    if (a->class != CLASS_UNIT && b->class != CLASS_UNIT && (a->class != b->class || a->class == CLASS_ALONE))
        return MERGE_IMPOSSIBLE;
    if (a->is_fixed && b->is_fixed)
        return MERGE_FIXED;
    if (a->is_unit || b->is_unit)
        return MERGE_UNIT;
    return a->is_fixed || b->is_fixed ? MERGE_MIXED : MERGE_DYNAMIC;
}

Groups group_axes(const Sizes *sizes, const int64_t *classes, int most)
{
    Group groups[MAX_RANK];
    int count = sizes->rank;
    for (int i = 0; i < count; i++)
        groups[i] = (Group){i, classes[i], dim_is_constant(sizes->of[i].dim), dim_is(sizes->of[i].dim, 1)};
    while (count > 1) {
        int best = 0;
        for (int i = 1; i + 1 < count; i++)
            if (merge_cost(&groups[i], &groups[i + 1]) <= merge_cost(&groups[best], &groups[best + 1]))
                best = i;
        Group *first = &groups[best];
        MergeCost cost = merge_cost(first, first + 1);
        if (cost == MERGE_IMPOSSIBLE || (cost != MERGE_FIXED && count <= most))
            break;
        first->class = first->class == CLASS_UNIT ? first[1].class : first->class;
        first->is_fixed &= first[1].is_fixed;
        first->is_unit &= first[1].is_unit;
        count--;
        for (int i = best + 1; i < count; i++)
            groups[i] = groups[i + 1];
    }
    Groups result = {count};
    for (int i = 0; i <= count; i++)
        result.starts[i] = i < count ? groups[i].start : sizes->rank;
    return result;
}

int group_of_axis(const Groups *groups, int axis)
{
    int group = 0;
    while (group < groups->count && groups->starts[group + 1] <= axis)
        group++;
    return group;
}

Sizes merge_sizes(Lowering *l, const Sizes *sizes, const Groups *groups)
{
    Sizes merged = {groups->count};
    for (int group = 0; group < groups->count; group++) {
        Dim dim = dim_constant(1);
        bool is_known = true;
        for (int i = groups->starts[group]; i < groups->starts[group + 1]; i++) {
            dim = dim_mul(l->dims, dim, sizes->of[i].dim);
            is_known &= size_is_known(sizes->of[i]);
        }
        merged.of[group] =
            is_known ? size_product(l, sizes, groups->starts[group], groups->starts[group + 1]) : (Size){dim};
    }
    return merged;
}
