/* A graph as a list of steps, each knowing which values it is the last to need. */
#ifndef REFOLD_EXEC_SCHEDULE_H
#define REFOLD_EXEC_SCHEDULE_H

#include "graph/graph.h"
#include "kernels/kernel.h"

typedef struct Schedule Schedule;

/* What a plan has settled about a step. */
typedef struct Prepared {
    Tensor *shapes;       /* of the outputs, at the current sizes */
    const Fusion *fusion; /* or NULL; its extras are the step's last inputs */
    bool is_view;         /* at the current sizes, it would only copy its first operand */
} Prepared;

typedef struct Step {
    const Node *node;
    const Op *op;
    Value *const *inputs, *const *outputs; /* NULL where absent */
    int input_count, output_count;
    Schedule *bodies;
    Values captures; /* values of the step's own graph that its bodies read */
    Values dying;
    const Prepared *prepared; /* NULL where shapes are inferred at each run */
    WeightCache *weights;     /* or NULL */
} Step;

/* Constants get no step: their readers fetch them. */
struct Schedule {
    const Graph *graph;
    Step *steps;
    size_t count;
    const bool *is_kept; /* by value, those that outlast a run; may be NULL */
};

/* Schedules the main graph and every body. */
Status schedule_model(Arena *arena, Diag *diag, const Model *model, Schedule *out);

/* Sets |dying| anew for a main graph whose steps were changed, and which has |is_kept|. */
void schedule_update_lifetimes(Arena *arena, Schedule *schedule);

static inline bool schedule_keeps(const Schedule *schedule, const Value *value)
{
    return schedule->is_kept && schedule->is_kept[value->id];
}

static inline bool value_is_stored(const Value *value)
{
    return value->kind == VALUE_CONSTANT || value->kind == VALUE_LITERAL ||
           (value->kind == VALUE_RESULT && value->producer->op.kind == OP_CONSTANT);
}

#endif
