/* The matrix product for GPUs when a has few rows, as in a depthwise convolution: a work-item for each sum. */
KERNEL product_thin(PRODUCT_PARAMETERS, FORMULA_PARAMETERS)
{
    const WindowAxis *axes = product.window.axes;
    const int line_taps = HAS_WINDOWS ? axes[2].taps.value : 1;
    FOR_EACH_ITEM (index, formula.grid.count) {
        int batch = index;
        int column = split_off_by(&batch, product.columns), row = split_off_by(&batch, product.rows);
        Starts starts = batch_starts(&product, batch);
        Shift place = column_shift(&product, column);
        place.w += starts.b;

        global const A_STORED *factors = a + starts.a + row * product.a_row;
        SUM sum = 0;
        for (int first = 0; first < product.depth; first += line_taps) {
            Shift tap = depth_shift(&product, first);
            for (int depth = first; depth < first + line_taps; depth++) {
                SUM factor = A_LOAD(factors[depth * product.a_depth]);
                sum = MULTIPLY_ADD(factor, read_b_if(true, &product, b, place, tap), sum);
                tap.w += axes[2].dilation;
                tap.x += axes[2].dilation;
            }
        }
        write_element(THE_FORMULA, sum_index(&product, batch, row, column), sum);
    }
}
