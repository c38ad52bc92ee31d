/* The matrix product for GPUs when a has few rows and the depth is small: a work-item for each sum. */
KERNEL product_thin(FACTOR_PARAMETERS, FORMULA_PARAMETERS)
{
    const WindowAxis *axes = product.window.axes;
    const int line_taps = HAS_WINDOWS ? axes[2].taps.value : 1;
    FOR_EACH_ITEM (index, formula.grid.count) {
        int batch = index;
        int column = split_off_by(&batch, product.columns), row = split_off_by(&batch, product.rows);
        Starts starts = batch_starts(&product, batch);
        Shift corner = column_shift(&product, column) + (Shift)(0, 0, 0, starts.b);

        SUM sum = 0;
        for (int first = 0; first < product.depth; first += line_taps) {
            Shift place = corner + depth_shift(&product, first);
            for (int depth = first; depth < first + line_taps; depth++) {
                FACTOR left, right;
                read_a(THE_FACTORS, true, starts.a + row * product.a_row + depth * product.a_depth, batch, row, &left);
                read_b(THE_FACTORS, true, place, column, depth, &right);
                sum = MULTIPLY_ADD((SUM)left, (SUM)right, sum);
                place += (Shift)(axes[2].dilation, 0, 0, axes[2].dilation);
            }
        }
        write_element(THE_FORMULA, sum_index(&product, batch, row, column), sum);
    }
}
