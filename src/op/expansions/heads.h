/* What ONNX Runtime's attention operators share. Tokens are [batch, length, heads * size], heads are
 * [batch, heads, length, size], and scores are float32 [batch, heads, queries, keys]. */
#ifndef REFOLD_OP_EXPANSIONS_HEADS_H
#define REFOLD_OP_EXPANSIONS_HEADS_H

#include "op/expander.h"

/* 0 when the attribute is missing or out of range. */
int64_t head_count_attribute(Expander *e, const char *name);

Value *split_heads(Expander *e, Value *tokens, int64_t heads);

/* Each of the |key_heads| serves as many neighbouring heads of the query. Reads the attribute "scale". */
Value *score_keys(Expander *e, Value *query, Value *key, int64_t key_heads);
/* Gives the other scores the lowest value. */
Value *keep_scores(Expander *e, Value *scores, Value *is_visible);
Value *score_weights(Expander *e, Value *scores);
/* As tokens of the query's type. */
Value *mix_values(Expander *e, Value *weights, Value *value, Value *query, int64_t key_heads);

/* Turns pairs of elements at the front of the last axis. The angles broadcast to x, with an entry for each pair. */
Value *rotate_pairs(Expander *e, Value *x, Value *cosines, Value *sines, bool interleaved);

#endif
