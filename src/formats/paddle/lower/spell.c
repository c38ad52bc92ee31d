/* Which new operators Paddle can express, and under what type. */
#include "formats/paddle/lower/lowerer.h"

enum {
    MAX_KERNEL_RANK = 6, /* of most of Paddle's kernels that are not views */
    MAX_UNSQUEEZED_RANK = 8,
};

typedef struct Spelling {
    OpKind kind;
    bool (*accepts)(const Proposal *proposal); /* NULL for always */
} Spelling;

static const Value *operand(const Proposal *proposal, int index)
{
    return index < proposal->input_count ? proposal->inputs[index] : NULL;
}

static const Tensor *constant_operand(const Proposal *proposal, int index)
{
    return operand(proposal, index) ? operand(proposal, index)->constant : NULL;
}

static bool holds_zero(const Tensor *tensor)
{
    for (int64_t i = 0; i < tensor_count(tensor); i++)
        if (tensor_get_int(tensor, i) == 0)
            return true;
    return false;
}

/* On a tensor that is not empty, a literal 0 cannot run; on one that is, Paddle's 0 is literal. */
static bool accepts_reshape(const Proposal *proposal)
{
    const Tensor *target = constant_operand(proposal, RESHAPE_SHAPE);
    int64_t rank = meta_constant_count(&operand(proposal, RESHAPE_SHAPE)->meta);
    return rank >= 0 && rank <= PADDLE_MAX_RANK &&
           (proposal->op->reshape.zero != ZERO_COPIES || (target && !holds_zero(target)));
}

static bool accepts_squeeze(const Proposal *proposal)
{
    const Tensor *axes = constant_operand(proposal, SQUEEZE_AXES);
    return axes && (tensor_count(axes) > 0 || proposal->op->squeeze.lenient);
}

static bool accepts_unsqueeze(const Proposal *proposal)
{
    const Tensor *axes = constant_operand(proposal, UNSQUEEZE_AXES);
    if (!axes || operand(proposal, UNSQUEEZE_X)->meta.rank + tensor_count(axes) > MAX_UNSQUEEZED_RANK)
        return false;
    for (int64_t i = 0; i < tensor_count(axes) && !proposal->op->unsqueeze.sequential; i++)
        if (tensor_get_int(axes, i) <= (i ? tensor_get_int(axes, i - 1) : -1))
            return false;
    return true;
}

static bool accepts_transpose(const Proposal *proposal)
{
    return proposal->op->transpose.perm.count > 0;
}

static bool accepts_shape(const Proposal *proposal)
{
    const ShapeParams *shape = &proposal->op->shape;
    return shape->start == 0 && shape->end >= operand(proposal, 0)->meta.rank &&
           (shape->end == INT64_MAX || operand(proposal, 0)->meta.ranked) &&
           (shape->dtype == DTYPE_I32 || shape->dtype == DTYPE_I64);
}

static bool accepts_slice(const Proposal *proposal)
{
    const Tensor *axes = constant_operand(proposal, SLICE_AXES);
    const Tensor *steps = constant_operand(proposal, SLICE_STEPS);
    if (!axes || !constant_operand(proposal, SLICE_STARTS) || !constant_operand(proposal, SLICE_ENDS) ||
        (operand(proposal, SLICE_STEPS) && !steps))
        return false;
    for (int64_t i = 0; i < tensor_count(axes); i++)
        if (tensor_get_int(axes, i) < 0 || (steps && tensor_get_int(steps, i) != 1))
            return false;
    for (int i = 0; i < proposal->op->slice.drop_axes.count; i++)
        if (proposal->op->slice.drop_axes.items[i] < 0)
            return false;
    return true;
}

bool is_constant_pick(const Op *op, Value *const *inputs)
{
    if (op->kind != OP_GATHER || !inputs[GATHER_X]->meta.ranked || inputs[GATHER_X]->meta.rank > MAX_KERNEL_RANK)
        return false;
    const Tensor *index = inputs[GATHER_INDICES]->constant;
    return index && index->rank == 0 && tensor_get_int(index, 0) > INT32_MIN && tensor_get_int(index, 0) < INT32_MAX;
}

