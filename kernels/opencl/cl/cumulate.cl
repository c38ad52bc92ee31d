/* Running sums or products: a work-item for each lane. */
KERNEL cumulate(const CumulateArguments shape, FAULT_PARAMETERS, global const AXIS_STORED *restrict given_axis,
                global const X_STORED *restrict x, global X_STORED *restrict y)
{
    int axis = checked_index(FAULT, *given_axis, shape.rank);
    int length = shape.dims[axis], inner = 1;
    for (int i = axis + 1; i < shape.rank; i++)
        inner *= shape.dims[i];
    FOR_EACH_ITEM (lane, shape.count / length) {
        int start = lane_start(lane, length, inner);
        X_VALUE total = IDENTITY;
        for (int i = 0; i < length; i++) {
            int address = start + (shape.reverse ? length - 1 - i : i) * inner;
            X_VALUE next = COMBINE(total, X_LOAD(x[address]));
            y[address] = X_STORE(shape.exclusive ? total : next);
            total = next;
        }
    }
}
