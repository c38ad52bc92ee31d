/* Writes every element of a formula. */
KERNEL map(FORMULA_PARAMETERS)
{
#if ON_GPU
    FOR_EACH_ITEM (index, formula.grid.count)
        write_element(THE_FORMULA, index, 0);
#else
    int end = share_start(formula.grid.count, get_global_id(0) + 1);
    for (int first = share_start(formula.grid.count, get_global_id(0)); first < end;) {
        const Cursor cursor = locate(&formula, first);
        int length = min(end - first, cursor.room);
        VECTOR_LOOP
        for (int ahead = 0; ahead < length; ahead++)
            write_ahead(THE_FORMULA, &cursor, ahead, 0);
        first += length;
    }
#endif
}
