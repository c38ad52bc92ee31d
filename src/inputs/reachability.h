/* Proofs about what a model can never do, whatever its inputs. Each overwrites the metas with ones in |arena|. */
#ifndef REFOLD_INPUTS_REACHABILITY_H
#define REFOLD_INPUTS_REACHABILITY_H

#include "inputs/inputs.h"

/* The inputs that a proof is about. */
typedef struct Premises {
    const GivenInputs *given; /* may be NULL */
    bool trust_dim_names;
    bool strict;       /* a dim may pass 31 bits */
    bool run_succeeds; /* only those on which the model runs to its end */
} Premises;

/* By node id, a set of bits: bit n says that the node's body n is never entered. */
const uint8_t *prove_closed_bodies(Arena *arena, Model *model, Premises premises);

/* Whether the model fails unless some dynamic dim that was not given is 0. */
bool prove_only_empty_inputs_run(Arena *arena, Model *model, Premises premises);

#endif
