#include "exec/schedule.h"

enum {
    MAX_DEPTH = 2 * MAX_NESTING
};

typedef struct Scheduler {
    Arena *arena;
    Diag *diag;
    bool *needed_later;    /* by value */
    Step *open[MAX_DEPTH]; /* the step being built in each enclosing graph, outermost first */
} Scheduler;

/* Walking backwards, the first step to mention a value is the last to need it. */
static void claim(Arena *arena, bool *needed_later, Step *step, Value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        Value *value = values[i];
        if (!value || value_is_stored(value) || value->graph != step->node->graph || needed_later[value->id])
            continue;
        needed_later[value->id] = true;
        VECTOR_PUSH(arena, &step->dying, value);
    }
}

static void find_lifetimes(Arena *arena, bool *needed_later, Schedule *schedule)
{
    const Graph *graph = schedule->graph;
    for (int i = 0; i < graph_output_count(graph); i++) {
        const Value *output = graph_output(graph, i);
        if (output && output->graph == graph)
            needed_later[output->id] = true;
    }
    for (size_t i = schedule->count; i-- > 0;) {
        Step *step = &schedule->steps[i];
        step->dying = (Values){0};
        claim(arena, needed_later, step, step->inputs, (size_t)step->input_count);
        claim(arena, needed_later, step, step->captures.items, step->captures.count);
        claim(arena, needed_later, step, step->outputs, (size_t)step->output_count);
    }
}

void schedule_update_lifetimes(Arena *arena, Schedule *schedule)
{
    size_t value_count = schedule->graph->model->value_count;
    find_lifetimes(arena, arena_copy(arena, schedule->is_kept, value_count * sizeof(bool)), schedule);
}

static void note_captures(Scheduler *scheduler, const Node *node, int depth)
{
    for (int i = 0; i < node->input_count; i++) {
        Value *value = node_input(node, i);
        if (!value || value_is_stored(value) || value->graph == node->graph)
            continue;
        for (int level = 0; level < depth; level++) {
            if (scheduler->open[level]->node->graph == value->graph)
                VECTOR_PUSH(scheduler->arena, &scheduler->open[level]->captures, value);
        }
    }
}

static Step step_for_node(Arena *arena, const Node *node)
{
    Value **inputs = ARENA_ARRAY(arena, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node_input(node, i);
    return (Step){
        .node = node,
        .op = &node->op,
        .inputs = inputs,
        .outputs = node->outputs,
        .input_count = node->input_count,
        .output_count = node->output_count,
        .bodies = node->body_count ? ARENA_ARRAY(arena, Schedule, node->body_count) : NULL,
    };
}

static Status schedule_graph(Scheduler *scheduler, const Graph *graph, int depth, Schedule *out)
{
    if (depth == MAX_DEPTH)
        return FAIL(scheduler->diag, STATUS_LIMIT, "bodies are nested more than %d deep", MAX_DEPTH);
    size_t count = 0;
    FOR_EACH_NODE (node, graph)
        count += node->op.kind != OP_CONSTANT;
    *out = (Schedule){.graph = graph, .steps = ARENA_ARRAY(scheduler->arena, Step, count)};
    FOR_EACH_NODE (node, graph) {
        if (node->op.kind == OP_CONSTANT)
            continue;
        Step *step = &out->steps[out->count++];
        *step = step_for_node(scheduler->arena, node);
        note_captures(scheduler, node, depth);
        scheduler->open[depth] = step;
        for (int i = 0; i < node->body_count; i++)
            TRY(schedule_graph(scheduler, node->bodies[i], depth + 1, &step->bodies[i]));
    }
    note_captures(scheduler, graph->result, depth);
    find_lifetimes(scheduler->arena, scheduler->needed_later, out);
    return STATUS_OK;
}

Status schedule_model(Arena *arena, Diag *diag, const Model *model, Schedule *out)
{
    Scheduler scheduler = {.arena = arena, .diag = diag, .needed_later = ARENA_ARRAY(arena, bool, model->value_count)};
    Schedule schedule;
    TRY(schedule_graph(&scheduler, model->graph, 0, &schedule));
    *out = schedule;
    return STATUS_OK;
}
