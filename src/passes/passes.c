/* Prepares a run, and finds out what its result owes to input dims that share a name. */
#include "passes/passes.h"

#include <string.h>

#include "base/map.h"
#include "graph/clone.h"
#include "passes/driver.h"

/* Each costs a trial run. Further names are reported without one. */
enum {
    MOST_TRIED_NAMES = 8
};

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
                VECTOR_PUSH(arena, &shared, name);
        }
    }
    return shared;
}

typedef struct Fingerprint {
    uint64_t *of_value; /* by id, for results of nodes */
    uint32_t first_new_id;
} Fingerprint;

static uint64_t operand_fingerprint(const Fingerprint *prints, const Value *value)
{
    if (!value)
        return 0;
    const Tensor *constant = value->constant;
    if (constant && tensor_count(constant) <= MAX_CONTENTS)
        return hash_bytes(constant->dtype, constant->data, tensor_bytes(constant));
    if (value->producer)
        return prints->of_value[value->id];
    return value->id < prints->first_new_id ? value->id + 1 : 0;
}

/* A hash of what the graph computes and how, whatever the order in which rules got there. */
static uint64_t graph_fingerprint(const Fingerprint *prints, const Graph *graph)
{
    uint64_t total = 0;
    for (const Node *node = graph->first; node; node = node->next) {
        uint64_t hash = op_hash(&node->op);
        for (int i = 0; i < node->input_count; i++)
            hash = hash_mix(hash, operand_fingerprint(prints, node_input(node, i)));
        for (int i = 0; i < node->body_count; i++)
            hash = hash_mix(hash, graph_fingerprint(prints, node->bodies[i]));
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                prints->of_value[node->outputs[i]->id] = hash_mix(hash, (uint64_t)i);
        total += node->op.kind == OP_CONSTANT ? 0 : hash;
    }
    return total;
}

static Status run_and_fingerprint(Diag *diag, Model *model, Run run, uint64_t *fingerprint)
{
    Fingerprint prints = {.first_new_id = model->value_count};
    TRY(driver_run(diag, model, run));
    prints.of_value = ARENA_ARRAY(model->arena, uint64_t, model->value_count);
    *fingerprint = graph_fingerprint(&prints, model->graph);
    return STATUS_OK;
}

Status passes_run(Arena *arena, Diag *diag, Model *model, const PassOptions *options, PassResult *result)
{
    *result = (PassResult){0};
    TRY(keep_nodes(diag, model, &options->keep_nodes));
    if (options->rules.count == 0 && !model->rewritten)
        return STATUS_OK;

    /* A name was relied on exactly when the rules end elsewhere without it. */
    Strings names = options->strict ? (Strings){0} : shared_dim_names(model->arena, model->graph);
    uint64_t without_name[MOST_TRIED_NAMES] = {0};
    for (size_t i = 0; i < names.count && i < MOST_TRIED_NAMES; i++) {
        Arena *trial = arena_create(model->arena);
        Run run = {.options = options, .separate_name = names.items[i]};
        Status status = run_and_fingerprint(diag, model_clone(trial, model), run, &without_name[i]);
        arena_destroy(trial);
        TRY(status);
    }
    uint64_t actual = 0;
    TRY(run_and_fingerprint(diag, model, (Run){.options = options, .result_arena = arena, .result = result}, &actual));
    for (size_t i = 0; i < names.count && result->fired.count > 0; i++)
        if (i >= MOST_TRIED_NAMES || without_name[i] != actual)
            VECTOR_PUSH(arena, &result->assumed_names, arena_strdup(arena, names.items[i]));
    return STATUS_OK;
}
