/* Operators that are defined by a body of simpler ones. The bodies are in expansions/, a file for each family. */
#ifndef REFOLD_OP_EXPANSION_H
#define REFOLD_OP_EXPANSION_H

#include "op/expander.h"

typedef struct Expansion {
    const char *name; /* by which a format's table refers to it; NULL for an operator with a kind of its own */
    /* Sets each output. False, for a form that it does not cover, leaves the node opaque. */
    bool (*build)(Expander *e);
    OpKind kind;     /* of an operator that has a kernel too */
    bool is_lenient; /* a runtime takes operands that the body does not, so its needs prove nothing */
} Expansion;

/* One use of an expansion. */
typedef struct Composite {
    const Expansion *expansion;
    const Op *op; /* for an expansion of a kind */
    CompositeAttributes attributes;
    bool ignores_unread; /* otherwise an attribute that the expansion does not read leaves the node opaque */
} Composite;

/* Each ends with an empty row. */
extern const Expansion elementwise_expansions[], movement_expansions[], normalization_expansions[],
    product_expansions[], signal_expansions[], image_expansions[], cache_expansions[];

/* ONNX Runtime's own operators. */
extern const Expansion fused_expansions[], fused_attention_expansions[], group_query_expansions[], rotary_expansions[],
    packed_expansions[], quantized_expansions[];

/* Paddle's own operators. */
extern const Expansion array_expansions[], box_expansions[];

/* NULL when there is none. */
const Expansion *expansion_named(const char *name);
const Expansion *expansion_of_kind(OpKind kind);

#endif
