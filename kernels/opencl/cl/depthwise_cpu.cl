/* A convolution for CPU devices whose filters each read one channel of a flat image. A work-item copies the input of
 * a tile, with its padding, into a patch, so that every tap is a plain vector load. */
#define BLOCK_ROWS 4

/* The outputs from |first| on, and the inputs that they read. */
typedef struct Extent {
    int first, outputs;
    int start, inputs;
} Extent;

/* The inputs are those of whole blocks of |block| outputs. */
INLINE Extent extent_of(const WindowAxis *axis, int first, int most, int block)
{
    int outputs = min(axis->output.value - first, most);
    int inputs = (outputs + block - 1) / block * block * axis->stride + (axis->taps.value - 1) * axis->dilation;
    Extent extent = {first, outputs, first * axis->stride - axis->pad_begin, inputs};
    return extent;
}

INLINE void fill_patch(const WindowAxis *axes, global const B_STORED *plane, Extent rows, Extent columns, SUM *patch)
{
    KEEP_ROLLED
    for (int i = 0; i < rows.inputs * columns.inputs; i += LANES)
        vstore16((Lanes)0, 0, patch + i);
    int first = max(columns.start, 0), count = min(columns.start + columns.inputs, axes[2].input) - first;
    KEEP_ROLLED
    for (int row = max(rows.start, 0); row < min(rows.start + rows.inputs, axes[1].input); row++) {
        global const B_STORED *source = plane + row * axes[2].input + first;
        SUM *line = patch + (row - rows.start) * columns.inputs + first - columns.start;
        FOR_EACH_VECTOR (i, count)
            vstore16(read_lanes(source + i, 1), 0, line + i);
        FOR_EACH_IF_SHORT (i, count)
            line[i] = B_LOAD(source[i]);
    }
}

INLINE Lanes read_patch(const SUM *line)
{
    if (!SKIPS_COLUMNS)
        return vload16(0, line);
    SUM values[LANES];
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = line[2 * lane];
    return vload16(0, values);
}

INLINE void sum_block(const WindowAxis *axes, global const A_STORED *filter, const SUM *corner, int pitch, Lanes *sums)
{
    Lanes block[BLOCK_ROWS] = {0};
    KEEP_ROLLED
    for (int tap_row = 0; tap_row < axes[1].taps.value; tap_row++) {
        const SUM *tap = corner + tap_row * axes[1].dilation * pitch;
        KEEP_ROLLED
        for (int tap_column = 0; tap_column < axes[2].taps.value; tap_column++, tap += axes[2].dilation) {
            Lanes weight = (Lanes)(SUM)A_LOAD(*filter++);
            UNROLL
            for (int row = 0; row < BLOCK_ROWS; row++) {
                const SUM *line = tap + row * axes[1].stride * pitch;
                block[row] = MULTIPLY_ADD(weight, read_patch(line), block[row]);
            }
        }
    }
    UNROLL
    for (int row = 0; row < BLOCK_ROWS; row++)
        sums[row * PANELS] = block[row];
}

KERNEL depthwise_cpu(PRODUCT_PARAMETERS, global SUM *restrict y)
{
    const WindowAxis *axes = product.window.axes;
    int width = axes[2].output.value, filters = product.batches.count * product.rows;
    int across = (width + CPU_TILE_COLUMNS - 1) / CPU_TILE_COLUMNS;
    int down = (axes[1].output.value + PATCH_ROWS - 1) / PATCH_ROWS;
    FOR_EACH_ITEM (index, product.columns / product.pixels.value * filters * down * across) {
        int plane = index;
        int first_column = split_off_by(&plane, across) * CPU_TILE_COLUMNS;
        int first_row = split_off_by(&plane, down) * PATCH_ROWS;
        int filter = plane % filters;
        Extent rows = extent_of(&axes[1], first_row, PATCH_ROWS, BLOCK_ROWS);
        Extent columns = extent_of(&axes[2], first_column, CPU_TILE_COLUMNS, LANES);
        SUM patch[PATCH_ELEMENTS + LANES];
        fill_patch(axes, b + plane / product.rows * product.b_depth, rows, columns, patch);

        Lanes sums[PATCH_ROWS * PANELS];
        KEEP_ROLLED
        for (int row = 0; row < rows.outputs; row += BLOCK_ROWS) {
            const SUM *line = patch + row * axes[1].stride * columns.inputs;
            KEEP_ROLLED
            for (int column = 0; column < columns.outputs; column += LANES)
                sum_block(axes, a + filter * product.a_row, line + column * axes[2].stride, columns.inputs,
                          sums + row * PANELS + column / LANES);
        }
        write_sums((const SUM *)sums, rows.outputs, columns.outputs,
                   y + plane * product.pixels.value + rows.first * width + columns.first, width);
    }
}
