#include "passes/passes.h"

#include <string.h>

#include "base/map.h"
#include "passes/driver/driver.h"

typedef struct Keeping {
    const char *label;
    bool found;
} Keeping;

static void keep_if_labelled(void *context, Node *node)
{
    Keeping *keeping = context;
    if (strcmp(node_label(node), keeping->label) == 0)
        node->pinned = node->has_effect = keeping->found = true;
}

static Status keep_nodes(Diag *diag, Model *model, const Strings *labels)
{
    for (size_t i = 0; i < labels->count; i++) {
        Keeping keeping = {labels->items[i], false};
        graph_walk(model->graph, keep_if_labelled, &keeping);
        if (!keeping.found)
            return FAIL(diag, STATUS_BAD_USAGE, "%s: there is no node named '%s' to keep", model->path, keeping.label);
    }
    return STATUS_OK;
}

static Strings shared_dim_names(Arena *arena, const Graph *graph)
{
    NameMap counts = {0};
    Strings shared = {0};
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const Declared *declared = graph->inputs.items[i]->declared;
        for (int axis = 0; declared && declared->ranked && axis < declared->rank; axis++) {
            const char *name = declared->dims[axis].name;
            if (!name)
                continue;
            int *count = name_map_get(&counts, name);
            if (!count) {
                count = ARENA_NEW(arena, int);
                name_map_set(arena, &counts, name, count);
            }
            if (++*count == 2)
                VECTOR_PUSH(arena, &shared, arena_strdup(arena, name));
        }
    }
    return shared;
}

Status passes_run(Arena *arena, Diag *diag, Model *model, const PassOptions *options, PassResult *result)
{
    *result = (PassResult){0};
    TRY(keep_nodes(diag, model, &options->keep_nodes));
    if (options->rules.count == 0 && !model->rewritten)
        return STATUS_OK;
    if (options->trust_dim_names)
        result->assumed_names = shared_dim_names(arena, model->graph);
    return driver_run(arena, diag, model, options, result);
}

static int64_t times_fired(const PassResult *result, const char *rule)
{
    for (size_t i = 0; i < result->fired.count; i++)
        if (strcmp(result->fired.items[i].rule, rule) == 0)
            return result->fired.items[i].count;
    return 0;
}

void pass_result_append(Arena *arena, PassResult *result, const PassResult *later, RuleList rules)
{
    PassResult earlier = *result;
    memset(&result->fired, 0, sizeof result->fired);
    for (int i = 0; i < rules.count; i++) {
        const char *rule = rules.items[i]->name;
        RuleCount sum = {rule, times_fired(&earlier, rule) + times_fired(later, rule)};
        if (sum.count)
            VECTOR_PUSH(arena, &result->fired, sum);
    }
    result->changed_rounding |= later->changed_rounding;
    result->rounded_constants |= later->rounded_constants;
    for (size_t i = 0; i < later->rounded_bodies.count; i++)
        VECTOR_PUSH(arena, &result->rounded_bodies, later->rounded_bodies.items[i]);
    /* The later run does not know which rule made a constant of the earlier one. */
    for (size_t i = 0; i < later->changes.count; i++)
        if (later->changes.items[i].rule)
            VECTOR_PUSH(arena, &result->changes, later->changes.items[i]);
    for (size_t i = 0; i < later->folds.count; i++)
        VECTOR_PUSH(arena, &result->folds, later->folds.items[i]);
    result->remainders = later->remainders;
}
