/* Running sums or products, with a work-item for each block of a lane. Lanes of several blocks take three launches: for
 * the total of each block, for what the blocks before each carry into it, and for the results. */

/* About the square root of the length, so that neither a block nor the list of blocks is long. */
INLINE int block_length(const CumulateArguments *scan, int length)
{
    int block = scan->shortest_block;
    while ((long)block * block < length)
        block *= 2;
    return block;
}

INLINE void find_carries(global X_VALUE *totals, int lanes, int blocks)
{
    FOR_EACH_ITEM (lane, lanes) {
        X_VALUE carry = IDENTITY;
        for (int block = 0; block < blocks; block++) {
            X_VALUE total = totals[block * lanes + lane];
            totals[block * lanes + lane] = carry;
            carry = COMBINE(carry, total);
        }
    }
}

KERNEL cumulate(const CumulateArguments scan, FAULT_PARAMETERS, global const AXIS_STORED *restrict given_axis,
                global const X_STORED *restrict x, global X_STORED *restrict y, global X_VALUE *restrict totals)
{
    const int axis = checked_index(FAULT, *given_axis, scan.rank);
    int length = 1, inner = 1;
    UNROLL
    for (int i = 0; i < MAX_GRID_RANK; i++) {
        length = i == axis ? scan.dims[i] : length;
        inner *= i > axis && i < scan.rank ? scan.dims[i] : 1;
    }
    const int lanes = scan.count / length, span = block_length(&scan, length), blocks = (length - 1) / span + 1;
    if (blocks == 1 && scan.step != CUMULATE_RESULTS)
        return;
    if (scan.step == CUMULATE_CARRIES) {
        find_carries(totals, lanes, blocks);
        return;
    }
    FOR_EACH_ITEM (item, lanes * blocks) {
        int block = item;
        int start = lane_start(split_off_by(&block, lanes), length, inner);
        X_VALUE total = scan.step == CUMULATE_RESULTS && block > 0 ? totals[item] : IDENTITY;
        for (int i = block * span, end = i + min(span, length - i); i < end; i++) {
            int address = start + (scan.reverse ? length - 1 - i : i) * inner;
            X_VALUE next = COMBINE(total, X_LOAD(x[address]));
            if (scan.step == CUMULATE_RESULTS)
                y[address] = X_STORE(scan.exclusive ? total : next);
            total = next;
        }
        if (scan.step == CUMULATE_TOTALS)
            totals[item] = total;
    }
}
