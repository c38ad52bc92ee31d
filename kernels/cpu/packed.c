/* Operators on packed weights, which are unpacked a few columns or one element at a time. */
#include "op/packed.h"

#include <float.h>
#include <math.h>

#include "kernels/cpu/general.h"

enum {
    TILE_FLOATS = 1 << 18,
    TILE_COLUMN_STEP = 64,
};

/* Some columns of a MatMulNBits, as floats. */
typedef struct WeightTile {
    const KernelCall *call;
    PackedColumn column;
    const int64_t *groups; /* may be NULL */
    int64_t first, padded_depth;
    float *floats; /* [columns, padded_depth] */
} WeightTile;

/* Inlined with constant |bits|, the loop is vectorized. */
static inline void unpack_bytes(const uint8_t *restrict bytes, int64_t count, int bits, float *restrict levels)
{
    for (int64_t i = 0; i < count; i++)
        for (int part = 0; part < 8 / bits; part++)
            levels[i * (8 / bits) + part] = (float)((bytes[i] >> (part * bits)) & ((1 << bits) - 1));
}

static void unpack_column(const WeightTile *tile, int64_t column, float *weights)
{
    const KernelCall *call = tile->call;
    const NBitsParams *params = &call->op->nbits;
    const uint8_t *bytes = (const uint8_t *)call->inputs[NBITS_WEIGHTS].data + column * tile->column.weight_bytes;
    const float *scales = (const float *)call->inputs[NBITS_SCALES].data + column * tile->column.blocks;
    if (params->bits == 2)
        unpack_bytes(bytes, tile->column.weight_bytes, 2, weights);
    else if (params->bits == 4)
        unpack_bytes(bytes, tile->column.weight_bytes, 4, weights);
    else
        unpack_bytes(bytes, tile->column.weight_bytes, 8, weights);

    int64_t run = tile->groups ? 1 : params->block_size;
    for (int64_t start = 0, index = 0; start < params->depth; start += run, index++) {
        int64_t block = tile->groups ? tile->groups[index] : index;
        float zero = packed_zero_point(params, call_input(call, NBITS_ZEROS), column, block);
        float scale = scales[block];
        for (int64_t i = start; i < start + run; i++)
            weights[i] = (weights[i] - zero) * scale;
    }
}

static void unpack_columns(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const WeightTile *tile = context;
    for (int64_t i = begin; i < end; i++)
        unpack_column(tile, tile->first + i, tile->floats + i * tile->padded_depth);
}

static Status load_groups(const KernelCall *call, WeightTile *tile)
{
    const Tensor *given = call_input(call, NBITS_GROUPS);
    if (!given)
        return STATUS_OK;
    int64_t *groups = ARENA_ARRAY(call->scratch, int64_t, call->op->nbits.depth);
    for (int64_t i = 0; i < call->op->nbits.depth; i++) {
        groups[i] = tensor_get_int(given, i);
        if (groups[i] < 0 || groups[i] >= tile->column.blocks)
            return FAIL(call->diag, STATUS_REJECTED, "a group index is out of range");
    }
    tile->groups = groups;
    return STATUS_OK;
}

static void round_block(float *block, int64_t count)
{
    float largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fabsf(block[i]) > largest ? fabsf(block[i]) : largest;
    float step = largest / INT8_LIMIT;
    float inverse = largest > INT8_LIMIT / FLT_MAX ? INT8_LIMIT / largest : 0; /* which must not overflow */
    for (int64_t i = 0; i < count; i++)
        block[i] = rintf(block[i] * inverse) * step;
}

static Tensor activations(const KernelCall *call)
{
    const NBitsParams *params = &call->op->nbits;
    const Tensor *zeros = call_input(call, NBITS_ZEROS);
    if (!rounds_activations(call->op, zeros ? zeros->dtype : DTYPE_UNKNOWN, call_input(call, NBITS_GROUPS)))
        return call->inputs[NBITS_A];
    Tensor a = tensor_clone(call->scratch, &call->inputs[NBITS_A]);
    for (int64_t row = 0, count = tensor_count(&a); row < count; row += params->depth)
        for (int64_t start = 0; start < params->depth; start += params->block_size)
            round_block((float *)a.data + row + start, smaller(params->block_size, params->depth - start));
    return a;
}

