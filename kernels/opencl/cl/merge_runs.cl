/* One pass of a merge sort of the positions in each lane, best first. A work-item moves one position to its place in
 * the merged run, which is its own rank plus the number of better ones in the neighbouring run. */

/* NaN is the largest value, and of equal values the earlier is better. */
INLINE bool is_better(X_VALUE a, int a_position, X_VALUE b, int b_position, bool largest)
{
    bool less = a < b || (a == a && b != b), greater = a > b || (a != a && b == b);
    if (less == greater)
        return a_position < b_position;
    return largest ? greater : less;
}

/* Before the first pass, each position is a run of its own. */
INLINE int position_at(global const int *runs, int entry, int step, bool is_first_pass)
{
    return is_first_pass ? entry : runs[entry * step];
}

KERNEL merge_runs(const MergeArguments merge, global const X_STORED *restrict x, global const int *restrict runs,
                  global int *restrict merged)
{
    const int step = merge.shape.inner;
    FOR_EACH_ITEM (item, merge.shape.lanes * merge.entries) {
        int outer = item;
        int start = split_off_by(&outer, step);
        int entry = split_off_by(&outer, merge.entries);
        start += outer * merge.shape.length * step;
        int position = position_at(runs + start, entry, step, merge.is_first_pass);
        X_VALUE value = X_LOAD(x[start + position * step]);

        int run = entry;
        int rank = split_off_by(&run, merge.run_length);
        int neighbour = min((long)(run ^ 1) * merge.run_length, (long)merge.entries);
        int low = 0, high = min(merge.entries - neighbour, merge.run_length);
        while (low < high) {
            int middle = low + (high - low) / 2;
            int rival = position_at(runs + start, neighbour + middle, step, merge.is_first_pass);
            if (is_better(X_LOAD(x[start + rival * step]), rival, value, position, merge.largest))
                low = middle + 1;
            else
                high = middle;
        }
        if (rank + low < merge.merged_length)
            merged[start + (run / 2 * merge.merged_length + rank + low) * step] = position;
    }
}