/* Paddle 2 has no negative indices. */
static bool accepts_gather(const Proposal *proposal)
{
    const Tensor *indices = constant_operand(proposal, GATHER_INDICES);
    if (is_constant_pick(proposal->op, proposal->inputs))
        return true;
    for (int64_t i = 0; indices && i < tensor_count(indices); i++)
        if (tensor_get_int(indices, i) < 0)
            return false;
    return indices && indices->rank == 1 && proposal->op->along.axis >= 0;
}

/* Paddle stretches the operand only, never the shape. */
static bool accepts_expand(const Proposal *proposal)
{
    const Meta *x = &operand(proposal, EXPAND_X)->meta;
    const Meta *shape = &operand(proposal, EXPAND_SHAPE)->meta;
    int64_t rank = meta_constant_count(shape);
    if (!shape->contents || rank < x->rank || rank > MAX_KERNEL_RANK)
        return false;
    for (int64_t i = 0; i < rank; i++) {
        Dim size = shape->contents[i];
        Dim own = i < rank - x->rank ? dim_constant(1) : x->dims[i - rank + x->rank];
        if (dim_is(size, 0) || (!dim_is(size, -1) && !dim_is(own, 1) && !dim_identical(own, size)))
            return false;
    }
    return true;
}

static bool accepts_cast(const Proposal *proposal)
{
    return dtype_code(proposal->op->cast.to) >= 0;
}

/* The factor and the bias are saved as floats. */
static bool accepts_scale(const Proposal *proposal)
{
    const ScaleParams *scale = &proposal->op->scale;
    return (float)scale->factor == scale->factor && (float)scale->bias == scale->bias;
}

static bool accepts_binary(const Proposal *proposal)
{
    DType dtype = operand(proposal, BINARY_A)->meta.dtype;
    return proposal->input_count == 2 && operand(proposal, BINARY_B)->meta.dtype == dtype && dtype != DTYPE_BOOL;
}

static bool accepts_reduce(const Proposal *proposal)
{
    const Tensor *axes = constant_operand(proposal, REDUCE_AXES);
    DType dtype = operand(proposal, REDUCE_X)->meta.dtype;
    return axes && tensor_count(axes) > 0 &&
           (dtype_is_float(dtype) || (dtype == DTYPE_I64 && proposal->op->kind != OP_REDUCE_MEAN));
}

static bool accepts_floats(const Proposal *proposal)
{
    return dtype_is_float(operand(proposal, 0)->meta.dtype);
}

static bool accepts_softmax(const Proposal *proposal)
{
    return accepts_floats(proposal) && !proposal->op->softmax.spans_rest;
}

static bool accepts_conv(const Proposal *proposal)
{
    const ConvParams *conv = &proposal->op->conv;
    return accepts_floats(proposal) && !operand(proposal, CONV_BIAS) &&
           operand(proposal, CONV_WEIGHTS)->meta.rank == 4 && conv->window.auto_pad == AUTO_PAD_NONE &&
           !conv->output_shape.count;
}

static const Spelling spellings[] = {
    {OP_IDENTITY},
    {OP_RESHAPE, accepts_reshape},
    {OP_SQUEEZE, accepts_squeeze},
    {OP_UNSQUEEZE, accepts_unsqueeze},
    {OP_MERGE_AXES},
    {OP_TRANSPOSE, accepts_transpose},
    {OP_SHAPE, accepts_shape},
    {OP_CONCAT},
    {OP_STACK},
    {OP_SLICE, accepts_slice},
    {OP_GATHER, accepts_gather},
    {OP_EXPAND, accepts_expand},
    {OP_CAST, accepts_cast},
    {OP_SCALE, accepts_scale},
    {OP_ADD, accepts_binary},
    {OP_SUB, accepts_binary},
    {OP_MUL, accepts_binary},
    {OP_DIV, accepts_binary},
    {OP_POW, accepts_binary},
    {OP_SQRT, accepts_floats},
    {OP_MIN, accepts_binary},
    {OP_MAX, accepts_binary},
    {OP_REDUCE_SUM, accepts_reduce},
    {OP_REDUCE_MEAN, accepts_reduce},
    {OP_REDUCE_MAX, accepts_reduce},
    {OP_REDUCE_MIN, accepts_reduce},
    {OP_REDUCE_PROD, accepts_reduce},
    {OP_SOFTMAX, accepts_softmax},
    {OP_LOG_SOFTMAX, accepts_softmax},
    {OP_MATMUL, accepts_floats},
    {OP_CONV, accepts_conv},
};

