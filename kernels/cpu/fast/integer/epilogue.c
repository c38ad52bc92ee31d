#include "kernels/cpu/fast/integer/epilogue.h"

#include <string.h>

/* The elements of an operand for one panel. It has one for all columns, or one for each, or is absent. */
static void load_parameters(const Tensor *given, int64_t first, int64_t count, const void *fallback, size_t size,
                            void *restrict to)
{
    if (given && tensor_count(given) > 1) {
        memcpy(to, (const char *)given->data + (size_t)first * size, (size_t)count * size);
        return;
    }
    uint32_t element = 0;
    memcpy(&element, given ? given->data : fallback, size);
    if (size == 1) {
        memset(to, (int)element, (size_t)count);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        memcpy((char *)to + i * sizeof element, &element, sizeof element);
}

/* With a for the levels, z for their zero point, and w and v for the weights and theirs, a sum of (a - z)(w - v) is
 * that of a * w, less z times that of w - v, which is known beforehand, less v times that of a. */
static void prepare_sums(const LevelProduct *product, const uint32_t *column_sums, int64_t first, int64_t columns,
                         uint32_t *restrict starts, uint32_t *restrict zeros)
{
    const KernelCall *call = product->call;
    bool is_depthwise = product->grouping == DEPTHWISE;
    uint8_t x_zero;
    uint8_t weight_zeros[WIDEST_PANEL];
    load_parameters(call_input(call, QUANTIZED_X_ZERO), 0, 1, &(uint8_t){0}, 1, &x_zero);
    load_parameters(call_input(call, QUANTIZED_WEIGHTS_ZERO), first, columns, &(uint8_t){0}, 1, weight_zeros);
    load_parameters(call_input(call, QUANTIZED_BIAS), first, columns, &(int32_t){0}, sizeof(int32_t), starts);
    x_zero ^= unsigned_flip(call->inputs[QUANTIZED_X].dtype);
    uint8_t flip = unsigned_flip(call->inputs[QUANTIZED_WEIGHTS].dtype);
    uint32_t depth = (uint32_t)(product->rows.runs * (is_depthwise ? 1 : product->rows.run_length));
    uint32_t level_offset = is_depthwise ? 0 : (uint32_t)product->loops->level_offset;
    uint32_t zero_offset = is_depthwise ? SIGN_FLIP : 0;
    for (int64_t i = 0; i < columns; i++) {
        uint32_t zero = (uint32_t)((weight_zeros[i] ^ flip) - SIGN_FLIP);
        starts[i] += level_offset * column_sums[i] - x_zero * (column_sums[i] - depth * zero);
        zeros[i] = zero + zero_offset;
    }
}

static void prepare_factors(const KernelCall *call, float y_scale, int64_t first, int64_t columns, float *factors)
{
    float x_scale = *(const float *)call->inputs[QUANTIZED_X_SCALE].data;
    load_parameters(call_input(call, QUANTIZED_WEIGHTS_SCALE), first, columns, &(float){1}, sizeof(float), factors);
    for (int64_t i = 0; i < columns; i++)
        factors[i] = x_scale * factors[i] / y_scale;
}

static void prepare_columns(const LevelProduct *product, const LevelPanels *panels, Epilogue *epilogue)
{
    const KernelCall *call = product->call;
    int64_t width = product->loops->panel_width;
    int64_t count = product->groups * panels->panels_in_group;
    int64_t padded_columns = count * width;
    epilogue->starts = ARENA_ARRAY(call->scratch, int32_t, padded_columns);
    epilogue->zeros = ARENA_ARRAY(call->scratch, int32_t, padded_columns);
    epilogue->factors = ARENA_ARRAY(call->scratch, float, padded_columns);
    for (int64_t index = 0, at = 0; index < count; index++, at += width) {
        PanelPlace place = panel_place(product, panels, index);
        int64_t first = place.column + (product->grouping == GROUPS_OF_COLUMNS ? place.group * product->columns : 0);
        prepare_sums(product, panels->column_sums + at, first, place.columns, (uint32_t *)epilogue->starts + at,
                     (uint32_t *)epilogue->zeros + at);
        if (call_input(call, QUANTIZED_X_SCALE))
            prepare_factors(call, epilogue->y.scale, first, place.columns, epilogue->factors + at);
    }
    int32_t any_zero = 0;
    for (int64_t i = 0; i < padded_columns; i++)
        any_zero |= epilogue->zeros[i];
    epilogue->needs_row_sums = any_zero != 0 && product->grouping != DEPTHWISE;
}

static void prepare_levels(const KernelCall *call, Epilogue *epilogue)
{
    epilogue->y = read_quantization(&call->inputs[QUANTIZED_Y_SCALE]);
    if (call_input(call, QUANTIZED_TABLE))
        epilogue->table = call->inputs[QUANTIZED_TABLE].data;
    bool is_left = call_input(call, QUANTIZED_LEFT_ADDEND) != NULL;
    const Tensor *addend = call_input(call, is_left ? QUANTIZED_LEFT_ADDEND : QUANTIZED_RIGHT_ADDEND);
    if (!addend)
        return;
    int64_t row_stride = tensor_count(addend) == epilogue->row_stride ? 0 : epilogue->row_stride;
    epilogue->addend = (Addend){addend->data, row_stride, is_left, addend_formula(call->inputs, is_left)};
}

Epilogue epilogue_create(const LevelProduct *product, const LevelPanels *panels)
{
    const KernelCall *call = product->call;
    const Tensor *output = &call->outputs[0];
    Epilogue epilogue = {product->loops, output, output->dims[output->rank - 1], .y.scale = 1};
    if (dtype_is_8_bit(output->dtype))
        prepare_levels(call, &epilogue);
    prepare_columns(product, panels, &epilogue);
    if (call->fusion) {
        epilogue.chain = chain_create(product->loops->floats, call);
        Term *result = chain_input(epilogue.chain, output);
        epilogue.chain_follows_blocks = chain_finish(epilogue.chain, result, output->rank - 1);
    }
    return epilogue;
}

static void make_levels(const Epilogue *epilogue, const int32_t *sums, const float *factors, const OutputBlock *block,
                        LevelTile out)
{
    const IntegerLoops *loops = epilogue->loops;
    if (epilogue->addend.data) {
        Addend addend = epilogue->addend;
        addend.data += block->row * addend.row_stride + block->column;
        loops->requantize_and_add(sums, factors, epilogue->y, &addend, &out);
    } else {
        loops->requantize(sums, factors, epilogue->y, &out);
    }
    if (out.columns == out.row_stride)
        out = (LevelTile){out.data, 0, 1, out.rows * out.columns};
    if (epilogue->table)
        loops->look_up(epilogue->table, &(LevelMatrix){out.data, out.row_stride, 1}, &out);
}

void epilogue_apply(const Epilogue *epilogue, const OutputBlock *block, const int32_t *sums)
{
    const IntegerLoops *loops = epilogue->loops;
    const float *factors = epilogue->factors + block->panel * loops->panel_width;
    int64_t stride = epilogue->row_stride;
    int64_t corner = block->row * stride + block->column;
    void *output = epilogue->output->data;
    if (epilogue->output->dtype == DTYPE_I32) {
        for (int64_t row = 0; row < block->rows; row++)
            memcpy((int32_t *)output + corner + row * stride, sums + row * loops->panel_width,
                   (size_t)block->columns * sizeof(int32_t));
    } else if (epilogue->output->dtype == DTYPE_F32) {
        loops->scale_sums(sums, factors, &(Tile){(float *)output + corner, stride, block->rows, block->columns});
        if (epilogue->chain_follows_blocks)
            chain_apply(epilogue->chain, block->row, block->rows, block->column, block->columns);
    } else {
        LevelTile out = {(uint8_t *)output + corner, stride, block->rows, block->columns};
        make_levels(epilogue, sums, factors, block, out);
    }
}

void epilogue_finish(const Epilogue *epilogue)
{
    if (epilogue->chain && !epilogue->chain_follows_blocks)
        chain_run(epilogue->chain);
}
