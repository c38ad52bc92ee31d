#include "op/geometry.h"

#include "op/optional.h"

AxisSplit split_at_axis(const Tensor *tensor, int64_t axis)
{
    if (tensor->rank == 0)
        return (AxisSplit){1, 1, 1};
    int index = axis_index(axis, tensor->rank);
    return (AxisSplit){tensor_span(tensor, 0, index), tensor->dims[index],
                       tensor_span(tensor, index + 1, tensor->rank)};
}

AxisSplit softmax_split(const SoftmaxParams *params, const Tensor *x)
{
    AxisSplit split = split_at_axis(x, params->axis);
    return params->spans_rest ? (AxisSplit){split.outer, split.length * split.inner, 1} : split;
}

void dense_strides(const Tensor *tensor, int64_t strides[MAX_RANK])
{
    int64_t stride = 1;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        strides[i] = stride;
        stride *= tensor->dims[i];
    }
}

void walk_append(Walk *walk, int64_t dim, int64_t stride0, int64_t stride1, int64_t stride2)
{
    if (dim == 1)
        return;
    const int64_t strides[WALK_OPERANDS] = {stride0, stride1, stride2};
    int last = walk->rank - 1;
    bool contiguous = true;
    for (int k = 0; k < WALK_OPERANDS; k++)
        contiguous &= walk->strides[k][last] == strides[k] * dim;
    if (contiguous || walk->dims[last] == 1) {
        walk->dims[last] *= dim;
    } else {
        last = walk->rank++;
        walk->dims[last] = dim;
    }
    for (int k = 0; k < WALK_OPERANDS; k++)
        walk->strides[k][last] = strides[k];
}

int64_t walk_count(const Walk *walk)
{
    int64_t count = 1;
    for (int i = 0; i < walk->rank; i++)
        count *= walk->dims[i];
    return count;
}

void walk_offsets(const Walk *walk, int64_t index, int64_t offsets[WALK_OPERANDS])
{
    for (int k = 0; k < WALK_OPERANDS; k++)
        offsets[k] = walk->starts[k];
    for (int i = walk->rank - 1; i >= 0 && index; i--) {
        int64_t position = index % walk->dims[i];
        index /= walk->dims[i];
        for (int k = 0; k < WALK_OPERANDS; k++)
            offsets[k] += position * walk->strides[k][i];
    }
}

/* The stride of |tensor| along |axis| of a shape in which its own axes begin at |first|. */
static int64_t broadcast_stride(const Tensor *tensor, int first, int axis)
{
    int own = axis - first;
    if (own < 0 || own >= tensor->rank || tensor->dims[own] == 1)
        return 0;
    return tensor_span(tensor, own + 1, tensor->rank);
}

Walk broadcast_walk(const BroadcastParams *params, const Tensor *inputs, int input_count, const Tensor *output)
{
    Walk walk = WALK_START;
    for (int axis = 0; axis < output->rank; axis++) {
        int64_t strides[WALK_OPERANDS] = {0};
        for (int k = 0; k < input_count; k++) {
            bool anchored = params && params->anchored && inputs[k].rank < output->rank;
            int first = anchored ? axis_index(params->axis, output->rank) : output->rank - inputs[k].rank;
            strides[k] = broadcast_stride(&inputs[k], first, axis);
        }
        walk_append(&walk, output->dims[axis], strides[0], strides[1], strides[2]);
    }
    return walk;
}

/* Entry |index| of an optional list of axes, which defaults to 0, 1, 2... */
static int listed_axis(const Tensor *axes, int64_t index, int rank)
{
    return axis_index(axes ? tensor_get_int(axes, index) : index, rank);
}

typedef struct AxisSlice {
    int64_t start, step, length;
} AxisSlice;

int64_t slice_bound(int64_t bound, int64_t dim, bool forwards)
{
    int64_t position = bound < 0 ? bound + dim : bound;
    return forwards ? smaller(larger(position, 0), dim) : smaller(larger(position, -1), dim - 1);
}

void shape_op_range(const ShapeParams *params, int rank, int *begin, int *end)
{
    *begin = (int)slice_bound(params->start, rank, true);
    *end = (int)larger(slice_bound(params->end, rank, true), *begin);
}

