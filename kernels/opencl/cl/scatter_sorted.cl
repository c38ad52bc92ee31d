/* Applies the updates in a stretch of |order|, which lists those of each lane by address and then as they were given.
 * The first work-item at an address takes all of its updates in that order, and the others do nothing. */
KERNEL scatter_sorted(global const int *restrict addresses, global const Y_STORED *restrict updates,
                      global Y_STORED *restrict y, global const int *restrict order, const StretchArguments stretch)
{
    const int step = stretch.shape.inner, order_step = stretch.order_inner;
    FOR_EACH_ITEM (item, stretch.shape.lanes * (stretch.end - stretch.first)) {
        int outer = item;
        int across = split_off_by(&outer, step);
        int i = stretch.first + split_off_by(&outer, stretch.end - stretch.first);
        int start = outer * stretch.shape.length * step + across;
        global const int *sorted = order + outer * stretch.shape.length * order_step + min(across, order_step - 1);

        int address = addresses[start + sorted[i * order_step] * step];
        if (i > stretch.first && addresses[start + sorted[(i - 1) * order_step] * step] == address)
            continue;
        Y_STORED result = y[address];
        for (; i < stretch.end; i++) {
            int update = start + sorted[i * order_step] * step;
            if (addresses[update] != address)
                break;
            result = Y_STORE(COMBINE(Y_LOAD(result), Y_LOAD(updates[update])));
        }
        y[address] = result;
    }
}
