/* A graph as a list of steps, each knowing which values it is the last to need. */
#ifndef REFOLD_EXEC_SCHEDULE_H
#define REFOLD_EXEC_SCHEDULE_H

#include "graph/graph.h"
#include "kernels/kernel.h"

typedef struct Schedule Schedule;

/* What a plan has settled about a step. */
typedef struct Prepared {
    const Tensor *shapes; /* of the outputs */
    const Fusion *fusion; /* or NULL; its extras are the step's last inputs */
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
};

/* Schedules the main graph and every body. */
Status schedule_model(Arena *arena, Diag *diag, const Model *model, Schedule *out);

/* Sets |dying| anew after the steps of a main graph were changed. */
void schedule_update_lifetimes(Arena *arena, Schedule *schedule);

static inline bool value_is_stored(const Value *value)
{
    return value->kind == VALUE_CONSTANT || value->kind == VALUE_LITERAL ||
           (value->kind == VALUE_RESULT && value->producer->op.kind == OP_CONSTANT);
}

#endif