static const Spelling *spelling_of(OpKind kind)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (spellings[i].kind == kind)
            return &spellings[i];
    return NULL;
}

bool has_spelling(OpKind kind)
{
    return spelling_of(kind) != NULL;
}

/* Views and casts take any type. For the others, these are the ones that every device has kernels for. */
static bool has_kernel(const Op *op, const Meta *meta)
{
    DType dtype = meta->dtype;
    if (op_has_trait(op->kind, OP_VIEW | OP_READS_SHAPE))
        return dtype_code(dtype) >= 0 && meta->rank <= PADDLE_MAX_RANK;
    if (!meta->ranked || meta->rank > (op->kind == OP_TRANSPOSE ? MAX_UNSQUEEZED_RANK : MAX_KERNEL_RANK))
        return false;
    if (op->kind == OP_CAST)
        return dtype_code(dtype) >= 0;
    return dtype == DTYPE_F32 || dtype == DTYPE_F64 || dtype == DTYPE_I32 || dtype == DTYPE_I64 ||
           (dtype == DTYPE_BOOL && op_has_trait(op->kind, OP_MOVES));
}

const char *spelled_type(const Model *model, const Op *op, Value *const *inputs)
{
    ProgramFormat format = ((const PaddleSource *)model->source)->program.format;
    if (is_constant_pick(op, inputs))
        return "slice";
    if (op->kind == OP_SHAPE)
        return op->shape.dtype == DTYPE_I64 && format == FORMAT_PIR ? "shape64" : "shape";
    if (op->kind == OP_CONV && op->conv.group > 1 && dim_is(inputs[CONV_WEIGHTS]->meta.dims[1], 1))
        return "depthwise_conv2d";
    return name_at(model->arena, signature_types(signature_of_kind(op->kind, format), format), 0);
}

/* ProgramDesc's shape is int32. To read a new one as int64 takes a cast, which a rule has not counted. Fitting may
 * grow the graph, so its nodes, which have no rule, are free to. */
static bool needs_widened_shape(const Proposal *proposal)
{
    for (int i = 0; i < proposal->input_count; i++) {
        const Node *shape = operand(proposal, i) ? operand(proposal, i)->producer : NULL;
        if (shape && shape->op.kind == OP_SHAPE && shape->op.shape.dtype == DTYPE_I64 && shape->outputs[0]->created &&
            shape->rule && !op_is_sizing_operand(proposal->op->kind, i))
            return true;
    }
    return false;
}

const char *spell_node(const Model *model, const Proposal *proposal)
{
    const PaddleSource *source = model->source;
    bool is_pir = source->program.format == FORMAT_PIR;
    const Op *op = proposal->op;
    const Spelling *spelling = spelling_of(op->kind);
    if (proposal->output_count != 1 || !operand(proposal, 0) || (!is_pir && needs_widened_shape(proposal)))
        return NULL;
    for (int i = 0; i < proposal->input_count; i++)
        if (constant_operand(proposal, i) && !can_write_constant(source, constant_operand(proposal, i)))
            return NULL;
    if (op->kind == OP_CONSTANT)
        return is_pir ? "full" : "fill_constant";
    if (is_pir && op_has_trait(op->kind, OP_BROADCASTING) && op->broadcast.anchored)
        return NULL;
    if (!spelling || !has_kernel(op, &operand(proposal, 0)->meta) ||
        (spelling->accepts && !spelling->accepts(proposal)))
        return NULL;
    return spelled_type(model, op, proposal->inputs);
}
