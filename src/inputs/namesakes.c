#include "inputs/namesakes.h"

#include "inputs/solver.h"

enum {
    MAX_JOINT_PAIRS = 32,
    MAX_SINGLE_PAIRS = 8,
};

/* How two dims are made to differ. */
typedef enum Way {
    WAY_LARGER,
    WAY_LATER_ONE,
    WAY_EARLIER_ONE,
    WAY_LATER_EMPTY,
    WAY_EARLIER_EMPTY,
    WAYS
} Way;

/* Two unknowns of one name, and the test that they differ. */
typedef struct Pair {
    int earlier, later;
    Test differ;
} Pair;

typedef VECTOR(Pair) Pairs;

bool has_namesake_dims(Arena *arena, const Model *model)
{
    NameMap seen = {0};
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const Declared *declared = model->graph->inputs.items[i]->declared;
        for (int axis = 0; declared && declared->ranked && axis < declared->rank; axis++) {
            DeclaredDim *dim = &declared->dims[axis];
            if (dim->name && name_map_get(&seen, dim->name))
                return true;
            if (dim->name)
                name_map_set(arena, &seen, dim->name, dim);
        }
    }
    return false;
}

/* Leaves out those that the graph forces to be equal, and those that it forces to follow an earlier pair. */
static Pairs list_pairs(Arena *arena, const InputSpace *space)
{
    DimStore *dims = space->analysis->dims;
    Pairs pairs = {0};
    Table seen = {0};
    for (int i = 0; i < (int)space->unknowns.count && pairs.count < MAX_JOINT_PAIRS; i++) {
        int earlier = space->unknowns.items[i].namesake;
        if (earlier < 0)
            continue;
        Dim a = dim_of_symbol(dims, space->unknowns.items[earlier].symbol);
        Dim b = dim_of_symbol(dims, space->unknowns.items[i].symbol);
        uint64_t hash = dim_hash(0, dim_simplify(dims, a)) + dim_hash(0, dim_simplify(dims, b));
        if (dim_equal(dims, a, b) != TRUTH_YES && hash_is_new(arena, &seen, hash))
            VECTOR_PUSH(arena, &pairs, (Pair){earlier, i, {REQUIRE_EQUAL, true, a, b}});
    }
    return pairs;
}

/* |goal| includes that the pair differs. */
static Sizes make_pair_differ(Arena *arena, const InputSpace *space, const int64_t *base, Pair pair, Way way,
                              const Clause *goal)
{
    Wish wish = wish_near(arena, space, base);
    wish.goal = goal;
    wish.quick = true;
    if (way == WAY_LARGER) {
        bool is_fixed = space->unknowns.items[pair.later].is_given;
        wish.sizes[is_fixed ? pair.earlier : pair.later] = base[is_fixed ? pair.later : pair.earlier] + 1;
    } else {
        wish.held = way == WAY_LATER_ONE || way == WAY_LATER_EMPTY ? pair.later : pair.earlier;
        wish.sizes[wish.held] = way < WAY_LATER_EMPTY ? 1 : 0;
    }
    return solver_solve(arena, space, wish);
}

static Sizes make_most_differ(Arena *arena, const InputSpace *space, const int64_t *base, const Pairs *pairs)
{
    Sizes best = NULL;
    const Clause *met = NULL;
    for (size_t i = 0; i < pairs->count; i++) {
        const Clause *goal = clause_add(arena, pairs->items[i].differ, met);
        Sizes sizes = NULL;
        for (int way = 0; !sizes && way < WAY_LATER_EMPTY; way++)
            sizes = make_pair_differ(arena, space, best ? best : base, pairs->items[i], (Way)way, goal);
        if (sizes) {
            best = sizes;
            met = goal;
        }
    }
    return best;
}

static void add_if_new(Arena *arena, const InputSpace *space, Sizes sizes, Table *seen, SizesList *list)
{
    if (sizes && hash_is_new(arena, seen, hash_bytes(0, sizes, space->unknowns.count * sizeof *sizes)))
        VECTOR_PUSH(arena, list, sizes);
}

SizesList namesakes_find_unequal(Arena *arena, const InputSpace *space, const int64_t *base)
{
    Pairs pairs = list_pairs(arena, space);
    SizesList list = {0};
    Table seen = {0};
    add_if_new(arena, space, make_most_differ(arena, space, base, &pairs), &seen, &list);
    for (int way = 0; way < WAYS; way++) {
        for (size_t i = 0; i < pairs.count && i < MAX_SINGLE_PAIRS; i++) {
            const Clause *goal = clause_add(arena, pairs.items[i].differ, NULL);
            add_if_new(arena, space, make_pair_differ(arena, space, base, pairs.items[i], (Way)way, goal), &seen,
                       &list);
        }
    }
    return list;
}

bool namesakes_newly_differ(const InputSpace *space, const int64_t *sizes, const SizesList *known)
{
    for (size_t i = 0; i < space->unknowns.count; i++) {
        int earlier = space->unknowns.items[i].namesake;
        bool is_new = earlier >= 0 && sizes[i] != sizes[earlier] && sizes[i] && sizes[earlier];
        for (size_t j = 0; is_new && j < known->count; j++)
            is_new = known->items[j][i] == known->items[j][earlier];
        if (is_new)
            return true;
    }
    return false;
}
