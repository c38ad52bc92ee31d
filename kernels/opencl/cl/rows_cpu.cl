/* Measures each row and then writes its formula. The lanes and their order of summing are those of fold_cpu.cl. */
#define LANES 16
#define BLOCK 512

#ifndef CENTRE
#define IDENTITY 0
#define COMBINE(a, b) 0
#endif

/* The first pass combines the elements, and the second adds up what their deviations give. */
#define START (is_first ? IDENTITY : 0)
#define MERGE(a, b) (is_first ? COMBINE(a, b) : (a) + (b))

INLINE X_VALUE fold_row(global const X_STORED *x, int count, int inner, X_VALUE centre, const bool is_first)
{
    X_VALUE totals[LANES], subtotals[LANES], block[BLOCK + LANES];
    for (int lane = 0; lane < LANES; lane++)
        totals[lane] = START;
    for (int start = 0; start < count; start += BLOCK) {
        const int length = min(count - start, BLOCK);
        VECTOR_LOOP
        for (int i = 0; i < length; i++) {
            const X_VALUE deviation = X_LOAD(x[(start + i) * (IS_DENSE ? 1 : inner)]) - centre;
            block[i] = is_first ? deviation : SUMMAND;
        }
        for (int lane = 0; lane < LANES; lane++)
            block[length + lane] = subtotals[lane] = START;
        for (int i = 0; i < length; i += LANES) {
            _Pragma("clang loop vectorize_width(LANES) unroll(disable)")
            for (int lane = 0; lane < LANES; lane++)
                subtotals[lane] = MERGE(subtotals[lane], block[i + lane]);
        }
        for (int lane = 0; lane < LANES; lane++)
            totals[lane] = MERGE(totals[lane], subtotals[lane]);
    }
    UNROLL
    for (int width = LANES / 2; width > 0; width /= 2)
        for (int lane = 0; lane < width; lane++)
            totals[lane] = MERGE(totals[lane], totals[lane + width]);
    return totals[0];
}

KERNEL rows_cpu(const FoldArguments fold, const int inner, global const X_STORED *x, FORMULA_PARAMETERS)
{
    const int count = fold.length;
    const float epsilon = fold.epsilon;
    FOR_EACH_ITEM (row, fold.rows) {
        global const X_STORED *own = x + lane_start(row, count, inner);
        X_VALUE centre = 0, total;
#ifdef CENTRE
        total = fold_row(own, count, inner, 0, true);
        centre = CENTRE;
#endif
        total = fold_row(own, count, inner, centre, false);
        const SUM statistics = (SUM)(centre, FINISH);
        for (int done = 0; done < count;) {
            const Cursor cursor = locate(&formula, row * count + done);
            const int length = min(count - done, cursor.room);
            VECTOR_LOOP
            for (int ahead = 0; ahead < length; ahead++)
                write_ahead(THE_FORMULA, &cursor, ahead, statistics);
            done += length;
        }
    }
}
