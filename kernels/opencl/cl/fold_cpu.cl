/* Folds the rows of a formula. Element i of a row goes to lane i % LANES, and the lanes meet in a tree. Summing each
 * block apart keeps the rounding error of long rows small. */
#define LANES 16
#define BLOCK 512

INLINE void evaluate_run(FORMULA_REFERENCE, int first, int count, RESULT_VALUE *values)
{
    for (int done = 0; done < count;) {
        Cursor cursor = locate(formula, first + done);
        int length = min(count - done, cursor.room);
        VECTOR_LOOP
        for (int ahead = 0; ahead < length; ahead++)
            values[done + ahead] = evaluate(THIS_FORMULA, &cursor, ahead, 0);
        done += length;
    }
}

INLINE void clear_lanes(FoldArguments fold, RESULT_VALUE *lanes)
{
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = IDENTITY;
}

INLINE void combine_lanes(FoldArguments fold, RESULT_VALUE *lanes, const RESULT_VALUE *values)
{
    _Pragma("clang loop vectorize_width(LANES) unroll(disable)")
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = COMBINE(lanes[lane], values[lane]);
}

KERNEL fold_cpu(const FoldArguments fold, FORMULA_PARAMETERS)
{
    const int count = fold.length;
    const float epsilon = fold.epsilon;
    FOR_EACH_ITEM (row, fold.rows) {
        RESULT_VALUE totals[LANES], subtotals[LANES], block[BLOCK + LANES];
        clear_lanes(fold, totals);
        for (int start = 0; start < count; start += BLOCK) {
            int length = min(count - start, BLOCK);
            evaluate_run(THE_FORMULA, row * count + start, length, block);
            clear_lanes(fold, block + length);
            clear_lanes(fold, subtotals);
            for (int i = 0; i < length; i += LANES)
                combine_lanes(fold, subtotals, block + i);
            combine_lanes(fold, totals, subtotals);
        }
        UNROLL
        for (int width = LANES / 2; width > 0; width /= 2)
            for (int lane = 0; lane < width; lane++)
                totals[lane] = COMBINE(totals[lane], totals[lane + width]);
        RESULT_VALUE total = totals[0];
        y[formula.places[0].offset + row] = Y_STORE(FINISH);
    }
}