static AxisSlice slice_axis(int64_t dim, int64_t start, int64_t end, int64_t step)
{
    start = slice_bound(start, dim, step > 0);
    end = slice_bound(end, dim, step > 0);
    if (start < 0 && dim > 0)
        start = 0; /* going backwards, only the end may lie before the first element */
    if (step > 0 ? end <= start : end >= start)
        return (AxisSlice){start, step > 0 ? 1 : -1, 0};
    int64_t length = (end - start + (step > 0 ? -1 : 1)) / step + 1;
    return (AxisSlice){start, length == 1 ? 1 : step, length}; /* a huge step must not reach a stride */
}

static Walk slice_walk(const Op *op, const Tensor *inputs, int input_count, const Tensor *output)
{
    const Tensor *x = &inputs[SLICE_X];
    const Tensor *steps = operand_at(inputs, input_count, SLICE_STEPS);
    const Tensor *value = operand_at(inputs, input_count, SLICE_ASSIGNED);
    AxisSlice slices[MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++)
        slices[axis] = (AxisSlice){0, 1, x->dims[axis]};
    for (int64_t i = 0; i < tensor_count(&inputs[SLICE_STARTS]); i++) {
        int axis = listed_axis(operand_at(inputs, input_count, SLICE_AXES), i, x->rank);
        slices[axis] = slice_axis(x->dims[axis], tensor_get_int(&inputs[SLICE_STARTS], i),
                                  tensor_get_int(&inputs[SLICE_ENDS], i), steps ? tensor_get_int(steps, i) : 1);
    }
    uint32_t dropped = 0;
    for (int i = 0; x->rank && i < op->slice.drop_axes.count; i++)
        dropped |= 1U << axis_index(op->slice.drop_axes.items[i], x->rank);

    Walk walk = WALK_START;
    int part_rank = x->rank - __builtin_popcount(dropped);
    int part_axis = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t stride = tensor_span(x, axis + 1, x->rank);
        walk.starts[0] += slices[axis].start * stride;
        if (dropped >> axis & 1U)
            continue;
        int64_t length = value ? slices[axis].length : output->dims[part_axis];
        int64_t value_stride = value ? broadcast_stride(value, part_rank - value->rank, part_axis) : 0;
        walk_append(&walk, length, slices[axis].step * stride, value_stride, 0);
        part_axis++;
    }
    return walk;
}

/* |perm| may be NULL, to reverse the axes. */
static Walk transpose_walk(const Tensor *x, const int64_t *perm)
{
    Walk walk = WALK_START;
    for (int i = 0; i < x->rank; i++) {
        int axis = perm ? axis_index(perm[i], x->rank) : x->rank - 1 - i;
        walk_append(&walk, x->dims[axis], tensor_span(x, axis + 1, x->rank), 0, 0);
    }
    return walk;
}

static Walk tile_walk(const Tensor *x, const Tensor *output)
{
    Walk walk = WALK_START;
    int first = output->rank - x->rank;
    for (int axis = 0; axis < output->rank; axis++) {
        int64_t dim = axis < first ? 1 : x->dims[axis - first];
        walk_append(&walk, dim ? output->dims[axis] / dim : 0, 0, 0, 0);
        walk_append(&walk, dim, broadcast_stride(x, first, axis), 0, 0);
    }
    return walk;
}

/* Both operators transpose a view of x that has six axes. */
static Walk blocks_walk(const Op *op, const Tensor *x, const Tensor *output)
{
    static const int64_t perms[2][2][6] = {
        {{0, 3, 5, 1, 2, 4}, {0, 1, 3, 5, 2, 4}},
        {{0, 3, 4, 1, 5, 2}, {0, 1, 4, 2, 5, 3}},
    };
    int64_t block = op->blocks.blocksize;
    bool to_space = op->kind == OP_DEPTH_TO_SPACE;
    Tensor view = {.rank = 6, .dims = {x->dims[0], x->dims[1], output->dims[2], block, output->dims[3], block}};
    if (to_space) {
        view = (Tensor){.rank = 6, .dims = {x->dims[0], block, block, block, x->dims[2], x->dims[3]}};
        view.dims[op->blocks.channels_first ? 1 : 3] = output->dims[1];
    }
    return transpose_walk(&view, perms[to_space][op->blocks.channels_first]);
}

