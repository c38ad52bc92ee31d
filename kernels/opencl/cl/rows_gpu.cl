/* Measures each row and then writes its formula. The teams and their order of summing are those of fold_gpu.cl. */
#ifndef CENTRE
#define COMBINE(a, b) 0
#endif

/* What the members of a team have, combined as for the centre or else added. PoCL 7 miscompiles the loop unless it runs
 * at least once. */
INLINE X_VALUE meet(local X_VALUE *totals, int member, int team, X_VALUE own, const bool is_centre)
{
    totals[member] = own;
    int width = team / 2;
    do {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < width) {
            const X_VALUE a = totals[member], b = totals[member + width];
            totals[member] = is_centre ? COMBINE(a, b) : a + b;
        }
        width /= 2;
    } while (width > 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    const X_VALUE total = totals[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return total;
}

KERNEL rows_gpu(const FoldArguments fold, const int inner, global const X_STORED *x, FORMULA_PARAMETERS)
{
    local X_VALUE totals[GROUP_SIZE];
    const int count = fold.length;
    const float epsilon = fold.epsilon;
    const int item = get_local_id(0), member = item & (fold.team - 1);
    const int row = group_index() * (GROUP_SIZE / fold.team) + item / fold.team;
    const int end = row < fold.rows ? count : 0;
    x += row < fold.rows ? lane_start(row, count, inner) : 0;

    X_VALUE centre = 0, total;
#ifdef CENTRE
    total = IDENTITY;
    for (int i = member; i < end; i += fold.team) {
        const X_VALUE element = X_LOAD(x[i * inner]);
        total = COMBINE(total, element);
    }
    total = meet(totals + item - member, member, fold.team, total, true);
    centre = CENTRE;
#endif
    total = 0;
    for (int i = member; i < end; i += fold.team) {
        const X_VALUE deviation = X_LOAD(x[i * inner]) - centre;
        total += SUMMAND;
    }
    total = meet(totals + item - member, member, fold.team, total, false);
    const SUM statistics = (SUM)(centre, FINISH);
    for (int i = member; i < end; i += fold.team)
        write_element(THE_FORMULA, row * count + i, statistics);
}
