/* Attention from products, folds and formulas, with the scores stored between them. */
#include "kernels/opencl/attention.h"
#include "kernels/opencl/product.h"
#include "kernels/opencl/rows.h"

static Tensor scores_shape(const Attention *attention)
{
    const AttentionGeometry *geometry = &attention->geometry;
    return stack_view(attention, &attention->query, &geometry->query, geometry->queries, geometry->keys).tensor;
}

View multiply_queries(const Attention *attention)
{
    const AttentionGeometry *geometry = &attention->geometry;
    Tensor shape = scores_shape(attention);
    View products = job_temporary(attention->job, working_type(shape.dtype), &shape);
    View query = stack_view(attention, &attention->query, &geometry->query, geometry->queries, geometry->width);
    View key = stack_view(attention, &attention->key, &geometry->key, geometry->keys, geometry->width);
    Formula *epilogue = formula_begin(attention->job, &shape);
    Term sum = product_sum(epilogue, shape.dtype);
    sum = COMPUTE(epilogue, sum.dtype, "$0 * $1", sum, formula_float(epilogue, sum.dtype, attention->query_scale));
    if (geometry->keys > 0)
        product_of_matrices(query, view_swap_axes(key, QUERY_AXIS, KEY_AXIS), epilogue, sum, products);
    return products;
}

View score_products(const Attention *attention, View products, Scorer *score)
{
    Formula *formula = formula_begin(attention->job, &products.tensor);
    Term product = formula_read(formula, products);
    return formula_evaluate(formula, score(attention, formula, product, formula_position(formula, KEY_AXIS)));
}

/* For each row, the largest of what the masks add. */
static View largest_bias(const Attention *attention, const Tensor *shape)
{
    Formula *formula = formula_begin(attention->job, shape);
    Term zero = formula_float(formula, shape->dtype, 0);
    Term bias = attention->score(attention, formula, zero, formula_position(formula, KEY_AXIS));
    return fold_evaluate(formula, bias, (Fold){COMBINE_MAX, 1U << KEY_AXIS});
}

void weigh_scores(const Attention *attention, View scores, View weights)
{
    RowMeasure softmax = {KEY_AXIS, SCORES_RANK, CENTRE_MAX, SUMMAND_EXPONENTIAL, "1 / total"};
    Rows rows = measure_rows(attention->job, scores, softmax);
    Formula *formula = rows.formula;
    Term weight = COMPUTE(formula, rows.factor.dtype, "exp($0) * $1", rows.deviation, rows.factor);
    if (attention->nan_rows == NAN_ROWS_ZERO)
        weight = COMPUTE(formula, weight.dtype, "$0 != $0 ? 0 : $0", weight);
    if (attention->nan_rows == NAN_ROWS_ZERO_IF_HIDDEN)
        weight = COMPUTE(formula, weight.dtype, "$1 == -INFINITY ? 0 : $0", weight,
                         formula_read(formula, largest_bias(attention, &scores.tensor)));
    write_rows(&rows, weight, weights);
}

void apply_weights(const Attention *attention, View weights)
{
    const AttentionGeometry *geometry = &attention->geometry;
    View value = stack_view(attention, &attention->value, &geometry->value, geometry->keys, geometry->value_width);
    View output =
        stack_view(attention, &attention->output, &geometry->output, geometry->queries, geometry->value_width);
    Formula *epilogue = formula_begin(attention->job, &output.tensor);
    product_of_matrices(weights, value, epilogue, product_sum(epilogue, value.tensor.dtype), output);
}

void compose_attention(const Attention *attention)
{
    View scores = score_products(attention, multiply_queries(attention), attention->score);
    View weights = job_temporary(attention->job, attention->value.dtype, &scores.tensor);
    weigh_scores(attention, scores, weights);
    apply_weights(attention, weights);
}
