/* A convolution for GPUs whose filters each have one channel of a flat image to themselves.
 *
 * A work-item computes a tile of DEPTHWISE_ROWS outputs below one another, and its neighbours the next columns. It
 * holds the filter in registers, and reads each input once for all the outputs that need it. */
#define INPUT_ROWS ((DEPTHWISE_ROWS - 1) * ROW_STRIDE + TAP_ROWS)

INLINE void sum_tile(FACTOR_REFERENCE, int channel, int column, SUM sums[DEPTHWISE_ROWS])
{
    const WindowAxis *columns = &product->window.axes[2];
    Starts starts = batch_starts(product, channel);
    FACTOR filter[TAP_ROWS * TAP_COLUMNS];
    UNROLL
    for (int tap = 0; tap < TAP_ROWS * TAP_COLUMNS; tap++)
        read_a(THESE_FACTORS, true, starts.a + tap, channel, 0, &filter[tap]);

    Shift line = column_shift(product, column) + (Shift)(0, 0, 0, starts.b);
    UNROLL
    for (int input_row = 0; input_row < INPUT_ROWS; input_row++, line += (Shift)(0, 1, 0, columns->input)) {
        UNROLL
        for (int tap_column = 0; tap_column < TAP_COLUMNS; tap_column++) {
            uint reach = tap_column * columns->dilation;
            FACTOR input;
            read_b(THESE_FACTORS, true, line + (Shift)(reach, 0, 0, reach), column, 0, &input);
            UNROLL
            for (int row = 0; row < DEPTHWISE_ROWS; row++) {
                int tap_row = input_row - row * ROW_STRIDE;
                if (tap_row >= 0 && tap_row < TAP_ROWS)
                    sums[row] = MULTIPLY_ADD((SUM)filter[tap_row * TAP_COLUMNS + tap_column], (SUM)input, sums[row]);
            }
        }
    }
}

KERNEL depthwise_gpu(FACTOR_PARAMETERS, FORMULA_PARAMETERS, const Divisor tiles_down, const int tiles)
{
    const Divisor width = product.window.axes[2].output;
    const int height = product.window.axes[1].output.value;
    FOR_EACH_ITEM (index, tiles) {
        int image = index;
        int x = split_off(&image, width);
        int first_row = split_off(&image, tiles_down) * DEPTHWISE_ROWS;
        int channel = split_off(&image, product.batches.dims[0]);
        int column = (image * height + first_row) * width.value + x;

        SUM sums[DEPTHWISE_ROWS] = {0};
        sum_tile(THE_FACTORS, channel, column, sums);
        int first = sum_index(&product, channel, 0, column);
        UNROLL
        for (int row = 0; row < DEPTHWISE_ROWS; row++)
            if (first_row + row < height)
                write_element(THE_FORMULA, first + row * width.value, sums[row]);
    }
}
