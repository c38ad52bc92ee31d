/* Which new operators Paddle can express, and the attributes that they get. */
#include <string.h>

#include "formats/paddle/lower/lowerer.h"

enum {
    MAX_KERNEL_RANK = 6, /* of most of Paddle's kernels that are not views */
    MAX_UNSQUEEZED_RANK = 8,
};

typedef struct Encoding {
    OpKind kind;
    bool (*accepts)(const Proposal *proposal);                            /* NULL for always */
    void (*encode)(Lowerer *lowerer, const Node *node, OpRecord *record); /* NULL without attributes */
} Encoding;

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

static const char *by_format(const Lowerer *lowerer, const char *legacy, const char *pir)
{
    return lowers_to_pir(lowerer) ? pir : legacy;
}

/* A number that PIR takes as an operand, and ProgramDesc as an attribute. */
static void put_number(Lowerer *lowerer, const Node *node, OpRecord *record, const char *slot, const char *attribute,
                       DType dtype, double number)
{
    if (!lowers_to_pir(lowerer)) {
        attribute_set_float(lowerer->arena, record, attribute, dtype == DTYPE_F32 ? ATTRIBUTE_FLOAT : ATTRIBUTE_INT,
                            number);
        return;
    }
    Tensor tensor = tensor_allocate(lowerer->arena, dtype, &(int64_t){1}, 1);
    tensor_set_float(&tensor, 0, number);
    slot_set(lowerer->arena, &record->inputs, slot, locate_constant(lowerer, &tensor, setting_use(node), NULL));
}

static void encode_merge_axes(Lowerer *lowerer, const Node *node, OpRecord *record)
{
    attribute_set_int(lowerer->arena, record, "start_axis", ATTRIBUTE_INT, node->op.merge_axes.first);
    attribute_set_int(lowerer->arena, record, "stop_axis", ATTRIBUTE_INT, node->op.merge_axes.last);
}

static void encode_transpose(Lowerer *lowerer, const Node *node, OpRecord *record)
{
    attribute_set_ints(lowerer->arena, record, by_format(lowerer, "axis", "perm"), ATTRIBUTE_INTS,
                       node->op.transpose.perm);
}

static void encode_concat(Lowerer *lowerer, const Node *node, OpRecord *record)
{
    put_number(lowerer, node, record, "AxisTensor", "axis", DTYPE_I32, (double)node->op.along.axis);
}

static void encode_gather(Lowerer *lowerer, const Node *node, OpRecord *record)
{
    put_number(lowerer, node, record, "Axis", "axis", DTYPE_I32, (double)node->op.along.axis);
}

static void encode_stack(Lowerer *lowerer, const Node *node, OpRecord *record)
{
    attribute_set_int(lowerer->arena, record, "axis", ATTRIBUTE_INT, node->op.along.axis);
}

static void encode_slice(Lowerer *lowerer, const Node *node, OpRecord *record)
{
    AttributeType list = lowers_to_pir(lowerer) ? ATTRIBUTE_LONGS : ATTRIBUTE_INTS;
    int count = (int)tensor_count(node_input(node, SLICE_AXES)->constant);
    int64_t *is_static = ARENA_ARRAY(lowerer->arena, int64_t, count);
    for (int i = 0; i < count; i++)
        is_static[i] = 1;
    attribute_set_ints(lowerer->arena, record, "infer_flags", list, (IntList){is_static, count});
    attribute_set_ints(lowerer->arena, record, "decrease_axis", list, node->op.slice.drop_axes);
}

static void encode_cast(Lowerer *lowerer, const Node *node, OpRecord *record)
{
    if (!lowers_to_pir(lowerer))
        attribute_set_int(lowerer->arena, record, "in_dtype", ATTRIBUTE_DTYPE,
                          dtype_code(node_input(node, 0)->meta.dtype));
    attribute_set_int(lowerer->arena, record, by_format(lowerer, "out_dtype", "dtype"), ATTRIBUTE_DTYPE,
                      dtype_code(node->op.cast.to));
}

