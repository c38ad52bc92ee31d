/* The rewriter's state, shared by the files of this folder and hidden from rules. */
#ifndef REFOLD_PASSES_STATE_H
#define REFOLD_PASSES_STATE_H

#include "base/map.h"
#include "infer/analysis.h"
#include "op/rounding.h"
#include "passes/rewriter.h"

/* A constant this small takes no more room in a file than the node that it saves. */
#define NEGLIGIBLE_BYTES 128

typedef struct ValueNotes {
    uint32_t stamp; /* |lost_uses| counts only while this is the rewriter's */
    int lost_uses;
    uint8_t fold_depth;      /* for a foldable value that is no constant, the nodes on the longest path to it */
    uint8_t sensitivity;     /* a Sensitivity; see rounding.c */
    bool has_extra_digits;   /* float16 that a runtime may hold more precisely */
    bool borrows_name;       /* its name is only a stem, to be made unique at the end */
    bool moved;              /* out of a body, so its name may clash */
    bool known_as_unique;    /* a large constant that has been compared with the others */
    bool measures_attention; /* see next_tool.c */
} ValueNotes;

typedef struct NodeNotes {
    bool queued, moved, gave_name;
} NodeNotes;

typedef struct Draft {
    Node *node;
    Node *ancestor;
} Draft;

/* A node, and the operand that its data comes from. */
typedef struct Link {
    Node *node;
    const Value *source;
} Link;

typedef VECTOR(Link) Links;

/* The source is the first operand that is not a constant, or else the first. */
Link link_of(Node *node);

typedef struct Journal Journal;

struct Rewriter {
    Arena *arena;   /* lasts for the run */
    Arena *sweep;   /* cleared for each sweep */
    Arena *scratch; /* cleared for each attempt of a rule */
    Model *model;
    const PassOptions *options;
    Analysis *analysis;
    Journal *journal;

    VECTOR(ValueNotes) value_notes;
    VECTOR(NodeNotes) node_notes;
    uint32_t stamp;
    Strings original_names;
    NameMap call_counts;
    int highest_rank; /* that a new tensor may have: the target's, or else the highest that the model has had */

    /* The attempt under way. */
    const Rule *rule;
    Node *root;
    VECTOR(Draft) drafts;
    Links removed; /* as they were; also the root, if it got another operand */
    Nodes dying;
    const char *reason;
    bool has_rounded; /* a constant that it computed is not the same in every runtime */

    /* The sweep under way. */
    bool late;
    Node *cursor;    /* the next node that the sweep of the current graph will reach */
    Nodes worklist;  /* nodes before a cursor that need another look */
    Table numbering; /* what the sweep has passed; see value_numbering.c */

    Values newly_sensitive; /* whose marks have yet to reach their sources */

    Nodes kept_for_next_tool; /* pinned for this round only */

    Table constants;
    int64_t growth; /* of the constants that are read, in bytes; may be negative */
    int64_t growth_budget;
    int64_t folded_bytes; /* allocated for new constants, live or not */
};

/* The pointers are valid until the next value or node is made. */
ValueNotes *value_notes(Rewriter *rw, const Value *value);
NodeNotes *node_notes(Rewriter *rw, const Node *node);

/* What |value| adds to the growth while it is read. */
int64_t budgeted_bytes(const Value *value);

/* node_set_input() that keeps account of the growth. */
void set_operand(Rewriter *rw, Node *node, int index, Value *value);

/* Removes |node| if nothing reads it, and then whatever only it read. */
void remove_if_dead(Rewriter *rw, Node *node);

/* Whether |node| goes once nothing reads it. */
bool node_is_removable(const Node *node);

/* How often |value| is an output of its graph. */
int count_output_uses(const Value *value);

/* Marks the values whose last bits matter. The marks follow the edits through the other two functions. */
void rounding_mark_model(Rewriter *rw);
void rounding_mark_node(Rewriter *rw, const Node *node);
void rounding_inherit_mark(Rewriter *rw, const Value *old, Value *value);

/* The mark of |value|, which may be NULL. */
Sensitivity sensitivity_of(Rewriter *rw, const Value *value);

/* After rounding_mark_model(). */
void pin_half_precision_before_steps(Rewriter *rw);

/* Whether the results of |node| must keep their last bits. */
bool rounding_must_stay(Rewriter *rw, const Node *node);

/* Whether inference proves the shape that the file declares for a node's result, if it declares one. */
bool declaration_is_confirmed(Rewriter *rw, const Value *value);

/* False for an output whose declared shape may be stale: a runtime would pass that shape on to its readers. */
bool may_gain_readers(Rewriter *rw, const Value *value);

/* Pins each Loop whose stacked outputs could change their shape after no trip, what gives an unknown operator in or
 * before a branch its operands, and all that those depend on. */
void pin_shapes_inferred_on_loading(Rewriter *rw);

/* Pins the nodes by which a later optimizer recognizes what it can fuse, and releases those that only this pinned. */
void pin_for_next_tool(Rewriter *rw);
void unpin_for_next_tool(Rewriter *rw);

/* Whether rules may get sizes from the shape of |value|, or from its contents, at no cost to those fusions. The second
 * must be asked of values in their order. */
bool may_lend_dims(const Rewriter *rw, const Value *value);
bool may_lend_contents(Rewriter *rw, const Value *value);

/* Queues |node|, unless the sweep will come to it anyway. */
void revisit(Rewriter *rw, Node *node);

/* Records that two values are one tensor, so that what is known of either's dims holds for both. */
void unify_dims(Rewriter *rw, const Meta *meta, const Dim *dims, int rank);

/* Discards the drafts that neither |kept| nor another kept draft reads. */
void discard_drafts(Rewriter *rw, Value *const *kept, int count);

typedef struct Saving {
    int64_t cost, bytes;
} Saving;

int node_cost(const Node *node);

/* What would go if nothing read |values| any more, while |kept| are read. */
Saving measure_saving(Rewriter *rw, Value *const *values, int count, Value *const *kept, int kept_count);

/* Offers a node that no rule changed, or a graph's input, to the nodes after it. */
void remember_node(Rewriter *rw, Node *node);
void remember_value(Rewriter *rw, Value *value);
Node *find_equal_operation(Rewriter *rw, const Op *op, Value *const *inputs, int input_count);

/* The slot of |table| for |hash|, made empty in |arena| if it is new. Whoever reads one checks what it holds. */
void **table_slot(Arena *arena, Table *table, uint64_t hash);

/* Notes the model's names before any is lost, and later gives new and moved values and nodes names of their own. */
void names_collect(Rewriter *rw);
void names_assign(Rewriter *rw);

#endif
