/* Attention on stacks of matrices, in one launch that never stores the scores, or composed from products and folds. */
#ifndef REFOLD_KERNELS_OPENCL_ATTENTION_H
#define REFOLD_KERNELS_OPENCL_ATTENTION_H

#include "kernels/opencl/formula.h"
#include "op/attention.h"

enum {
    QUERY_AXIS = STACK_AXES,
    KEY_AXIS,
    SCORES_RANK
};

typedef struct Attention Attention;

/* Gives the score of a product. The formula's shape is that of the scores, but may have 1 for the keys, so it must
 * find what depends on the key from the i32 |key|. */
typedef Term Scorer(const Attention *attention, Formula *formula, Term product, Term key);

struct Attention {
    Job *job;
    AttentionGeometry geometry;
    Tensor query, key, value, output; /* the geometry's stacks lie in these */
    float query_scale;
    Scorer *score;
    int nan_rows; /* one of NAN_ROWS_ */
};

/* With the axes of the scores, and these two lengths for the last. */
View stack_view(const Attention *attention, const Tensor *tensor, const Stack *stack, int64_t rows, int64_t columns);

/* The entry of a dense mask for |key|. */
Term read_mask(const Attention *attention, Formula *formula, const Tensor *mask, const Stack *stack, Term key);

/* Writes the output, in one launch where that suits. */
void write_attention(const Attention *attention);

/* The same in the composed form. */
void compose_attention(const Attention *attention);

/* The steps of the composed form. Each gives a temporary with the shape of the scores; the weights go to |weights|. */
View multiply_queries(const Attention *attention);
View score_products(const Attention *attention, View products, Scorer *score);
void weigh_scores(const Attention *attention, View scores, View weights);
void apply_weights(const Attention *attention, View weights);

#endif