static void encode_scale(Lowerer *lowerer, const Node *node, OpRecord *record)
{
    put_number(lowerer, node, record, "ScaleTensor", "scale", DTYPE_F32, node->op.scale.factor);
    attribute_set_float(lowerer->arena, record, "bias", ATTRIBUTE_FLOAT, node->op.scale.bias);
    attribute_set_int(lowerer->arena, record, "bias_after_scale", ATTRIBUTE_BOOL, !node->op.scale.bias_first);
}

static void encode_binary(Lowerer *lowerer, const Node *node, OpRecord *record)
{
    if (!lowers_to_pir(lowerer))
        attribute_set_int(lowerer->arena, record, "axis", ATTRIBUTE_INT,
                          node->op.broadcast.anchored ? node->op.broadcast.axis : -1);
}

static void encode_reduce(Lowerer *lowerer, const Node *node, OpRecord *record)
{
    Arena *arena = lowerer->arena;
    attribute_set_int(arena, record, by_format(lowerer, "keep_dim", "keepdim"), ATTRIBUTE_BOOL,
                      node->op.reduce.keepdims);
    if (!lowers_to_pir(lowerer) || node->op.kind == OP_REDUCE_PROD)
        attribute_set_int(arena, record, "reduce_all", ATTRIBUTE_BOOL, false);
    if (lowers_to_pir(lowerer) && node->op.kind == OP_REDUCE_SUM)
        attribute_set_int(arena, record, "dtype", ATTRIBUTE_DTYPE, -1);
}

static void encode_softmax(Lowerer *lowerer, const Node *node, OpRecord *record)
{
    attribute_set_int(lowerer->arena, record, "axis", ATTRIBUTE_INT, node->op.softmax.axis);
}

static void encode_matmul(Lowerer *lowerer, const Node *node, OpRecord *record)
{
    const MatMulParams *matmul = &node->op.matmul;
    attribute_set_int(lowerer->arena, record, by_format(lowerer, "trans_x", "transpose_x"), ATTRIBUTE_BOOL,
                      matmul->transpose_a);
    attribute_set_int(lowerer->arena, record, by_format(lowerer, "trans_y", "transpose_y"), ATTRIBUTE_BOOL,
                      matmul->transpose_b);
}

static void encode_conv(Lowerer *lowerer, const Node *node, OpRecord *record)
{
    static const int64_t ones[] = {1, 1};
    Arena *arena = lowerer->arena;
    const ConvParams *conv = &node->op.conv;
    const Window *window = &conv->window;
    int64_t pairs[4] = {0};
    for (int i = 0; i < window->pads.count; i++)
        pairs[i % 2 * 2 + i / 2] = window->pads.items[i];
    bool is_symmetric = pairs[0] == pairs[1] && pairs[2] == pairs[3];
    attribute_set_ints(arena, record, "strides", ATTRIBUTE_INTS,
                       window->strides.count ? window->strides : (IntList){ones, 2});
    attribute_set_ints(arena, record, "paddings", ATTRIBUTE_INTS,
                       is_symmetric ? (IntList){pairs + 1, 2} : (IntList){pairs, 4});
    attribute_set_text(arena, record, "padding_algorithm", "EXPLICIT");
    attribute_set_ints(arena, record, "dilations", ATTRIBUTE_INTS,
                       window->dilations.count ? window->dilations : (IntList){ones, 2});
    attribute_set_int(arena, record, "groups", ATTRIBUTE_INT, conv->group);
    attribute_set_text(arena, record, "data_format", "NCHW");
}

