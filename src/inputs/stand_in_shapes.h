/* The types and shapes of an unknown operator's outputs. They need not be the true ones, only ones that the nodes after
 * it accept. */
#ifndef REFOLD_INPUTS_STAND_IN_SHAPES_H
#define REFOLD_INPUTS_STAND_IN_SHAPES_H

#include "exec/exec.h"

typedef struct StandInShapes {
    const Datum *model_inputs; /* they give the names of declared dims their sizes */
    const Tensor **learned;    /* by value id, or NULL for one that needs nothing else than its first guess */
    bool has_learned;          /* some entry is not NULL */
    int64_t steps;             /* the nodes that learning looked at */
} StandInShapes;

/* As the model declares it. What that leaves open is as was learned, or else like |first_operand|. */
Tensor stand_in_guess(const StandInShapes *shapes, const Value *output, const Tensor *first_operand);

/* A bounded search for outputs with which a run on the |model_inputs| gets as far as it can. */
void stand_in_learn(Arena *arena, const Model *model, StandInShapes *shapes);

/* An output of an opaque node that the operands of |node| come from, over the fewest nodes; or NULL. */
const Value *stand_in_nearest(Arena *arena, const Node *node);

#endif
