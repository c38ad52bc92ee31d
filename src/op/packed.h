/* The layout of the weights that defs/packed.def describes, for both backends. The operands have passed inference. */
#ifndef REFOLD_OP_PACKED_H
#define REFOLD_OP_PACKED_H

#include "op/geometry.h"

enum {
    INT8_ACCURACY_LEVEL = 4,
    INT8_LIMIT = 127, /* what the largest element of a block of activations becomes */
};

/* Each is for one column of a MatMulNBits. */
typedef struct PackedColumn {
    int64_t blocks, weight_bytes, zero_bytes;
} PackedColumn;

PackedColumn packed_column(const NBitsParams *params);

static inline int packed_level(const uint8_t *bytes, int64_t index, int bits)
{
    return (bytes[index * bits / 8] >> (index * bits % 8)) & ((1 << bits) - 1);
}

/* |zeros| is NULL when they are absent. */
float packed_zero_point(const NBitsParams *params, const Tensor *zeros, int64_t column, int64_t block);

/* ONNX Runtime rounds the activations only where it has an integer kernel. |zeros| is unknown when they are absent. */
bool rounds_activations(const Op *op, DType zeros, bool has_groups);

/* The table of a GatherBlockQuantized. */
typedef struct PackedTable {
    int bits, default_zero;
    int sign;                      /* the bit that makes a level negative, or 0 */
    AxisSplit gathered, quantized; /* of the unpacked table */
    int64_t block_size, blocks;
    int64_t scale_row, zero_row; /* the last dim of the scales, and the levels that the zero points have in its place */
} PackedTable;

PackedTable packed_table(const GatherBlocksParams *params, const Tensor *table, const Tensor *scales);

#endif
