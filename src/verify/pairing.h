/* Which values of two models go by the same name, and which nodes the two have in common.
 *
 * A node of the second model is shared when the first has the same operator on paired operands. While every paired
 * value so far has been identical, its outputs must be too, so it need not run again. Every other paired value is a
 * checkpoint, where the two models are compared. Names only suggest the pairs: nothing is assumed of them. */
#ifndef REFOLD_VERIFY_PAIRING_H
#define REFOLD_VERIFY_PAIRING_H

#include "graph/graph.h"

typedef enum Kinship {
    KIN_CHANGED,   /* the first model has no such node */
    KIN_UNCHANGED, /* it has, but the node must run: it is impure, control flow, or in a loop */
    KIN_SHARED,
} Kinship;

typedef struct Pairing {
    const Model *first, *second;
    int64_t changed_count;
    /* By id in the second model. */
    const Value **partners; /* or NULL */
    uint8_t *kinships;
    /* By value id in the first model. */
    const Value **counterparts; /* the reverse of |partners| */
    bool *needed;               /* a checkpoint, or read by a node of the second model that may have to run */
} Pairing;

Pairing *pairing_create(Arena *arena, const Model *first, const Model *second);

/* Whether the outputs of this node of the second model are compared even when little is recorded. */
bool pairing_checks(const Pairing *pairing, const Node *node);

#endif
