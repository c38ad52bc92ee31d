/* File formats, and what a model is to be written as. */
#ifndef REFOLD_GRAPH_TARGET_H
#define REFOLD_GRAPH_TARGET_H

#include "base/progress.h"
#include "graph/meta.h"
#include "op/op.h"

typedef struct Model Model;
typedef struct Node Node;
typedef struct Value Value;
struct LoadOptions; /* these two are in formats/format.h */
struct StagedModel;

/* A node that may not exist yet. Its operands have their metas, and are NULL where absent. */
typedef struct Proposal {
    const Op *op;
    Value *const *inputs; /* for OP_CONSTANT, the value to hold */
    int input_count, output_count;
    const struct Composite *composite; /* for such a call */
} Proposal;

/* A row of the table in formats/format.c. Its functions on files are described in formats/format.h. */
typedef struct Format {
    const char *name;                                   /* "onnx", "paddle-program", "paddle-pir" */
    bool (*recognizes)(Arena *arena, const char *path); /* NULL for any */
    Status (*load)(Arena *arena, Diag *diag, const char *path, struct LoadOptions options, Model **model);
    Status (*stage)(Arena *arena, Diag *diag, const Model *model, const char *path, Progress progress,
                    struct StagedModel *staged);
    void (*drop_records)(Model *model);                                 /* may be NULL */
    const char *(*spell)(const Model *model, const Proposal *proposal); /* as target_spell() */
    /* For a format that cannot save just any name: an unused one for a node's result. May be NULL. */
    const char *(*fresh_name)(Model *model);
    /* After inputs or outputs were added, dropped or renamed, makes the records agree, or refuses. May be NULL. */
    Status (*adopt_interface)(Diag *diag, Model *model);
    /* The rest is for a format with versions, and zero in another. */
    int oldest_opset, newest_opset; /* that a model can be converted to */
    Status (*prepare_opset)(Diag *diag, Model *model, int opset);
    const char *(*spell_node)(Arena *scratch, const Node *node); /* when the target does not keep the records */
} Format;

/* The sets of operators that have versions of their own. */
typedef enum Domain {
    DOMAIN_STANDARD,
    DOMAIN_MICROSOFT,
    DOMAIN_COUNT
} Domain;

typedef struct Opsets {
    int64_t of[DOMAIN_COUNT]; /* 0 where no operator of the domain may be used, and in formats without versions */
} Opsets;

typedef struct Target {
    const Format *format;
    Opsets opsets;
    bool is_standard; /* only the operators of those opsets will do, though the model was read with others */
    int max_rank;     /* 0 for any */
} Target;

/* The type name under which the model's target can hold a new node, with the same results wherever its operator runs,
 * or NULL when it cannot. Constant operands may be saved as attributes. */
const char *target_spell(const Model *model, const Proposal *proposal);

/* Whether the node's operands and outputs, as last inferred, keep to the target's rank. */
bool target_allows_tensors(const Node *node);

/* The type name under which the target's format and opsets can hold a node of the graph, or NULL. */
const char *target_spell_node(Arena *scratch, const Node *node);

/* Whether |node| may be written. The nodes in its bodies are asked one by one. */
bool target_allows(Arena *scratch, const Node *node);

/* Makes |opset| that of the standard operators, and allows no other domain's that could be expanded instead. */
Status target_set_opset(Diag *diag, Model *model, int opset);

/* Whether the records that the model was read from mean the same in its target. */
bool target_keeps_records(const Model *model);

/* |arena| gets the list of operands. */
Proposal node_as_proposal(Arena *arena, const Node *node);

#endif
