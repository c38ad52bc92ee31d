/* A work-item for each lane keeps the best k positions so far in a heap with the worst on top, and then sorts it. The
 * heap lives in the output. */
typedef struct Lane {
    global const X_STORED *x;
    global long *heap;
    int step;
} Lane;

/* NaN is the largest value, and of equal values the earlier is better. */
INLINE bool is_worse(Lane lane, int first, int second)
{
    X_VALUE a = X_LOAD(lane.x[first * lane.step]), b = X_LOAD(lane.x[second * lane.step]);
    bool less = a < b || (a == a && b != b), greater = a > b || (a != a && b == b);
    if (less == greater)
        return first > second;
    return LARGEST ? less : greater;
}

/* Puts |position| into the heap of |size|, where |slot| is vacant. */
INLINE void sift_down(Lane lane, int slot, int size, int position)
{
    while (slot < size / 2) {
        int child = 2 * slot + 1;
        if (child + 1 < size && is_worse(lane, lane.heap[(child + 1) * lane.step], lane.heap[child * lane.step]))
            child++;
        if (!is_worse(lane, lane.heap[child * lane.step], position))
            break;
        lane.heap[slot * lane.step] = lane.heap[child * lane.step];
        slot = child;
    }
    lane.heap[slot * lane.step] = position;
}

KERNEL top_k(const int k, global const X_STORED *restrict x, global X_STORED *restrict values,
             global long *restrict indices, const LaneArguments shape)
{
    FOR_EACH_ITEM (index, shape.lanes) {
        int output = lane_start(index, k, shape.inner);
        Lane lane = {x + lane_start(index, shape.length, shape.inner), indices + output, shape.inner};
        for (int position = k - 1; position >= 0; position--)
            sift_down(lane, position, k, position);
        for (int position = k; position < shape.length; position++)
            if (is_worse(lane, lane.heap[0], position))
                sift_down(lane, 0, k, position);
        for (int last = k - 1; last >= 0; last--) {
            int worst = lane.heap[0];
            sift_down(lane, 0, last, lane.heap[last * lane.step]);
            lane.heap[last * lane.step] = worst;
            values[output + last * lane.step] = lane.x[worst * lane.step];
        }
    }
}