Walk movement_walk(const Op *op, const Tensor *inputs, int input_count, const Tensor *output)
{
    switch (op->kind) {
    case OP_TRANSPOSE:
        return transpose_walk(inputs, op->transpose.perm.count ? op->transpose.perm.items : NULL);
    case OP_EXPAND:
        return broadcast_walk(NULL, inputs, 1, output);
    case OP_TILE:
        return tile_walk(inputs, output);
    case OP_DEPTH_TO_SPACE:
    case OP_SPACE_TO_DEPTH:
        return blocks_walk(op, inputs, output);
    default:
        return slice_walk(op, inputs, input_count, output);
    }
}

void pad_amounts(const Tensor *inputs, int input_count, int64_t before[MAX_RANK], int64_t after[MAX_RANK])
{
    for (int axis = 0; axis < MAX_RANK; axis++)
        before[axis] = after[axis] = 0;
    int64_t count = tensor_count(&inputs[PAD_PADS]) / 2;
    for (int64_t i = 0; i < count; i++) {
        int axis = listed_axis(operand_at(inputs, input_count, PAD_AXES), i, inputs[PAD_X].rank);
        before[axis] = tensor_get_int(&inputs[PAD_PADS], i);
        after[axis] = tensor_get_int(&inputs[PAD_PADS], count + i);
    }
}

static int64_t floor_mod(int64_t value, int64_t period)
{
    return (value % period + period) % period;
}

/* Which of |length| elements stands at |position|, counted from the first of them. */
static int64_t repeated_source(PadMode mode, int64_t position, int64_t length)
{
    if (mode == PAD_WRAP)
        return floor_mod(position, length);
    if (mode == PAD_EDGE || length == 1)
        return smaller(larger(position, 0), length - 1);
    int64_t phase = floor_mod(position, 2 * (length - 1));
    return phase < length ? phase : 2 * (length - 1) - phase;
}

bool pad_sources(PadMode mode, int64_t dim, int64_t before, int64_t after, int64_t *sources)
{
    int64_t first = -larger(smaller(before, 0), -dim);
    int64_t kept = dim - first + larger(smaller(after, 0), -dim);
    if (kept <= 0 && mode != PAD_CONSTANT)
        return false;
    for (int64_t i = 0; i < before + after + dim; i++) {
        int64_t position = i - larger(before, 0);
        if (position >= 0 && position < kept)
            sources[i] = first + position;
        else
            sources[i] = mode == PAD_CONSTANT ? -1 : first + repeated_source(mode, position, kept);
    }
    return true;
}

uint32_t reduced_axes(const Op *op, const Tensor *inputs, int input_count)
{
    uint32_t all = (1U << inputs[0].rank) - 1;
    if (op->kind == OP_GLOBAL_MAX_POOL || op->kind == OP_GLOBAL_AVERAGE_POOL)
        return all & ~3U;
    const Tensor *axes = operand_at(inputs, input_count, REDUCE_AXES);
    if (!axes || tensor_count(axes) == 0 || inputs[0].rank == 0)
        return op->reduce.noop_with_empty_axes ? 0 : all;
    uint32_t listed = 0;
    for (int64_t i = 0; i < tensor_count(axes); i++)
        listed |= 1U << listed_axis(axes, i, inputs[0].rank);
    return listed;
}

Reduction reduction_geometry(const Tensor *x, uint32_t axes)
{
    Reduction reduction = {WALK_START, WALK_START};
    for (int axis = 0; axis < x->rank; axis++) {
        Walk *walk = axes >> axis & 1U ? &reduction.reduced : &reduction.kept;
        walk_append(walk, x->dims[axis], tensor_span(x, axis + 1, x->rank), 0, 0);
    }
    return reduction;
}

