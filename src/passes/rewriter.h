/* What a rule may ask and do.
 *
 * A rule is given a root node whose metas are current. It proves what it needs, drafts the new nodes, and ends with one
 * of the replace functions. Drafts stand just before the root and are inferred as they are made; those that no
 * replacement uses are discarded, so drafting changes nothing. Every drafted node must run wherever the root does. */
#ifndef REFOLD_PASSES_REWRITER_H
#define REFOLD_PASSES_REWRITER_H

#include "passes/passes.h"

DimStore *rewriter_dims(const Rewriter *rw);
const Node *rewriter_root(const Rewriter *rw);

/* Cleared when the rule returns. */
Arena *rewriter_scratch(const Rewriter *rw);

/* For when the pattern is there and a condition fails; a rule whose pattern is absent just returns OUTCOME_DECLINED. */
Outcome decline(Rewriter *rw, const char *reason);

/* Looking around */

/* Whether rules may replace |node| or look through it. */
bool node_is_open(const Node *node);

/* Likewise, pins aside: it is known, has no effect of its own, and touches no storage that is written in place. */
bool node_is_replaceable(const Node *node);

/* The open node whose first output |value| is, or NULL. */
Node *producer_of(const Value *value);

/* Likewise, if it is in the graph of |value|'s only reader and none of its other outputs is read. */
Node *sole_producer(const Value *value);

/* The node that |value|, which may be NULL, comes from: its producer, or for the input of a body, the body's owner. */
Node *source_node_of(const Value *value);

bool node_is_read(const Node *node);
bool only_first_output_is_read(const Node *node);

/* Whether |node| compares that operand with a constant infinity, which no rounding error can change the answer to. */
bool compares_with_infinity(const Node *node, int operand);

/* An earlier node that computes what |node| does, or NULL. */
Node *find_equal_node(Rewriter *rw, const Node *node);

/* The result of an earlier view that gives the operand of |view| the same shape, however it is spelled, or NULL. */
Value *find_equal_view(Rewriter *rw, const Node *view);

/* An earlier value whose type, shape and contents are those of |meta|, or NULL. */
Value *find_equal_contents(Rewriter *rw, const Meta *meta);

/* The constant that stands for all that are identical to |constant|; it may be |constant| itself. */
Value *find_first_constant(Rewriter *rw, Value *constant);

enum {
    MAX_HOLDERS = 6
};

typedef struct Holders {
    Value *items[MAX_HOLDERS];
    int count;
} Holders;

/* For late rules: some of the earliest values before the root that have |dim| among their dims, or their contents. */
Holders find_tensors_with_dim(Rewriter *rw, Dim dim);
Holders find_vectors_with_element(Rewriter *rw, Dim dim);

/* How often the model calls the function that |call| calls. */
int count_calls(const Rewriter *rw, const Node *call);

/* Whether the tools that fuse attention look for the scale of this MatMul after it, and not on its first operand. */
bool scale_belongs_on_result(const Node *product, double scale);

/* Drafting. Each function returns NULL when the model's format cannot express the node. */

bool can_spell(const Rewriter *rw, const Op *op, Value *const *inputs, int input_count);

/* Operands may be absent. |ancestor| is the node that the new one succeeds, or NULL; it passes on its name. */
Node *draft_node(Rewriter *rw, const Op *op, Value *const *inputs, int input_count, int output_count, Node *ancestor);

/* The output of a node that has one, or of an equal earlier node. NULL also when any operand is, so drafts nest. */
Value *draft(Rewriter *rw, const Op *op, Value *const *inputs, int input_count);

#define OPERANDS(...) (Value *[]){__VA_ARGS__}, (int)COUNT_OF(((Value *[]){__VA_ARGS__}))

/* Tells inference what a rule has proved: |value| has that shape. Returns |value|, which may be NULL. */
Value *draft_has_shape(Rewriter *rw, Value *value, const Shape *shape);

/* A list for the parameters of a drafted node. */
IntList draft_list(Rewriter *rw, const int64_t *items, int count);

Value *draft_integers(Rewriter *rw, DType dtype, int rank, const int64_t *items, int count);

/* An int64 vector. */
Value *draft_vector(Rewriter *rw, const int64_t *items, int count);

/* Whether a changed copy of |value| for one of its readers fits the growth budget. Ask before making a large one. */
bool can_afford_copy(const Rewriter *rw, const Value *value);

/* Space for the elements of a new constant. False when folding has used all the memory that it may. */
bool draft_allocate(Rewriter *rw, Tensor *tensor);

/* The data of |tensor| must be from draft_allocate() or another constant's. */
Value *draft_constant(Rewriter *rw, const Tensor *tensor);

/* For small tensors, whose data may be anywhere. */
Value *draft_copied_constant(Rewriter *rw, const Tensor *tensor);

/* Runs |op| now; NULL when an operand is no constant, it cannot run, or runtimes disagree about its result. */
Value *draft_evaluated(Rewriter *rw, const Op *op, Value *const *inputs, int input_count);

/* Whether |value| is a constant, or is computed from constants by nodes that were too large to fold. */
bool value_is_foldable(const Rewriter *rw, const Value *value);

/* Computes the root, whose operands must be foldable, into a constant for each output that is read. Returns NULL, or
 * why it did not. When the reason is the growth budget, the outputs become foldable: a later node may shrink them
 * again. */
const char *draft_folded(Rewriter *rw, Value **outputs);

/* Editing. Each function declines when a replacement is NULL, changes nothing, or passes the growth budget. Nodes that
 * are no longer read go. A graph's output keeps its name, through an Identity or a Constant if it must. */

typedef enum Demand {
    DEMAND_NOTHING,
    DEMAND_CHEAPER, /* the drafts must cost less than the nodes that go: first by their number, then by their kind */
} Demand;

/* Makes the readers of each old value read the new one, which must be the same tensor. NULL old values are skipped. */
Outcome replace_values(Rewriter *rw, Value *const *old_values, Value *const *new_values, int count, Demand demand);

/* These replace the root's first output. After a decline all drafts are gone, and the rule may try others. */
Outcome replace(Rewriter *rw, Value *value);
Outcome replace_if_cheaper(Rewriter *rw, Value *value);

/* Gives the root an operand with which it computes the same. */
Outcome replace_operand(Rewriter *rw, int index, Value *value);

/* Puts the nodes of one of the root's bodies in its place. The body's inputs, if any, are the root's operands. */
Outcome replace_with_body(Rewriter *rw, Graph *body);

/* Likewise for one trip of a Loop, whose body gets |arguments| as its inputs. */
Outcome replace_with_trip(Rewriter *rw, Value *const *arguments);

/* Removes the root if nothing reads it. For a graph's result node, drops the constants that nothing reads. */
Outcome remove_if_unread(Rewriter *rw);

#endif
