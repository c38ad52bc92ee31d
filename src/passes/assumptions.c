#include "passes/assumptions.h"

#include "base/job.h"
#include "base/map.h"
#include "graph/clone.h"
#include "passes/driver.h"

enum {
    MOST_TRIED_NAMES = 8, /* further names are reported without a trial */
    /* For a larger model the trials come first, so that the memory of two runs does not add up. */
    MOST_CONCURRENT_NODES = 50000,
    MOST_CONCURRENT_BYTES = 1 << 29,
};

struct Trials {
    const Model *original;
    PassOptions options;
    Strings names;
    uint64_t fingerprints[MOST_TRIED_NAMES]; /* of the results without each name */
    uint32_t first_new_id;
    Job *job; /* NULL when they ran in the caller's thread */
};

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

static uint64_t model_fingerprint(Arena *arena, const Trials *trials, const Model *model)
{
    Fingerprint prints = {ARENA_ARRAY(arena, uint64_t, model->value_count), trials->first_new_id};
    return graph_fingerprint(&prints, model->graph);
}

static Status run_trials(Arena *arena, Diag *diag, Progress progress, void *context)
{
    Trials *trials = context;
    PassOptions options = trials->options;
    options.progress = progress;
    for (size_t i = 0; i < trials->names.count && i < MOST_TRIED_NAMES; i++) {
        Arena *scratch = arena_create(arena);
        Model *copy = model_clone(scratch, trials->original);
        TRY(driver_run(diag, copy, (Run){.options = &options, .separate_name = trials->names.items[i]}));
        trials->fingerprints[i] = model_fingerprint(scratch, trials, copy);
        arena_destroy(scratch);
    }
    return STATUS_OK;
}

Status trials_start(Arena *arena, Diag *diag, const Model *model, const PassOptions *options, Trials **result)
{
    Trials *trials = ARENA_NEW(arena, Trials);
    *trials = (Trials){.original = model, .options = *options, .first_new_id = model->value_count};
    *result = trials;
    if (!options->strict)
        trials->names = shared_dim_names(arena, model->graph);
    bool is_small = model->node_count <= MOST_CONCURRENT_NODES && model->file_bytes <= MOST_CONCURRENT_BYTES;
    if (trials->names.count > 0 && options->may_use_thread && is_small) {
        trials->original = model_clone(arena, model);
        trials->job = job_start(arena, run_trials, trials);
    }
    return trials->job ? STATUS_OK : run_trials(arena, diag, options->progress, trials);
}

Status trials_finish(Arena *arena, Diag *diag, Trials *trials, const Model *model, Strings *names)
{
    if (trials->names.count == 0)
        return STATUS_OK;
    Arena *scratch = arena_create(arena);
    uint64_t actual = model_fingerprint(scratch, trials, model);
    arena_destroy(scratch);
    if (trials->job)
        TRY(job_finish(diag, trials->job, trials->options.progress, "folding"));
    for (size_t i = 0; i < trials->names.count; i++)
        if (i >= MOST_TRIED_NAMES || trials->fingerprints[i] != actual)
            VECTOR_PUSH(arena, names, arena_strdup(arena, trials->names.items[i]));
    return STATUS_OK;
}
