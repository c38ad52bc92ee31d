/* Where the matrices of Attention and FusedAttention lie, and which keys a query sees. As in geometry.h, the operands
 * have passed inference. */
#ifndef REFOLD_OP_ATTENTION_H
#define REFOLD_OP_ATTENTION_H

#include "op/geometry.h"

/* A path says where FusedAttention finds [..., positions, width] within an operand. It lists where to start along each
 * axis of the operand, and then these numbers for each axis of what is found. An empty path gives the operand itself.
 */
enum {
    PATH_SOURCE, /* the axis of the operand that it runs along */
    PATH_STEP,
    PATH_LENGTH, /* or WHOLE_AXIS */
    PATH_FIELDS
};

enum {
    WHOLE_AXIS = -1,
    MAX_ATTENTION_RANK = 5,
    ATTENTION_MASKS = 3,
    STACK_AXES = 5,
    MEMBER_AXIS = STACK_AXES - 1, /* the keys and the values are the same all along it */
};

/* For FUSED_QUERY, FUSED_KEY and FUSED_VALUE. */
IntList attention_path(const FusedAttentionParams *params, int operand);

/* The strides of a stack of matrices, which are 0 where it is broadcast. */
typedef struct Stack {
    int64_t offset, axes[STACK_AXES], row, column;
} Stack;

/* Q is [queries, width], K is [keys, width], V is [keys, value_width], and a mask is [queries, keys]. */
typedef struct AttentionGeometry {
    int64_t dims[STACK_AXES];
    int64_t queries, keys, width, value_width;
    Stack query, key, value, output, masks[ATTENTION_MASKS];
} AttentionGeometry;

AttentionGeometry fused_attention_geometry(const FusedAttentionParams *params, const Tensor *inputs, int input_count,
                                           const Tensor *output);

/* |key| and |value| include the past. |mask| may be NULL. */
AttentionGeometry attention_geometry(const AttentionParams *params, const Tensor *query, const Tensor *key,
                                     const Tensor *value, const Tensor *mask, const Tensor *output);

/* The matrices in each stack, and where matrix |index| of them starts. */
int64_t stack_count(const AttentionGeometry *geometry);
int64_t stack_offset(const AttentionGeometry *geometry, const Stack *stack, int64_t index);

double attention_scale(const AttentionParams *params, int64_t width);

enum {
    NO_WINDOW = -1
};

/* What limits the keys that a query of Attention sees, apart from the elements of its mask. */
typedef struct Sight {
    int64_t keys;          /* that the mask covers */
    int64_t first_query;   /* its position among the keys */
    bool follows_lengths;  /* that position counts from the end of the sample's keys */
    int64_t before, after; /* how many keys it sees on each side of its position, or NO_WINDOW */
    const Tensor *lengths; /* by sample; may be NULL */
} Sight;

Sight attention_sight(const AttentionParams *params, const Tensor *inputs, int input_count);

/* It is empty unless |begin| is below |end|, which is not negative. */
typedef struct KeyRange {
    int64_t begin, end;
} KeyRange;

/* The lengths need data. */
KeyRange visible_keys(const Sight *sight, int64_t sample, int64_t query);

#endif
