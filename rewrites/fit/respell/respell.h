/* Respellings: what to write in place of a node that the target's opset cannot hold.
 *
 * They are written like expansions (op/expander.h), but for one node whose operands have their metas, and each new
 * value gets its meta at once. The new nodes need not fit the target, since they are respelled in turn, but they must
 * be simpler. An output of another type than the node's is cast. False discards all that was added. */
#ifndef REFOLD_REWRITES_FIT_RESPELL_H
#define REFOLD_REWRITES_FIT_RESPELL_H

#include "rewrites/fit/fitting.h"
#include "rewrites/shared/match.h"

/* In the place of a kind, for a respelling that is tried on every node. */
#define ANY_KIND OP_OPAQUE

typedef struct Respelling {
    OpKind kind;
    bool (*build)(Expander *e);
} Respelling;

/* Each ends with an empty row. */
extern const Respelling loose_form_respellings[], pool_respellings[], decoding_respellings[], operand_respellings[],
    view_respellings[], movement_respellings[], arithmetic_respellings[], reduction_respellings[], layer_respellings[],
    attention_respellings[], product_respellings[], quantization_respellings[], sampling_respellings[],
    type_respellings[];

/* Puts what |build| makes in the place of |node|, if it applies. Sets |misses_empty| as respelling_misses_empty(). */
bool respell_node(Fitting *fitting, Node *node, bool (*build)(Expander *e), bool *misses_empty);

/* Makes the readers of each output of |node| read one of |values|. |is_own| tells those made to replace it. */
void hand_over_outputs(Node *node, Value **values, const bool *is_own);

/* ---- Asking ---- */

const Node *respelled_node(const Expander *e);
Fitting *respelling_fitting(const Expander *e);
DimStore *respelling_dims(const Expander *e);

/* Says that the new nodes may fail or differ where the node gives an empty tensor. */
void respelling_misses_empty(Expander *e);

/* -1 when it is not known. |axis| may be negative, here and below. */
int64_t known_size(const Expander *e, const Value *x, int64_t axis);

/* The elements of a small integer tensor, if all are known. */
bool read_known_list(const Expander *e, const Value *value, IntList *list);

/* |axis| counted from the front, or -1 when the rank is unknown or lacks it. */
int resolved_axis(const Value *x, int64_t axis);

/* ---- Building ---- */

/* Applies |op| to e->inputs, which the caller may have changed, and sets all outputs. Returns true. */
bool apply_again(Expander *e, Op op);

/* Sets the first output. Returns true. */
bool give(Expander *e, Value *value);

/* Makes room for it if need be. */
void set_operand_at(Expander *e, int index, Value *value);

#define PAIR(e, kind, a, b) APPLY(e, PLAIN(kind), a, b)
#define WHERE(e, condition, a, b) APPLY(e, PLAIN(OP_WHERE), condition, a, b)
#define JOIN(e, axis, ...) APPLY(e, op_along(OP_CONCAT, axis), __VA_ARGS__)

/* |x| itself if it has that type. */
Value *cast_to(Expander *e, Value *x, DType dtype);

/* A float that is narrower than float32 as that. */
Value *widen_half(Expander *e, Value *x);

/* A scalar of the type of |like|. */
Value *scalar_like(Expander *e, double number, Value *like);

/* |x| itself for a factor of 1. */
Value *scaled_by(Expander *e, Value *x, double factor);

/* An int64 vector of one. */
Value *size_along(Expander *e, Value *x, int64_t axis);

/* 0, 1 and so on up to |size|, which is such a vector. */
Value *count_up_to(Expander *e, Value *size);

Value *slice_from_to(Expander *e, Value *x, int64_t axis, Value *start, Value *end);
Value *slice_between(Expander *e, Value *x, int64_t axis, int64_t start, int64_t end);
Value *pick_elements(Expander *e, Value *vector, const int64_t *indices, int count);
Value *add_unit_axes(Expander *e, Value *x, int64_t first, int count);

/* |x| must be ranked, and the axes not negative. */
Value *swap_axes(Expander *e, Value *x, int a, int b);

Value *reduce_along(Expander *e, OpKind kind, Value *x, int64_t axis, bool keepdims);

#endif
