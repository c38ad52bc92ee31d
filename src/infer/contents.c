/* The contents of small integer tensors, through the operators that make or move them. */
#include "infer/concrete.h"
#include "infer/rules.h"
#include "infer/state.h"
#include "op/geometry.h"

Tensor meta_as_tensor(const Meta *meta)
{
    Tensor tensor = {.dtype = meta->dtype, .rank = meta->rank};
    for (int axis = 0; axis < meta->rank; axis++)
        tensor.dims[axis] = meta->dims[axis].offset;
    return tensor;
}

const Tensor *infer_concrete_operands(Infer *in, const Op *op)
{
    Tensor *tensors = ARENA_ARRAY(in->scratch, Tensor, in->input_count);
    for (int i = 0; i < in->input_count; i++) {
        const Meta *meta = in->inputs[i];
        if (!meta)
            continue;
        size_t bytes;
        tensors[i] = meta_as_tensor(meta);
        if (meta_constant_count(meta) < 0 || meta->dtype == DTYPE_UNKNOWN ||
            !tensor_checked_size(meta->dtype, tensors[i].dims, meta->rank, &bytes))
            return NULL;
        if (!op_is_sizing_operand(op->kind, i))
            continue;
        IntList items;
        if (!infer_constants(in, i, &items))
            return NULL;
        tensors[i].dtype = DTYPE_I64;
        tensors[i].data = arena_copy(in->scratch, items.items, (size_t)items.count * sizeof(int64_t));
    }
    /* The index arithmetic that follows is the kernels', and needs the same check. */
    Diag ignored;
    Tensor *outputs = ARENA_ARRAY(in->scratch, Tensor, in->output_count);
    Status status = infer_concrete(in->scratch, &ignored, op, tensors, in->input_count, outputs, in->output_count);
    if (status != STATUS_OK || (in->output_count == 1 && tensor_count(outputs) != meta_constant_count(in->outputs)))
        return NULL;
    return tensors;
}

/* An operand of which nothing is known lends its symbols only when it is as short as a shape. */
static Dim moved_element(Infer *in, int operand, int64_t index)
{
    const Meta *meta = in->inputs[operand];
    int64_t count = meta_constant_count(meta);
    if (index < 0 || index >= count)
        return DIM_UNKNOWN;
    return meta->contents || meta->constant || count <= MAX_RANK ? infer_element(in, operand, index) : DIM_UNKNOWN;
}

/* The position that a constant index means along an axis, or -1. */
static int64_t resolve_index(Infer *in, int64_t at, int64_t length)
{
    Dim index = moved_element(in, GATHER_INDICES, at);
    if (!dim_is_constant(index) || index.offset < -length || index.offset >= length)
        return -1;
    return index.offset < 0 ? index.offset + length : index.offset;
}

static void copy_operand(Infer *in, int64_t count, Dim *contents)
{
    for (int64_t i = 0; i < count; i++)
        contents[i] = moved_element(in, 0, i);
}

static void walk_contents(Infer *in, const Op *op, const Tensor *operands, const Tensor *output, Dim *contents)
{
    Walk walk = movement_walk(op, operands, in->input_count, output);
    if (op->kind == OP_SLICE_ASSIGN)
        copy_operand(in, tensor_count(output), contents);
    for (int64_t i = 0; i < walk_count(&walk); i++) {
        int64_t offsets[WALK_OPERANDS];
        walk_offsets(&walk, i, offsets);
        if (op->kind == OP_SLICE_ASSIGN)
            contents[offsets[0]] = moved_element(in, SLICE_ASSIGNED, offsets[1]);
        else
            contents[i] = moved_element(in, 0, offsets[0]);
    }
}

static void join_contents(Infer *in, const Op *op, const Tensor *operands, const Tensor *output, Dim *contents)
{
    int64_t outer = split_at_axis(output, op->along.axis).outer;
    for (int64_t row = 0; row < outer; row++) {
        for (int i = 0; i < in->input_count; i++) {
            int64_t run = tensor_count(&operands[i]) / outer;
            for (int64_t j = 0; j < run; j++)
                *contents++ = moved_element(in, i, row * run + j);
        }
    }
}

