/* The second half of a transposed convolution. |shares| is [planes, taps, input pixels]; each output adds up those
 * that land on it. */

/* The input that reaches |output| through |tap|, or -1. */
INLINE int source_of(const WindowAxis *axis, int output, int tap)
{
    int scaled = output + axis->pad_begin - tap * axis->dilation;
    int input = axis->stride == 1 ? scaled : scaled / axis->stride;
    return scaled >= 0 && input * axis->stride == scaled && input < axis->input ? input : -1;
}

KERNEL overlap_add(const WindowArguments window, global const SUM *restrict shares, FORMULA_PARAMETERS)
{
    const WindowAxis *axes = window.axes;
    const int pixels = axes[0].input * axes[1].input * axes[2].input;
    FOR_EACH_ITEM (index, formula.grid.count) {
        int plane = index;
        Point output = split_off_output(&plane, &window), tap;
        SUM sum = 0;
        for (tap.slice = 0; tap.slice < axes[0].taps.value; tap.slice++) {
            int slice = source_of(&axes[0], output.slice, tap.slice);
            for (tap.row = 0; slice >= 0 && tap.row < axes[1].taps.value; tap.row++) {
                int row = source_of(&axes[1], output.row, tap.row);
                int line = (plane * axes[0].taps.value + tap.slice) * axes[1].taps.value + tap.row;
                for (tap.column = 0; row >= 0 && tap.column < axes[2].taps.value; tap.column++) {
                    int column = source_of(&axes[2], output.column, tap.column);
                    if (column >= 0)
                        sum += shares[(line * axes[2].taps.value + tap.column) * pixels +
                                      (slice * axes[1].input + row) * axes[2].input + column];
                }
            }
        }
        write_element(THE_FORMULA, index, sum);
    }
}
