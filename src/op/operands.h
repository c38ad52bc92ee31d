/* What op/defs/ declares about each operator's operands and outputs. */
#ifndef REFOLD_OP_OPERANDS_H
#define REFOLD_OP_OPERANDS_H

#include <limits.h>

#include "op/op.h"

typedef enum OperandTypes {
    TYPES_ANY,
    TYPES_COMPUTABLE,
    TYPES_FLOAT,
    TYPES_INTEGER,
    TYPES_BOOL
} OperandTypes;

/* What an operand's elements are used as, and so which values someone who invents them may choose. A later role is the
 * more demanding. */
typedef enum OperandRole {
    ROLE_DATA,
    ROLE_MASK,
    ROLE_COUNT,     /* a small positive number: a trip count, a size, a divisor */
    ROLE_INDEX,     /* below each limit */
    ROLE_POSITIONS, /* indices that should not repeat */
    ROLE_LENGTH,    /* from 1 to each limit */
    ROLE_PARTS,     /* add up to the limit */
    ROLE_AXES,      /* distinct axes of operand 0 */
    ROLE_UNIT_AXES, /* distinct axes along which operand 0 is 1 */
    ROLE_NEW_AXES,  /* distinct axes of operand 0 once they are added to it */
    ROLE_EXPANSION, /* a shape that operand 0 broadcasts to */
    ROLE_TARGET,    /* a shape with as many elements as operand 0 */
} OperandRole;

/* Which dims of operand 0 are a role's limits. */
typedef enum OperandLimit {
    LIMIT_NONE,
    LIMIT_AXIS,    /* the one at op_limiting_axis() */
    LIMIT_LEADING, /* from that axis on, one for each coordinate along the operand's last axis */
} OperandLimit;

typedef struct OpOperand {
    OperandTypes types;
    bool same_type; /* as every other operand that says so */
    bool optional;
    bool repeats;  /* stands for all from here on, of which none is absent; if optional, there may be none */
    bool sequence; /* of tensors with those types */
    bool sizing;   /* its elements decide the output's shape */
    bool cuts; /* says where operand 0 is cut: along the axes whose dims change if it is sizing, else at a diagonal */
    bool unaligned;   /* CPU kernels read it straight from a mapped file; those that compute, only as float32 */
    OperandRole role; /* a sizing operand without one is a count */
    OperandLimit limit;
} OpOperand;

/* NULL past the last one. */
const OpOperand *op_operand(OpKind kind, int index);

/* 0 unless the operator declares another. It may be negative, or out of range. */
int64_t op_limiting_axis(const Op *op);

enum {
    VARIADIC = INT_MAX
};

typedef struct Arity {
    int required, most; /* |most| may be VARIADIC */
} Arity;

/* An optional operand counts as required when a required one follows it. */
Arity op_operand_arity(OpKind kind);
Arity op_output_arity(OpKind kind);

#endif