static void gather_contents(Infer *in, const Op *op, const Tensor *operands, const Tensor *output, Dim *contents)
{
    AxisSplit x = split_at_axis(&operands[GATHER_X], op->along.axis);
    int64_t index_count = tensor_count(&operands[GATHER_INDICES]);
    for (int64_t i = 0; i < tensor_count(output); i++) {
        int64_t position = resolve_index(in, i / x.inner % index_count, x.length);
        if (position >= 0)
            contents[i] =
                moved_element(in, GATHER_X, (i / x.inner / index_count * x.length + position) * x.inner + i % x.inner);
    }
}

/* The offset in the data that element |at| of the gathered or scattered values has, or -1. */
static int64_t addressed_offset(Infer *in, const Op *op, const Tensor *operands, int64_t at)
{
    const Tensor *x = &operands[GATHER_X];
    const Tensor *indices = &operands[GATHER_INDICES];
    int64_t strides[MAX_RANK], offset = 0;
    dense_strides(x, strides);
    if (op->kind == OP_GATHER_ELEMENTS || op->kind == OP_SCATTER_ELEMENTS) {
        int along = axis_index(op->kind == OP_GATHER_ELEMENTS ? op->along.axis : op->scatter.axis, x->rank);
        int64_t position = resolve_index(in, at, x->dims[along]);
        for (int axis = x->rank - 1; axis >= 0; at /= indices->dims[axis--])
            offset += (axis == along ? position : at % indices->dims[axis]) * strides[axis];
        return position < 0 ? -1 : offset;
    }
    int length = (int)indices->dims[indices->rank - 1];
    int64_t run = tensor_span(x, length, x->rank);
    for (int axis = 0; axis < length; axis++) {
        int64_t position = resolve_index(in, at / run * length + axis, x->dims[axis]);
        if (position < 0)
            return -1;
        offset += position * strides[axis];
    }
    return offset + at % run;
}

static void pick_contents(Infer *in, const Op *op, const Tensor *operands, const Tensor *output, Dim *contents)
{
    if (op->kind == OP_GATHER_ND && op->gather_nd.batch_dims)
        return;
    for (int64_t i = 0; i < tensor_count(output); i++)
        contents[i] = moved_element(in, GATHER_X, addressed_offset(in, op, operands, i));
}

static void scatter_contents(Infer *in, const Op *op, const Tensor *operands, const Tensor *output, Dim *contents)
{
    int64_t sources[MAX_CONTENTS] = {0}; /* for each element, 1 + the update that replaces it */
    if (op->scatter.reduction != SCATTER_REPLACE || tensor_count(&operands[SCATTER_UPDATES]) > MAX_CONTENTS)
        return;
    for (int64_t i = 0; i < tensor_count(&operands[SCATTER_UPDATES]); i++) {
        int64_t offset = addressed_offset(in, op, operands, i);
        if (offset < 0 || sources[offset]) /* which of two updates wins is not defined */
            return;
        sources[offset] = i + 1;
    }
    for (int64_t i = 0; i < tensor_count(output); i++)
        contents[i] = sources[i] ? moved_element(in, SCATTER_UPDATES, sources[i] - 1) : moved_element(in, SCATTER_X, i);
}

static void pad_contents(Infer *in, const Op *op, const Tensor *operands, const Tensor *output, Dim *contents)
{
    int64_t before[MAX_RANK], after[MAX_RANK];
    const Meta *value = infer_input(in, PAD_VALUE);
    if (op->pad.mode != PAD_CONSTANT || output->rank != 1 || (value && value->dtype != output->dtype))
        return;
    pad_amounts(operands, in->input_count, before, after);
    for (int64_t i = 0; i < output->dims[0]; i++) {
        if (i >= before[0] && i - before[0] < operands[PAD_X].dims[0])
            contents[i] = moved_element(in, PAD_X, i - before[0]);
        else
            contents[i] = value ? moved_element(in, PAD_VALUE, 0) : DIM_ZERO;
    }
}

/* For an output that is not empty, and operands that have passed infer_concrete(). */
typedef void Mover(Infer *in, const Op *op, const Tensor *operands, const Tensor *output, Dim *contents);

