/* Writes every element of a formula. */
KERNEL map(FORMULA_PARAMETERS)
{
#if ON_GPU
    FOR_EACH_ITEM (index, formula.grid.count)
        write_element(THE_FORMULA, index, 0);
#else
    int first = share_start(formula.grid.count, get_global_id(0));
    write_run(THE_FORMULA, first, share_start(formula.grid.count, get_global_id(0) + 1) - first, 0);
#endif
}
