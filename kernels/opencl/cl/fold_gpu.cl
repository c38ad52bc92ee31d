/* Folds the rows of a formula. The members of a team read a row side by side, and meet in a tree in local memory. */
KERNEL fold_gpu(const FoldArguments fold, FORMULA_PARAMETERS)
{
    local RESULT_VALUE totals[GROUP_SIZE];
    const int count = fold.count;
    const float epsilon = fold.epsilon;
    const int item = get_local_id(0), member = item & (fold.team - 1);
    const int place = group_index() * (GROUP_SIZE / fold.team) + item / fold.team;
    int row = place;
    const int first = split_off_by(&row, fold.parts) * fold.part_length;
    const int end = row < fold.rows ? min(first + fold.part_length, fold.length) : 0;

    RESULT_VALUE total = IDENTITY;
    for (int i = first + member; i < end; i += fold.team) {
        Cursor cursor = locate(&formula, row * fold.length + i);
        RESULT_VALUE element = evaluate(THE_FORMULA, &cursor, 0, 0);
        total = COMBINE(total, element);
    }
    totals[item] = total;
    for (int width = fold.team / 2; width > 0; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < width)
            totals[item] = COMBINE(totals[item], totals[item + width]);
    }
    total = totals[item];
    if (member == 0 && row < fold.rows)
        y[formula.places[0].offset + place] = Y_STORE(FINISH);
}
