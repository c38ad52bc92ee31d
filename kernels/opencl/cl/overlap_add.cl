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
        for (tap.z = 0; tap.z < axes[0].taps.value; tap.z++) {
            int slice = source_of(&axes[0], output.z, tap.z);
            for (tap.y = 0; slice >= 0 && tap.y < axes[1].taps.value; tap.y++) {
                int row = source_of(&axes[1], output.y, tap.y);
                int line = (plane * axes[0].taps.value + tap.z) * axes[1].taps.value + tap.y;
                for (tap.x = 0; row >= 0 && tap.x < axes[2].taps.value; tap.x++) {
                    int column = source_of(&axes[2], output.x, tap.x);
                    if (column >= 0)
                        sum += shares[(line * axes[2].taps.value + tap.x) * pixels +
                                      (slice * axes[1].input + row) * axes[2].input + column];
                }
            }
        }
        write_element(THE_FORMULA, index, sum);
    }
}
