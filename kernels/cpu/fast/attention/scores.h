/* What lies between the product of queries and keys and its Softmax: scales, the cap and the masks. */
#ifndef REFOLD_KERNELS_CPU_FAST_ATTENTION_SCORES_H
#define REFOLD_KERNELS_CPU_FAST_ATTENTION_SCORES_H

#include "kernels/cpu/fast/attention/work.h"

/* The entries of a mask for the keys from |first| on, as floats: in the mask itself, or else in |buffer|. */
const float *read_mask_row(const AttentionWork *work, int mask, const QueryRow *row, int64_t first, int64_t count,
                           float *buffer);
bool is_same_for_rows(const AttentionWork *work, int mask, const QueryRow *rows, int64_t count);

/* These two turn products into scores, in place. */
void scale_scores(const AttentionWork *work, const Tile *scores);
void apply_mask(const AttentionWork *work, int mask, Matrix entries, const Tile *scores);

/* For a row whose Softmax is NaN: whether its weights are to be 0 instead. */
bool has_zero_weights(const AttentionWork *work, const QueryRow *row);

#endif
