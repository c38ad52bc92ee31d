/* A QuantizedMatMul or a QuantizedConv in the making. */
#ifndef REFOLD_REWRITES_RUN_QUANTIZED_PRODUCT_H
#define REFOLD_REWRITES_RUN_QUANTIZED_PRODUCT_H

#include "rewrites/run/quantized/levels.h"

typedef struct ProductDraft {
    const Node *head; /* the product that it stands for */
    Op op;
    Value *operands[QUANTIZED_TABLE + 1]; /* an image has its channels first */
    Value *float_bias;                    /* is added to a float result; may be NULL */
    int64_t columns;                      /* or filters; -1 if their number is not constant */
} ProductDraft;

/* For a node whose first operand is an image or a stack of matrices. False unless the ranks are known and suit. */
bool start_product(const Node *head, const Value *weights, ProductDraft *draft);

/* Makes the nodes before |place|, and returns their result. */
Value *add_product(Specializer *s, Node *place, ProductDraft draft);

#endif
