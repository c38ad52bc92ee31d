/* Follows a run by its shapes, and computes only the small tensors that shapes are made from. It does not enter loops,
 * and passes over whatever depends on other data. */
#ifndef REFOLD_INPUTS_DRY_RUN_H
#define REFOLD_INPUTS_DRY_RUN_H

#include "exec/exec.h"

typedef struct DryRun {
    Arena *arena, *scratch;
    /* Gives the type and shape of an output of an opaque node. */
    Tensor (*guess)(void *context, const Value *output, const Tensor *first_operand);
    void *context;
    Tensor *values;        /* by id; absent where unknown */
    void **elements;       /* by value id, room for a small tensor */
    int64_t *reach_before; /* by node id */
    int64_t reach;         /* how many nodes passed, from the model's first on */
    int64_t steps;         /* nodes looked at, over all calls */
} DryRun;

/* The caller sets |guess|. */
DryRun dry_run_create(Arena *arena, const Model *model, const Datum *inputs);

/* Goes on from |start|, a node of the main graph that is the first or has been reached. Returns the innermost node that
 * rejects its operands, or NULL. */
const Node *dry_run_from(DryRun *run, const Node *start);

/* Absent when |value| is NULL or unknown. It has data only if it is small or a constant. */
Tensor dry_run_value(const DryRun *run, const Value *value);

#endif
