/* Pooling over windows of any rank. */
#include <math.h>

#include "kernels/cpu/extent.h"
#include "kernels/cpu/general.h"

typedef struct Pool {
    const KernelCall *call;
    int rank;
    const int64_t *input_dims, *output_dims;
    int64_t steps[MAX_RANK];   /* between taps, in a plane */
    int64_t strides[MAX_RANK]; /* between elements */
    Extent *extents[MAX_RANK]; /* by output position */
    bool takes_max;
    double power; /* of LpPool; otherwise 0 */
} Pool;

typedef struct Total {
    double value;
    int64_t best; /* where in the plane a maximum is, or -1 */
} Total;

static Extent adaptive_extent(int64_t input, int64_t output, int64_t position)
{
    int64_t first = position * input / output;
    int64_t count = ((position + 1) * input + output - 1) / output - first;
    return (Extent){.first = first, .count = count, .divisor = count};
}

static void add_row(const Pool *pool, const double *plane, int64_t at, int64_t step, int64_t count, Total *total)
{
    for (int64_t i = 0; i < count; i++, at += step) {
        if (!pool->takes_max)
            total->value += pool->power ? pow(fabs(plane[at]), pool->power) : plane[at];
        else if (total->best < 0 || plane[at] > total->value || isnan(plane[at]))
            *total = (Total){plane[at], at};
    }
}

static void add_window(const Pool *pool, const double *plane, const Extent *window, int axis, int64_t at, Total *total)
{
    at += window[axis].first * pool->strides[axis];
    if (axis == pool->rank - 1) {
        add_row(pool, plane, at, pool->steps[axis], window[axis].count, total);
        return;
    }
    for (int64_t i = 0; i < window[axis].count; i++)
        add_window(pool, plane, window, axis + 1, at + i * pool->steps[axis], total);
}

/* A window that lies wholly in the padding has the lowest finite number as its maximum, and 0 as its average. */
static double finish_window(const Pool *pool, Total total, double divisor)
{
    DType dtype = pool->call->outputs[0].dtype;
    if (pool->takes_max && total.best < 0)
        return dtype_is_float(dtype) ? -dtype_largest_finite(dtype) : (double)dtype_lowest(dtype);
    if (pool->takes_max)
        return total.value;
    if (pool->power)
        return pow(total.value, 1 / pool->power);
    return divisor ? total.value / divisor : 0;
}

static void pool_plane(const LineMap *map, int64_t index, const double *plane, double *result)
{
    const Pool *pool = map->context;
    const Tensor *indices = call_output(pool->call, POOL_OUT_INDICES);
    int64_t position[MAX_RANK] = {0};
    for (int64_t i = 0; i < map->output_length; i++) {
        Extent window[MAX_RANK];
        double divisor = 1;
        for (int axis = 0; axis < pool->rank; axis++) {
            window[axis] = pool->extents[axis][position[axis]];
            divisor *= (double)window[axis].divisor;
        }
        Total total = {0, -1};
        add_window(pool, plane, window, 0, 0, &total);
        result[i] = finish_window(pool, total, divisor);
        if (indices) {
            bool flips = pool->call->op->pool.column_major_indices && total.best >= 0;
            int64_t best = flips ? column_major_index(pool->input_dims, pool->rank, total.best) : total.best;
            tensor_set_int(indices, index * map->output_length + i, index * map->split.length + best);
        }
        for (int axis = pool->rank - 1; axis >= 0 && ++position[axis] == pool->output_dims[axis]; axis--)
            position[axis] = 0;
    }
}

Status run_pool(const KernelCall *call)
{
    const Tensor *x = &call->inputs[0];
    const Tensor *output = &call->outputs[0];
    OpKind kind = call->op->kind;
    bool adaptive = kind == OP_ADAPTIVE_MAX_POOL || kind == OP_ADAPTIVE_AVERAGE_POOL;
    WindowGeometry window = window_geometry(call->op, x, NULL, output);
    Pool pool = {call, window.rank, window.input, window.output};
    pool.takes_max = kind == OP_MAX_POOL || kind == OP_ADAPTIVE_MAX_POOL;
    pool.power = kind == OP_LP_POOL ? (double)call->op->pool.p : 0;
    for (int axis = 0; axis < window.rank; axis++) {
        pool.strides[axis] = tensor_span(x, axis + 3, x->rank);
        pool.steps[axis] = pool.strides[axis] * (adaptive ? 1 : smaller(window.dilations[axis], window.input[axis]));
        pool.extents[axis] = ARENA_ARRAY(call->scratch, Extent, window.output[axis]);
        for (int64_t i = 0; i < window.output[axis]; i++)
            pool.extents[axis][i] = adaptive ? adaptive_extent(window.input[axis], window.output[axis], i)
                                             : window_extent(&window, axis, i, call->op->pool.count_include_pad);
    }
    AxisSplit planes = {tensor_span(x, 0, 2), window.input_size, 1};
    map_lines(call, (LineMap){x, output, planes, window.output_size, pool_plane, &pool});
    return STATUS_OK;
}
