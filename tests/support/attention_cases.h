/* Seeded float32 calls of Attention and FusedAttention, with odd and empty sizes, every option and unusual values. */
#ifndef REFOLD_TESTS_SUPPORT_ATTENTION_CASES_H
#define REFOLD_TESTS_SUPPORT_ATTENTION_CASES_H

#include "base/random.h"
#include "op/attention.h"

enum {
    MAX_ATTENTION_CASE_OUTPUTS = ATTENTION_OUT_VALUE + 1
};

typedef struct AttentionCase {
    Op op;
    Tensor inputs[ATTENTION_KEY_LENGTHS + 1];
    int input_count, output_count;
} AttentionCase;

/* It takes at most |largest_work| multiply-adds. */
AttentionCase random_attention_case(Arena *arena, Random *random, OpKind kind, int64_t largest_work);

#endif
