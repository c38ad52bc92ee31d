#include "op/packed.h"

#include "base/integers.h"

PackedColumn packed_column(const NBitsParams *params)
{
    int64_t blocks = divide_up(params->depth, params->block_size);
    return (PackedColumn){blocks, blocks * params->block_size * params->bits / 8, divide_up(blocks * params->bits, 8)};
}

float packed_zero_point(const NBitsParams *params, const Tensor *zeros, int64_t column, int64_t block)
{
    if (!zeros)
        return (float)(1 << (params->bits - 1));
    PackedColumn sizes = packed_column(params);
    if (zeros->dtype != DTYPE_U8)
        return (float)tensor_get_float(zeros, column * sizes.blocks + block);
    return (float)packed_level((const uint8_t *)zeros->data + column * sizes.zero_bytes, block, (int)params->bits);
}

bool rounds_activations(const Op *op, DType zeros, bool has_groups)
{
    bool is_asked_for = op->kind == OP_MATMUL_NBITS_INT8 ||
                        (op->kind == OP_STORED_NBITS && op->nbits.accuracy_level == INT8_ACCURACY_LEVEL);
    return is_asked_for && op->nbits.bits >= 4 && !dtype_is_float(zeros) && !has_groups;
}

PackedTable packed_table(const GatherBlocksParams *params, const Tensor *table, const Tensor *scales)
{
    bool has_bytes = table->dtype == DTYPE_U8;
    int bits = has_bytes ? (int)params->bits : dtype_bits(table->dtype);
    int64_t levels_in_element = has_bytes ? 8 / bits : 1;
    Tensor unpacked = *table;
    unpacked.dims[table->rank - 1] *= levels_in_element;
    AxisSplit quantized = split_at_axis(&unpacked, params->quantize_axis);
    int64_t scale_row = scales->dims[scales->rank - 1];
    return (PackedTable){
        .bits = bits,
        .default_zero = has_bytes ? 1 << (bits - 1) : 0,
        .sign = table->dtype == DTYPE_I4 ? 1 << (bits - 1) : 0,
        .gathered = split_at_axis(&unpacked, params->gather_axis),
        .quantized = quantized,
        .block_size = params->block_size,
        .blocks = divide_up(quantized.length, params->block_size),
        .scale_row = scale_row,
        .zero_row = divide_up(scale_row, levels_in_element) * levels_in_element,
    };
}
