/* What the parts of the attention kernel share. The queries of all the heads that share their keys and values are the
 * rows of one group. A row's bits do not depend on the rows beside it. */
#ifndef REFOLD_KERNELS_CPU_FAST_ATTENTION_WORK_H
#define REFOLD_KERNELS_CPU_FAST_ATTENTION_WORK_H

#include "kernels/cpu/fast/kernels.h"
#include "op/attention.h"

enum {
    FEW_QUERIES = 8 /* the most rows of a group that go straight along the keys */
};

typedef enum MaskKind {
    MASK_ADDS,
    MASK_HIDES_FALSE,
    MASK_HIDES_TRUE,
    MASK_OF_OPERATOR, /* adds what the mask and the Sight of Attention make together */
} MaskKind;

typedef struct ScoreMask {
    MaskKind kind;
    const Tensor *tensor; /* may be NULL for MASK_OF_OPERATOR */
    Stack stack;
} ScoreMask;

typedef struct AttentionWork {
    const Simd *simd;
    AttentionGeometry geometry;
    FusedAttentionParams scoring; /* only the scales, the cap and what follows them count */
    Sight sight;
    const float *query, *key, *value;
    float *output;
    ScoreMask masks[ATTENTION_MASKS];
    int mask_count;
    int64_t groups, group_rows;
} AttentionWork;

/* Where one query, its result and its rows of the masks start. */
typedef struct QueryRow {
    const float *query;
    float *output;
    int64_t masks[ATTENTION_MASKS];
    int64_t sample, position;
} QueryRow;

/* Fills |rows| for |count| rows of a group, from its row |first| on. */
void locate_rows(const AttentionWork *work, int64_t group, int64_t first, int64_t count, QueryRow *rows);
Matrix group_keys(const AttentionWork *work, int64_t group);
Matrix group_values(const AttentionWork *work, int64_t group);

/* Takes the queries from the call's first operand, puts the result in its first output, and counts the groups. */
void attend(const KernelCall *call, AttentionWork *work);

/* The two kernels that attend() chooses between. The second needs keys and values whose rows are dense. */
void attend_with_many_queries(const AttentionWork *work, Threads *threads, Arena *scratch);
void attend_with_few_queries(const AttentionWork *work, Threads *threads, Arena *scratch);

#endif
