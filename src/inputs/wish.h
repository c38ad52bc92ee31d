/* The sizes that a search starts from, and what it must keep of them. */
#ifndef REFOLD_INPUTS_WISH_H
#define REFOLD_INPUTS_WISH_H

#include "inputs/space.h"

typedef struct Wish {
    Sizes sizes;           /* no other dim becomes 0, unless the held one is */
    int held;              /* an unknown that must be as wished, or -1; those that the user gave always are */
    bool distinct;         /* an unknown that must move avoids the sizes of the others */
    const Clause *goal;    /* must hold too */
    const Node *before;    /* if set, only the constraints of the nodes before it count */
    bool ignores_reshapes; /* their constraints, which do not cover a computed 0 in the target */
    bool quick;            /* a short search will do */
} Wish;

Wish wish_near(Arena *arena, const InputSpace *space, const int64_t *sizes);
Wish wish_uniform(Arena *arena, const InputSpace *space, int64_t size);
/* Sizes that differ from each other and from 1, with every dim that follows from them above 1 too if |ample|. Dims of
 * one name start out equal. */
Wish wish_distinct(Arena *arena, const InputSpace *space, bool ample);

/* Changes |wish| to the sizes that the file suggests, where it does. */
Wish wish_hinted(const InputSpace *space, Wish wish);

#endif
