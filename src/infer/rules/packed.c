/* Operators on packed weights. */
#include "op/packed.h"

#include "infer/rules.h"

enum {
    SMALLEST_BLOCK = 16,
    LARGEST_BLOCK = 1 << 20
};

static Status check_packing(Infer *in, int64_t bits, int64_t block_size)
{
    if (bits != 2 && bits != 4 && bits != 8)
        return FAIL(in->diag, STATUS_UNSUPPORTED, "the weights have neither 2, 4 nor 8 bits");
    if (block_size < SMALLEST_BLOCK || block_size > LARGEST_BLOCK || (block_size & (block_size - 1)))
        return REFUSE(in, "the block size is not a power of two, from %d to %d", SMALLEST_BLOCK, LARGEST_BLOCK);
    return STATUS_OK;
}

static Status check_packed_columns(Infer *in, const NBitsParams *params)
{
    const Meta *zeros = infer_input(in, NBITS_ZEROS);
    const Meta *groups = infer_input(in, NBITS_GROUPS);
    bool has_packed_zeros = zeros && !dtype_is_float(zeros->dtype);
    if (in->inputs[NBITS_WEIGHTS]->dtype != DTYPE_U8 || (has_packed_zeros && zeros->dtype != DTYPE_U8))
        return REFUSE(in, "the weights or their zero points are not packed into bytes");
    PackedColumn column = packed_column(params);
    int64_t zero_count = has_packed_zeros ? column.zero_bytes : column.blocks;
    TRY(infer_expect_count(in, NBITS_WEIGHTS, dim_constant(params->columns * column.weight_bytes)));
    TRY(infer_expect_count(in, NBITS_SCALES, dim_constant(params->columns * column.blocks)));
    TRY(infer_expect_count(in, NBITS_ZEROS, dim_constant(params->columns * zero_count)));
    if (groups && groups->ranked)
        TRY(infer_expect(in, REQUIRE_LESS_EQUAL, dim_constant(params->depth), infer_count(in, groups),
                         "K and the length of g_idx"));
    return infer_expect_count(in, NBITS_BIAS, dim_constant(params->columns));
}

Status infer_packed_product(Infer *in, const Op *op, Meta *out)
{
    const NBitsParams *params = &op->nbits;
    const Meta *a = in->inputs[NBITS_A];
    out->dtype = in->inputs[NBITS_SCALES]->dtype;
    if (params->depth < 1 || params->depth > INT32_MAX || params->columns < 1 || params->columns > INT32_MAX)
        return REFUSE(in, "K or N is out of range");
    TRY(check_packing(in, params->bits, params->block_size));
    TRY(check_packed_columns(in, params));
    if (!a->ranked)
        return STATUS_OK;
    if (a->rank == 0)
        return REJECT(in, "an operand is a scalar");
    TRY(infer_require(in, REQUIRE_EQUAL, a->dims[a->rank - 1], dim_constant(params->depth), "the inner dims"));
    Shape shape = meta_shape(a);
    shape.dims[a->rank - 1] = dim_constant(params->columns);
    return infer_set_shape(in, out, &shape);
}

Status infer_gather_blocks(Infer *in, const Op *op, Meta *out)
{
    const GatherBlocksParams *params = &op->gather_blocks;
    const Meta *table = in->inputs[GATHER_BLOCKS_TABLE];
    const Meta *indices = in->inputs[GATHER_BLOCKS_INDICES];
    out->dtype = in->inputs[GATHER_BLOCKS_SCALES]->dtype;
    if (table->dtype != DTYPE_U8 && table->dtype != DTYPE_U4 && table->dtype != DTYPE_I4)
        return FAIL(in->diag, STATUS_UNSUPPORTED, "no kernel for a table of %s", dtype_name(table->dtype));
    TRY(check_packing(in, params->bits, params->block_size));
    if (!table->ranked || !indices->ranked)
        return STATUS_OK;
    int gathered, quantized;
    TRY(infer_axis(in, params->gather_axis, table->rank, &gathered));
    TRY(infer_axis(in, params->quantize_axis, table->rank, &quantized));
    int last = table->rank - 1;
    Dim levels_in_element = dim_constant(table->dtype == DTYPE_U8 ? 8 / params->bits : 1);
    Shape unpacked = meta_shape(table);
    unpacked.dims[last] = dim_mul(in->dims, unpacked.dims[last], levels_in_element);

    Shape blocks = unpacked;
    blocks.dims[quantized] = infer_ceil_div(in, blocks.dims[quantized], dim_constant(params->block_size));
    TRY(infer_expect_shape(in, GATHER_BLOCKS_SCALES, &blocks));
    blocks.dims[last] = infer_ceil_div(in, blocks.dims[last], levels_in_element);
    TRY(infer_expect_shape(in, GATHER_BLOCKS_ZEROS, &blocks));

    Shape shape = {0};
    shape_append(&shape, unpacked.dims, gathered);
    shape_append(&shape, indices->dims, indices->rank);
    shape_append(&shape, unpacked.dims + gathered + 1, last - gathered);
    return infer_set_shape(in, out, &shape);
}