static const Encoding encodings[] = {
    {OP_IDENTITY},
    {OP_RESHAPE, accepts_reshape},
    {OP_SQUEEZE, accepts_squeeze},
    {OP_UNSQUEEZE, accepts_unsqueeze},
    {OP_MERGE_AXES, NULL, encode_merge_axes},
    {OP_TRANSPOSE, accepts_transpose, encode_transpose},
    {OP_SHAPE, accepts_shape},
    {OP_CONCAT, NULL, encode_concat},
    {OP_STACK, NULL, encode_stack},
    {OP_SLICE, accepts_slice, encode_slice},
    {OP_GATHER, accepts_gather, encode_gather},
    {OP_EXPAND, accepts_expand},
    {OP_CAST, accepts_cast, encode_cast},
    {OP_SCALE, accepts_scale, encode_scale},
    {OP_ADD, accepts_binary, encode_binary},
    {OP_SUB, accepts_binary, encode_binary},
    {OP_MUL, accepts_binary, encode_binary},
    {OP_DIV, accepts_binary, encode_binary},
    {OP_POW, accepts_binary, encode_binary},
    {OP_SQRT, accepts_floats},
    {OP_MIN, accepts_binary, encode_binary},
    {OP_MAX, accepts_binary, encode_binary},
    {OP_REDUCE_SUM, accepts_reduce, encode_reduce},
    {OP_REDUCE_MEAN, accepts_reduce, encode_reduce},
    {OP_REDUCE_MAX, accepts_reduce, encode_reduce},
    {OP_REDUCE_MIN, accepts_reduce, encode_reduce},
    {OP_REDUCE_PROD, accepts_reduce, encode_reduce},
    {OP_SOFTMAX, accepts_softmax, encode_softmax},
    {OP_LOG_SOFTMAX, accepts_softmax, encode_softmax},
    {OP_MATMUL, accepts_floats, encode_matmul},
    {OP_CONV, accepts_conv, encode_conv},
};

static const Encoding *encoding_of(OpKind kind)
{
    for (size_t i = 0; i < COUNT_OF(encodings); i++)
        if (encodings[i].kind == kind)
            return &encodings[i];
    return NULL;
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

static const char *type_name(const Model *model, const Op *op, Value *const *inputs)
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
    const Encoding *encoding = encoding_of(op->kind);
    if (proposal->output_count != 1 || !operand(proposal, 0) || (!is_pir && needs_widened_shape(proposal)))
        return NULL;
    for (int i = 0; i < proposal->input_count; i++)
        if (constant_operand(proposal, i) && !can_write_constant(source, constant_operand(proposal, i)))
            return NULL;
    if (op->kind == OP_CONSTANT)
        return is_pir ? "full" : "fill_constant";
    if (is_pir && op_has_trait(op->kind, OP_BROADCASTING) && op->broadcast.anchored)
        return NULL;
    if (!encoding || !has_kernel(op, &operand(proposal, 0)->meta) ||
        (encoding->accepts && !encoding->accepts(proposal)))
        return NULL;
    return type_name(model, op, proposal->inputs);
}

static void inherit_notes(Lowerer *lowerer, const NodeSource *origin, OpRecord *record)
{
    for (size_t i = 0; origin && i < origin->record->attributes.count; i++) {
        const Attribute *attribute = &origin->record->attributes.items[i];
        if (name_in(attribute->name, ORIGIN_ATTRIBUTES))
            VECTOR_PUSH(lowerer->arena, &record->attributes, *attribute);
    }
}

OpRecord *encode_operator(Lowerer *lowerer, const Node *node, const Signature **signature)
{
    const Encoding *encoding = encoding_of(node->op.kind);
    if (!encoding)
        return NULL;
    *signature = signature_of_kind(node->op.kind, lowerer->program->format);
    const char *type = type_name(lowerer->model, &node->op, (Value *[]){node_input(node, 0), node_input(node, 1)});
    const char *slot;
    OpRecord *record = new_record(lowerer, type, type);
    for (int i = 0; lowers_to_pir(lowerer) && (slot = signature_pir_input(lowerer->arena, *signature, i)); i++)
        slot_get(lowerer->arena, &record->inputs, slot);
    if (encoding->encode)
        encoding->encode(lowerer, node, record);
    inherit_notes(lowerer, node->origin, record);
    return record;
}
