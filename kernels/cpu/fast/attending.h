/* What the parts of the attention kernel share. The queries of all the heads that share their keys and values are the
 * rows of one group. A row's bits do not depend on the rows beside it. */
#ifndef REFOLD_KERNELS_CPU_FAST_ATTENDING_H
#define REFOLD_KERNELS_CPU_FAST_ATTENDING_H

#include "kernels/cpu/fast/kernels.h"
#include "op/attention.h"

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

typedef struct Attending {
    const Simd *simd;
    AttentionGeometry geometry;
    FusedAttentionParams scoring; /* only the scales, the cap and what follows them count */
    Sight sight;
    const float *query, *key, *value;
    float *output;
    ScoreMask masks[ATTENTION_MASKS];
    int mask_count;
    int64_t groups, group_rows;
} Attending;

/* Where one query, its result and its rows of the masks start. */
typedef struct QueryRow {
    const float *query;
    float *output;
    int64_t masks[ATTENTION_MASKS];
    int64_t sample, position;
} QueryRow;

void locate_rows(const Attending *work, int64_t group, int64_t first, int64_t count, QueryRow *rows);
Matrix group_keys(const Attending *work, int64_t group);
Matrix group_values(const Attending *work, int64_t group);

/* The entries of a mask for the keys from |first| on, as floats: in the mask itself, or else in |buffer|. */
const float *read_mask_row(const Attending *work, int mask, const QueryRow *row, int64_t first, int64_t count,
                           float *buffer);
bool is_same_for_rows(const Attending *work, int mask, const QueryRow *rows, int64_t count);

/* These two turn products into scores, in place. */
void scale_scores(const Attending *work, const Tile *scores);
void apply_mask(const Attending *work, int mask, Matrix entries, const Tile *scores);

/* For a row whose Softmax is NaN: whether its weights are to be 0 instead. */
bool has_zero_weights(const Attending *work, const QueryRow *row);

/* Takes the queries from the call's first operand, puts the result in its first output, and counts the groups. */
void attend(const KernelCall *call, Attending *work);

/* For many rows in a group, and for few. The latter needs keys and values whose rows are dense. */
void attend_in_panels(const Attending *work, Threads *threads, Arena *scratch);
void attend_by_rows(const Attending *work, Threads *threads, Arena *scratch);

enum {
    FEW_QUERIES = 8
};

#endif
