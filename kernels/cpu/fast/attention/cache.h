/* The second half of CachedAttention, once its present cache is written. */
#ifndef REFOLD_KERNELS_CPU_FAST_ATTENTION_CACHE_H
#define REFOLD_KERNELS_CPU_FAST_ATTENTION_CACHE_H

#include "kernels/kernel.h"

/* How many tokens a sample has in all, and before its new queries and its new keys. A padded prompt has fewer in all
 * than are new. */
typedef struct TokenCounts {
    int64_t length, before_queries, before_keys;
} TokenCounts;

/* Sets the first output. Each token of |queries| starts with its heads, and each length is from 1 to the slots. */
void attend_to_caches(const KernelCall *call, const Tensor *queries, const TokenCounts *samples);

#endif