Status run_packed_product(const KernelCall *call)
{
    const NBitsParams *params = &call->op->nbits;
    const Tensor *output = &call->outputs[0];
    if (output->dtype != DTYPE_F32)
        return FAIL(call->diag, STATUS_UNSUPPORTED, "no kernel for %s elements", dtype_name(output->dtype));
    WeightTile tile = {call, packed_column(params)};
    TRY(load_groups(call, &tile));
    tile.padded_depth = tile.column.blocks * params->block_size;
    int64_t width =
        smaller(params->columns, divide_up(TILE_FLOATS, tile.padded_depth * TILE_COLUMN_STEP) * TILE_COLUMN_STEP);
    Tensor weights = scratch_tensor(call, DTYPE_F32, (int64_t[]){width, tile.padded_depth}, 2);
    tile.floats = weights.data;

    Tensor a = activations(call);
    KernelCall step = *call;
    step.scratch = arena_create(call->scratch);
    for (; tile.first < params->columns; tile.first += width) {
        int64_t columns = smaller(width, params->columns - tile.first);
        parallel_ranges(call->threads, columns, tile.padded_depth, unpack_columns, &tile);
        matrix_product(&step, tensor_count(&a) / params->depth, columns, params->depth,
                       (Submatrix){&a, 0, params->depth, 1}, (Submatrix){&weights, 0, 1, tile.padded_depth},
                       (Submatrix){output, tile.first, params->columns, 1});
        arena_clear(step.scratch);
    }
    if (call_input(call, NBITS_BIAS))
        combine(call, OP_ADD, *output, along_axis(&call->inputs[NBITS_BIAS], 0), output);
    return STATUS_OK;
}

static int signed_level(const PackedTable *table, const Tensor *packed, int64_t index)
{
    return (packed_level(packed->data, index, table->bits) ^ table->sign) - table->sign;
}

static float table_element(const KernelCall *call, const PackedTable *table, int64_t index)
{
    AxisSplit split = table->quantized;
    int64_t line = index / split.inner;
    int64_t block = line / split.length * table->blocks + line % split.length / table->block_size;
    int64_t scale_index = block * split.inner + index % split.inner;
    int64_t zero_index = scale_index / table->scale_row * table->zero_row + scale_index % table->scale_row;
    const Tensor *zeros = call_input(call, GATHER_BLOCKS_ZEROS);
    int level = signed_level(table, &call->inputs[GATHER_BLOCKS_TABLE], index) -
                (zeros ? signed_level(table, zeros, zero_index) : table->default_zero);
    return (float)level * (float)tensor_get_float(&call->inputs[GATHER_BLOCKS_SCALES], scale_index);
}

Status run_gather_blocks(const KernelCall *call)
{
    const Tensor *indices = &call->inputs[GATHER_BLOCKS_INDICES];
    PackedTable table =
        packed_table(&call->op->gather_blocks, &call->inputs[GATHER_BLOCKS_TABLE], &call->inputs[GATHER_BLOCKS_SCALES]);
    AxisSplit split = table.gathered;
    int64_t count = tensor_count(indices);
    for (int64_t line = 0; line < split.outer * count; line++) {
        int64_t index = tensor_get_int(indices, line % count);
        index += index < 0 ? split.length : 0;
        bool is_inside = index >= 0 && index < split.length;
        int64_t start = is_inside ? (line / count * split.length + index) * split.inner : 0;
        for (int64_t i = 0; i < split.inner; i++)
            tensor_set_float(call->outputs, line * split.inner + i,
                             is_inside ? table_element(call, &table, start + i) : 0);
    }
    return STATUS_OK;
}
