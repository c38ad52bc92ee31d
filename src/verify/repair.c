/* Hill climbing: a change of sizes is kept when it moves the first failure further down the graph. */
#include "verify/repair.h"

#include <string.h>

#include "verify/draw.h"

enum {
    MAX_RELATED = 8, /* unknowns whose sizes and sums are tried for another */
    EVERY_INNER_DIM = -1,
    EVERY_HINT = -2,
};

static const int64_t common_sizes[] = {1, 2, 3, 4, 8, 16, 32, 48, 64, 96, 128, 224, 256, 320, 512, 640, 1024, 4096};

typedef struct Repair {
    Arena *arena;
    const InputSpace *space;
    const Wish *wish;
    Sizes sizes, changed;
    int64_t reach; /* of |sizes| */
    int64_t *budget;
} Repair;

Rejection repair_probe(Arena *arena, const InputSpace *space, const int64_t *sizes)
{
    Arena *scratch = arena_create(arena);
    Datum *inputs = ARENA_ARRAY(scratch, Datum, space->input_count);
    const Tensor **tensors = ARENA_ARRAY(scratch, const Tensor *, space->input_count);
    Rejection first = {0};
    if (draw_inputs(scratch, space, sizes, (DrawStyle){.shapes_only = true}, inputs)) {
        for (int i = 0; i < space->input_count; i++)
            if (!inputs[i].is_sequence)
                tensors[i] =
                    tensor_is_present(&inputs[i].tensor) ? &inputs[i].tensor : space->inputs[i].value->fallback;
        AnalysisOptions options = {.strict = true, .record_requirements = true, .inputs = tensors};
        Analysis *analysis = analysis_create(scratch, space->model, options);
        analysis_run(analysis);
        for (size_t i = 0; i < analysis->rejections.count && !first.node; i++) {
            const Rejection *rejection = &analysis->rejections.items[i];
            const Clause *entry;
            if (conditions_entry(scratch, analysis->dims, rejection->node->graph, &entry) && !entry)
                first = (Rejection){rejection->node, arena_strdup(arena, rejection->reason)};
        }
    }
    arena_destroy(scratch);
    return first;
}

/* How far the graph gets. Loaders number the nodes in the order of the file. */
static int64_t measure_reach(const Repair *repair, const int64_t *sizes)
{
    *repair->budget -= repair->space->model->node_count;
    const Node *failed = repair_probe(repair->arena, repair->space, sizes).node;
    return failed ? failed->id : INT64_MAX;
}

/* Gives |size| to one unknown or to a group, and keeps the change if it helps. */
static bool try_change(Repair *repair, int target, int64_t size)
{
    const InputSpace *space = repair->space;
    bool differs = false;
    for (int i = 0; i < (int)space->unknowns.count; i++) {
        const Unknown *unknown = &space->unknowns.items[i];
        int64_t wanted = target == EVERY_HINT ? unknown->hint : size;
        bool is_inner = !unknown->is_element && unknown->index > 0;
        bool chosen = target == i || target == EVERY_HINT || (target == EVERY_INNER_DIM && is_inner);
        bool may_change = !unknown->is_given && i != repair->wish->held && wanted <= unknown->range.high;
        bool may_empty = repair->wish->held >= 0 && repair->sizes[repair->wish->held] == 0 && target >= 0;
        repair->changed[i] = chosen && may_change && (wanted > 0 || may_empty) ? wanted : repair->sizes[i];
        differs |= repair->changed[i] != repair->sizes[i];
    }
    space_bind(space, repair->changed);
    if (!differs || *repair->budget <= 0 || !clause_holds(space->analysis->dims, repair->wish->goal, space->symbols))
        return false;
    int64_t reach = measure_reach(repair, repair->changed);
    if (reach <= repair->reach)
        return false;
    repair->reach = reach;
    memcpy(repair->sizes, repair->changed, space->unknowns.count * sizeof *repair->sizes);
    return true;
}

/* The likelier changes come first. Later unknowns yield to earlier ones. */
static bool improve(Repair *repair)
{
    int count = (int)repair->space->unknowns.count;
    int related = count < MAX_RELATED ? count : MAX_RELATED;
    const int64_t *sizes = repair->sizes;
    for (int target = count - 1; target >= 0 && *repair->budget > 0; target--)
        for (int other = 0; other < related; other++)
            if (try_change(repair, target, sizes[other]))
                return true;
    if (try_change(repair, EVERY_HINT, 0))
        return true;
    for (size_t i = 0; i < COUNT_OF(common_sizes); i++)
        for (int target = count - 1; target >= EVERY_INNER_DIM && *repair->budget > 0; target--)
            if (try_change(repair, target, common_sizes[i]))
                return true;
    for (int target = count - 1; target >= 0 && *repair->budget > 0; target--) {
        for (int pair = 0; pair < related * related; pair++) {
            int a = pair / related;
            int b = pair % related;
            int64_t sum;
            if (a < b && a != target && b != target && !__builtin_add_overflow(sizes[a], sizes[b], &sum) &&
                try_change(repair, target, sum))
                return true;
        }
    }
    return false;
}

bool repair_sizes(Arena *arena, const InputSpace *space, const Wish *wish, Sizes sizes, int64_t *budget)
{
    Repair repair = {arena, space, wish, sizes, sizes_copy(arena, space, sizes), .budget = budget};
    repair.reach = measure_reach(&repair, sizes);
    while (repair.reach != INT64_MAX)
        if (!improve(&repair))
            return false;
    return true;
}
