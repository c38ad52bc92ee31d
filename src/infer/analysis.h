/* Symbolic inference over a model: fills in each value's meta from the inputs alone.
 *
 * Metas are proved for every input on which the model runs. What a node needs in order to succeed becomes a fact of
 * the dim store, within that node's graph and the bodies inside it. A size that cannot be expressed is a symbol of the
 * node's output, the same each time that value is inferred, so inferring again only ever refines. */
#ifndef REFOLD_INFER_ANALYSIS_H
#define REFOLD_INFER_ANALYSIS_H

#include "graph/graph.h"

typedef struct AnalysisOptions {
    bool strict;          /* drops the one limit: a dim fits in 31 bits */
    bool trust_dim_names; /* input dims that share a name are equal */
    /* Describes only ordinary runs: no Reshape meets an empty tensor, no arithmetic on sizes overflows, and no resized
     * dim is too large for a float. It serves to explain a model and to find inputs for it, and never as a proof. */
    bool ordinary_sizes;
    /* A guess, to find inputs with: a dim that a Squeeze may drop is not 1, and a computed target entry is not 0. */
    bool guesses_shapes;
    bool learn_facts; /* without it, requirements are recorded but never assumed */
    bool record_requirements;
    /* Sizes for the dynamic dims: per model input, NULL or a tensor whose shape, and data if it has any, the input is
     * taken to have. May be NULL. */
    const Tensor *const *inputs;
} AnalysisOptions;

typedef enum RequirementKind {
    REQUIRE_EQUAL,
    REQUIRE_LESS_EQUAL,
    REQUIRE_DIVISIBLE,     /* a by b, which is not 0 */
    REQUIRE_BROADCASTABLE, /* equal, or either is 1 */
    REQUIRE_STRETCHABLE,   /* a is 1 or equals b */
} RequirementKind;

/* A condition on sizes that |node| needs, and that was not proved when it was inferred. */
typedef struct Requirement {
    RequirementKind kind;
    Dim a, b;
    const Node *node;
} Requirement;

/* A node that fails whenever it is reached. */
typedef struct Rejection {
    const Node *node;
    const char *reason;
} Rejection;

typedef struct Analysis {
    Arena *arena;
    Model *model;
    AnalysisOptions options;
    DimStore *dims;
    int input_symbol_count; /* the first symbols of |dims| are the inputs' dynamic dims */
    Dim varying;            /* a sequence's dim where its tensors may differ. It is no one size, and in no fact */
    bool could_guess;       /* some shape is open that |guesses_shapes| would give */
    VECTOR(Requirement) requirements;
    VECTOR(Rejection) rejections; /* recorded with the requirements */
    /* When set, is called in place of inferring a body's nodes in order, once the body's inputs have their final metas
     * and its scope is open. It must infer the nodes itself, and may rewrite them. */
    void (*visit_body)(void *context, Graph *body);
    void *context;
    struct AnalysisState *state;
} Analysis;

/* Gives the model's inputs and constants their metas, and clears all others. Metas live in |arena|. */
Analysis *analysis_create(Arena *arena, Model *model, AnalysisOptions options);

/* Infers every node in order. */
void analysis_run(Analysis *analysis);

/* Sets the metas of the node's outputs, and of the values in its bodies. Constant operands that lack a meta get one.
 * Returns false, leaving the shapes unknown, when the node can never run. */
bool analysis_infer_node(Analysis *analysis, Node *node);

/* The same for a node without bodies that may yet be discarded: nothing is concluded from its success or failure. */
bool analysis_infer_draft(Analysis *analysis, Node *node);

/* Gives a new constant or literal its meta. */
void analysis_describe_constant(Analysis *analysis, Value *value);

#endif
