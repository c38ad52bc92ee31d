/* Applies updates at checked addresses. Those that may collide are in one lane, whose work-item takes them in order,
 * so that repeated indices give the same result on every device. */
KERNEL scatter(global const int *restrict addresses, global const Y_STORED *restrict updates,
               global Y_STORED *restrict y, const LaneArguments shape)
{
    FOR_EACH_ITEM (lane, shape.lanes) {
        int start = lane_start(lane, shape.length, shape.inner);
        for (int i = 0; i < shape.length; i++) {
            int update = start + i * shape.inner, address = addresses[update];
            y[address] = Y_STORE(COMBINE(Y_LOAD(y[address]), Y_LOAD(updates[update])));
        }
    }
}
