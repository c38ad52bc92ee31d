/* What the body of a composite operator is written with.
 *
 * A body is built before anything is inferred. So it may depend on the node's attributes and on which operands and
 * outputs it has, but must get types from CastLike and sizes from Shape. Inference takes what the body needs in order
 * to run as facts, so the body must run wherever the operator does. */
#ifndef REFOLD_OP_EXPANDER_H
#define REFOLD_OP_EXPANDER_H

#include "base/vector.h"
#include "op/op.h"
#include "tensor/tensor.h"

typedef struct Value Value; /* only a handle here */
typedef struct Expander Expander;

/* Numbers of any type are in both arrays, and a single one is a list of one. */
typedef struct CompositeAttribute {
    const char *name;
    bool is_list, is_float;
    int count;
    const int64_t *ints;
    const double *floats;
    const char *text; /* in place of numbers */
} CompositeAttribute;

typedef VECTOR(CompositeAttribute) CompositeAttributes;

/* Builds one side of a choice from |values|. */
typedef Value *Branch(Expander *e, Value *const *values);

/* Where the nodes go; see graph/expand.h. */
typedef struct ExpanderSink {
    Value **(*add_node)(Expander *e, const Op *op, Value *const *inputs, int input_count, int output_count);
    Value *(*add_literal)(Expander *e, const Tensor *tensor);
    Value *(*add_choice)(Expander *e, Value *condition, Branch *const branches[2], Value *const *values);
} ExpanderSink;

/* What inference knew of an operand. That is nothing while a model is read, so it serves only the expansion of a kind.
 */
typedef struct KnownOperand {
    DType dtype;
    int rank; /* -1 when unknown */
} KnownOperand;

struct Expander {
    Arena *arena; /* lasts as long as the nodes, so it is the place for the lists in an Op */
    const ExpanderSink *sink;
    const Op *op;              /* the parameters of an operator that has a kind of its own */
    Value **inputs, **outputs; /* an input is NULL where absent */
    int input_count, output_count;
    KnownOperand *known; /* by input */
    CompositeAttributes attributes;
    bool *is_read; /* by attribute, and in the type that it has */
};

/* NULL when absent or past the end. */
Value *input_at(const Expander *e, int index);
/* Does nothing past the end. Nodes that only an absent output needs are dropped. */
void set_output(Expander *e, int index, Value *value);

/* These give |fallback| for an attribute that is absent. */
int64_t int_attribute(Expander *e, const char *name, int64_t fallback);
double float_attribute(Expander *e, const char *name, double fallback);
const char *text_attribute(Expander *e, const char *name, const char *fallback);
IntList ints_attribute(Expander *e, const char *name, IntList fallback);
/* Returns the length of the list, which is 0 when absent. */
int floats_attribute(Expander *e, const char *name, const double **items);

/* Adds a node, and returns its outputs. */
Value **apply_op(Expander *e, Op op, Value *const *inputs, int input_count, int output_count);
#define APPLY(e, op, ...) (apply_op(e, op, (Value *[]){__VA_ARGS__}, COUNT_OF(((Value *[]){__VA_ARGS__})), 1)[0])

/* Runs only the branch that |condition| picks, so the other may be one that these operands do not suit. */
Value *apply_choice(Expander *e, Value *condition, Branch *if_true, Branch *if_false, Value *const *values);

/* |tensor| is borrowed. */
Value *literal_tensor(Expander *e, const Tensor *tensor);
Value *literal_ints(Expander *e, const int64_t *items, int count);
#define INT_VECTOR(e, ...) literal_ints(e, (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__})))
/* Scalars: of that type, and of the type of |like|. */
Value *literal_number(Expander *e, DType dtype, double number);
Value *number_like(Expander *e, double number, Value *like);

Value *apply_shape(Expander *e, Value *x);

#define PLAIN(kind) ((Op){kind})
Op op_along(OpKind kind, int64_t axis);
Op op_reshape(void); /* a 0 in the target is a size */
Op op_shape(int64_t start, int64_t end);
Op op_cast(DType dtype);
Op op_scale(double factor, double bias);
/* |perm| is copied. */
Op op_transpose(Expander *e, const int64_t *perm, int rank);
#define TRANSPOSE(e, ...) op_transpose(e, (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__})))

#endif
