/* Pools: a work-item for each output. */

/* The inputs that a window covers along one axis, and how many taps count towards an average. */
typedef struct Reach {
    int first, end, step, weight;
} Reach;

/* How many of a window's taps lie below |limit|. */
INLINE int taps_below(const WindowAxis *axis, int start, int limit)
{
    int taps = axis->dilation == 1 ? limit - start : (limit - start + axis->dilation - 1) / axis->dilation;
    return clamp(taps, 0, axis->taps.value);
}

INLINE Reach reach_of(const WindowAxis *axis, int output, bool counts_padding)
{
    if (IS_ADAPTIVE) {
        int first = (long)output * axis->input / axis->output.value;
        int end = ((long)(output + 1) * axis->input + axis->output.value - 1) / axis->output.value;
        Reach reach = {first, end, 1, end - first};
        return reach;
    }
    int start = output * axis->stride - axis->pad_begin;
    int skipped = taps_below(axis, start, 0), inside = taps_below(axis, start, axis->input);
    Reach reach = {start + skipped * axis->dilation, start + inside * axis->dilation, axis->dilation,
                   counts_padding ? taps_below(axis, start, axis->input + axis->pad_end) : inside - skipped};
    return reach;
}

INLINE X_VALUE raise(X_VALUE x, float exponent)
{
#if TAKES_NORM
    return PASTE(power_, X_VALUE)(fabs(x), exponent);
#else
    return x;
#endif
}

/* A window that lies wholly in the padding has the lowest finite number as its maximum, and 0 as its average. */
INLINE X_VALUE finish_window(X_VALUE total, float power, const Reach *slices, const Reach *rows, const Reach *columns)
{
#if TAKES_NORM
    return power == 2 ? sqrt(total) : pow(total, 1 / (X_VALUE)power);
#elif TAKES_MAX
    bool is_empty = slices->first >= slices->end || rows->first >= rows->end || columns->first >= columns->end;
    return is_empty ? LOWEST_FINITE : total;
#else
    X_VALUE weight = (X_VALUE)slices->weight * rows->weight * columns->weight;
    return weight > 0 ? total / weight : 0;
#endif
}

KERNEL pool(const PoolArguments pool, global const X_STORED *restrict x, global Y_STORED *y, global long *indices)
{
    const WindowAxis *axes = pool.window.axes;
    FOR_EACH_ITEM (index, pool.count) {
        int plane = index;
        Point output = split_off_output(&plane, &pool.window);
        Reach slices = reach_of(&axes[0], output.z, pool.counts_padding);
        Reach rows = reach_of(&axes[1], output.y, pool.counts_padding);
        Reach columns = reach_of(&axes[2], output.x, pool.counts_padding);
        int plane_start = plane * axes[0].input * axes[1].input * axes[2].input;

        X_VALUE total = IDENTITY;
        int best = -1;
        for (int slice = slices.first; slice < slices.end; slice += slices.step) {
            for (int row = rows.first; row < rows.end; row += rows.step) {
                KEEP_ROLLED
                for (int column = columns.first; column < columns.end; column += columns.step) {
                    int address = plane_start + (slice * axes[1].input + row) * axes[2].input + column;
                    X_VALUE element = raise(X_LOAD(x[address]), pool.power);
                    if (HAS_INDICES && (best < 0 || element > total || element != element))
                        best = pool.column_major_indices
                                   ? plane_start + (column * axes[1].input + row) * axes[0].input + slice
                                   : address;
                    total = COMBINE(total, element);
                }
            }
        }
        y[index] = Y_STORE(finish_window(total, pool.power, &slices, &rows, &columns));
        if (HAS_INDICES)
            indices[index] = best < 0 ? plane_start - 1 : best;
    }
}