MatMulGeometry matmul_geometry(const MatMulParams *params, const Tensor *a, const Tensor *b)
{
    int64_t a_rows = a->rank > 1 ? a->dims[a->rank - 2] : 1;
    int64_t a_columns = a->dims[a->rank - 1];
    int64_t b_rows = b->dims[b->rank > 1 ? b->rank - 2 : 0];
    int64_t b_columns = b->rank > 1 ? b->dims[b->rank - 1] : 1;
    bool flip_a = params && params->transpose_a && a->rank > 1;
    bool flip_b = params && params->transpose_b && b->rank > 1;
    MatMulGeometry geometry = {
        .m = flip_a ? a_columns : a_rows,
        .n = flip_b ? b_rows : b_columns,
        .k = flip_a ? a_rows : a_columns,
        .a_row = flip_a ? 1 : a_columns,
        .a_depth = flip_a ? a_columns : 1,
        .b_depth = flip_b ? 1 : b_columns,
        .b_column = flip_b ? b_columns : 1,
        .batches = WALK_START,
    };
    int rank = a->rank > b->rank ? a->rank : b->rank;
    for (int axis = 0; axis < rank - 2; axis++) {
        int a_axis = axis - (rank - a->rank);
        int b_axis = axis - (rank - b->rank);
        int64_t a_dim = a_axis < 0 ? 1 : a->dims[a_axis];
        int64_t b_dim = b_axis < 0 ? 1 : b->dims[b_axis];
        walk_append(&geometry.batches, a_dim == 1 ? b_dim : a_dim, broadcast_stride(a, rank - a->rank, axis),
                    broadcast_stride(b, rank - b->rank, axis), 0);
    }
    return geometry;
}

/* The padding on both sides of an axis that leads from the input's size to the output's. */
static int64_t implied_padding(const Op *op, const WindowGeometry *window, int axis)
{
    int64_t reach = (window->kernel[axis] - 1) * window->dilations[axis] + 1;
    int64_t total = op->kind == OP_CONV_TRANSPOSE
                        ? (window->input[axis] - 1) * window->strides[axis] + reach +
                              item_or(op->conv.output_padding, axis, 0) - window->output[axis]
                        : (window->output[axis] - 1) * window->strides[axis] + reach - window->input[axis];
    return larger(total, 0);
}

WindowGeometry window_geometry(const Op *op, const Tensor *x, const Tensor *weights, const Tensor *output)
{
    const Window *given = weights ? &op->conv.window : &op->pool.window;
    bool pads_are_implied = given->auto_pad == AUTO_PAD_SAME_UPPER || given->auto_pad == AUTO_PAD_SAME_LOWER ||
                            (op->kind == OP_CONV_TRANSPOSE && op->conv.output_shape.count);
    WindowGeometry window = {.rank = x->rank - 2, .input_size = 1, .output_size = 1, .kernel_size = 1};
    for (int axis = 0; axis < window.rank; axis++) {
        window.input[axis] = x->dims[axis + 2];
        window.output[axis] = output->dims[axis + 2];
        window.kernel[axis] = weights ? weights->dims[axis + 2] : item_or(given->kernel, axis, 1);
        window.strides[axis] = item_or(given->strides, axis, 1);
        window.dilations[axis] = item_or(given->dilations, axis, 1);
        if (pads_are_implied) {
            int64_t total = implied_padding(op, &window, axis);
            window.pads_begin[axis] = given->auto_pad == AUTO_PAD_SAME_UPPER ? total / 2 : total - total / 2;
            window.pads_end[axis] = total - window.pads_begin[axis];
        } else if (given->auto_pad == AUTO_PAD_NONE) {
            window.pads_begin[axis] = item_or(given->pads, axis, 0);
            window.pads_end[axis] = item_or(given->pads, window.rank + axis, 0);
        }
        window.input_size *= window.input[axis];
        window.output_size *= window.output[axis];
        if (__builtin_mul_overflow(window.kernel_size, window.kernel[axis], &window.kernel_size))
            window.kernel_size = INT64_MAX; /* a pool's kernel is not the size of any tensor */
    }
    return window;
}

/* The corners are evenly spaced on the mel scale, which is a multiple of log(1 + hertz / 700). */
double mel_corner(const Tensor *inputs, int64_t index)
{
    const double knee = 700;
    double lowest = log1p(tensor_get_float(&inputs[MEL_LOWEST], 0) / knee);
    double highest = log1p(tensor_get_float(&inputs[MEL_HIGHEST], 0) / knee);
    double step = (highest - lowest) / (tensor_get_float(&inputs[MEL_BANDS], 0) + 2);
    double hertz = knee * expm1(lowest + (double)index * step);
    return hertz * (tensor_get_float(&inputs[MEL_DFT_LENGTH], 0) + 1) / tensor_get_float(&inputs[MEL_SAMPLE_RATE], 0);
}