static Mover *const movers[OP_COUNT] = {
    [OP_TRANSPOSE] = walk_contents,
    [OP_SLICE] = walk_contents,
    [OP_SLICE_ASSIGN] = walk_contents,
    [OP_EXPAND] = walk_contents,
    [OP_TILE] = walk_contents,
    [OP_CONCAT] = join_contents,
    [OP_STACK] = join_contents,
    [OP_GATHER] = gather_contents,
    [OP_GATHER_ELEMENTS] = pick_contents,
    [OP_GATHER_ND] = pick_contents,
    [OP_SCATTER_ELEMENTS] = scatter_contents,
    [OP_SCATTER_ND] = scatter_contents,
    [OP_PAD] = pad_contents,
};

static void shape_contents(Infer *in, const Op *op, Dim *contents)
{
    const Meta *x = in->inputs[0];
    int begin, end;
    shape_op_range(&op->shape, x->rank, &begin, &end);
    for (int axis = begin; axis < end; axis++)
        contents[axis - begin] = fit_element(in, x->dims[axis], in->outputs->dtype);
}

static void range_contents(Infer *in, int64_t count, Dim *contents)
{
    Dim step = infer_element(in, RANGE_DELTA, 0);
    contents[0] = infer_element(in, RANGE_START, 0);
    for (int64_t i = 1; i < count; i++)
        contents[i] = dim_add(in->dims, contents[i - 1], step);
}

static void fill_contents(Infer *in, const Op *op, Dim *contents)
{
    Tensor output = meta_as_tensor(in->outputs);
    int64_t count = tensor_count(&output);
    if (op_has_trait(op->kind, OP_VIEW)) {
        copy_operand(in, count, contents);
    } else if (op_has_trait(op->kind, OP_ELEMENTWISE | OP_BROADCASTING) || op->kind == OP_CAST_LIKE) {
        compute_elementwise(in, op, contents);
    } else if (op_has_trait(op->kind, OP_REDUCES)) {
        compute_reduction(in, op, contents);
    } else if (movers[op->kind]) {
        const Tensor *operands = infer_concrete_operands(in, op);
        if (operands)
            movers[op->kind](in, op, operands, &output, contents);
    } else if (op->kind == OP_SHAPE) {
        shape_contents(in, op, contents);
    } else if (op->kind == OP_SIZE && in->inputs[0]->ranked) {
        contents[0] = infer_count(in, in->inputs[0]);
    } else if (op->kind == OP_RANGE) {
        range_contents(in, count, contents);
    } else if (op->kind == OP_PACK || op->kind == OP_CONSTANT_OF_SHAPE) {
        for (int i = 0; i < count; i++)
            contents[i] = moved_element(in, op->kind == OP_PACK ? i : FILL_VALUE, 0);
    }
}

static Dim *start_contents(Infer *in, Meta *out)
{
    Dim *contents = ARENA_ARRAY(in->scratch, Dim, meta_constant_count(out));
    for (int64_t i = 0; i < meta_constant_count(out); i++)
        contents[i] = DIM_UNKNOWN;
    out->contents = contents;
    return contents;
}

static void split_contents(Infer *in, const Op *op)
{
    if (!in->inputs[SPLIT_X]->contents || meta_constant_count(in->inputs[SPLIT_X]) == 0)
        return;
    Tensor whole = meta_as_tensor(in->inputs[SPLIT_X]);
    AxisSplit x = split_at_axis(&whole, op->split.axis);
    int64_t start = 0;
    for (int i = 0; i < in->output_count && meta_can_hold_contents(&in->outputs[i]); i++) {
        int64_t run = meta_constant_count(&in->outputs[i]) / x.outer;
        Dim *contents = start_contents(in, &in->outputs[i]);
        for (int64_t j = 0; j < run * x.outer; j++)
            contents[j] = moved_element(in, SPLIT_X, j / run * x.length * x.inner + start + j % run);
        start += run;
    }
}

void infer_contents(Infer *in, const Op *op)
{
    if (op->kind == OP_SPLIT) {
        split_contents(in, op);
    } else if (meta_can_hold_contents(in->outputs)) {
        Dim *contents = start_contents(in, in->outputs);
        if (meta_constant_count(in->outputs) > 0)
            fill_contents(in, op, contents);
    }
}
