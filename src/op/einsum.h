/* Einsum equations. */
#ifndef REFOLD_OP_EINSUM_H
#define REFOLD_OP_EINSUM_H

#include "base/limits.h"
#include "base/status.h"

/* Labels below EINSUM_LETTERS are the letters, in ASCII order. The rest are the axes that "..." stands for, aligned to
 * the right across operands. */
enum {
    EINSUM_LETTERS = 52,
    EINSUM_LABELS = EINSUM_LETTERS + MAX_RANK,
};

typedef struct EinsumTerm {
    int rank;
    uint8_t labels[MAX_RANK];
} EinsumTerm;

/* Labels each axis of |count| operands, whose |rank| the caller has set, and of the output, implicit or not. Dims are
 * not looked at. STATUS_REJECTED when the equation is malformed or does not fit the ranks. */
Status einsum_parse(Diag *diag, const char *equation, EinsumTerm *operands, int count, EinsumTerm *output);

/* The first axis that has |label|, or -1. */
int einsum_find_label(const EinsumTerm *term, int label);

#endif
