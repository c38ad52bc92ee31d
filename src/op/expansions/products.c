/* Matrix products with a bias, a factor or a view around them. */
#include <string.h>

#include "op/expansion.h"
#include "op/expansions/steps.h"

/* Flattens both operands to matrices, and gives the outer dims back afterwards. */
static bool flat_product(Expander *e)
{
    enum {
        X,
        Y,
        BIAS
    };
    int64_t x_axis = int_attribute(e, "x_num_col_dims", int_attribute(e, "in_num_col_dims", 1));
    int64_t y_axis = int_attribute(e, "y_num_col_dims", 1);
    const char *activation = text_attribute(e, "activation_type", "");
    Value *left = APPLY(e, op_along(OP_FLATTEN, x_axis), e->inputs[X]);
    Value *right = APPLY(e, op_along(OP_FLATTEN, y_axis), e->inputs[Y]);
    Value *product = APPLY(e, PLAIN(OP_MATMUL), left, right);
    product = plus_optional(e, product, input_at(e, BIAS));
    if (activation[0])
        product = APPLY(e, PLAIN(OP_RELU), product);
    Value *rows = APPLY(e, op_shape(0, x_axis), e->inputs[X]);
    Value *columns = APPLY(e, op_shape(y_axis, INT64_MAX), e->inputs[Y]);
    set_output(e, 0, RESHAPE(e, product, rows, columns));
    return !activation[0] || strcmp(activation, "relu") == 0;
}

/* Gemm whose first operand has any rank. */
static bool batched_gemm(Expander *e)
{
    Op product = {OP_MATMUL, .matmul = {int_attribute(e, "transA", 0) != 0, int_attribute(e, "transB", 0) != 0}};
    Value *y =
        times_number(e, APPLY(e, product, e->inputs[MATMUL_A], e->inputs[MATMUL_B]), float_attribute(e, "alpha", 1));
    double beta = float_attribute(e, "beta", 1);
    if (input_at(e, GEMM_C) && beta != 0)
        y = ADD(e, y, times_number(e, e->inputs[GEMM_C], beta));
    return give_result(e, y);
}

const Expansion product_expansions[] = {
    {"Gemm", batched_gemm},
    {"FlatProduct", flat_product},
    {0},
};
