/* The attributes that new operators get. */
#include "formats/paddle/lower/lowerer.h"

typedef void Encoder(Lowerer *lowerer, const Node *node, OpRecord *record);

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

/* The other operators that have a spelling have no attributes. */
static Encoder *const encoders[OP_COUNT] = {
    [OP_MERGE_AXES] = encode_merge_axes,
    [OP_TRANSPOSE] = encode_transpose,
    [OP_CONCAT] = encode_concat,
    [OP_STACK] = encode_stack,
    [OP_SLICE] = encode_slice,
    [OP_GATHER] = encode_gather,
    [OP_CAST] = encode_cast,
    [OP_SCALE] = encode_scale,
    [OP_ADD] = encode_binary,
    [OP_SUB] = encode_binary,
    [OP_MUL] = encode_binary,
    [OP_DIV] = encode_binary,
    [OP_POW] = encode_binary,
    [OP_MIN] = encode_binary,
    [OP_MAX] = encode_binary,
    [OP_REDUCE_SUM] = encode_reduce,
    [OP_REDUCE_MEAN] = encode_reduce,
    [OP_REDUCE_MAX] = encode_reduce,
    [OP_REDUCE_MIN] = encode_reduce,
    [OP_REDUCE_PROD] = encode_reduce,
    [OP_SOFTMAX] = encode_softmax,
    [OP_LOG_SOFTMAX] = encode_softmax,
    [OP_MATMUL] = encode_matmul,
    [OP_CONV] = encode_conv,
};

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
    if (!has_spelling(node->op.kind))
        return NULL;
    *signature = signature_of_kind(node->op.kind, lowerer->program->format);
    const char *type = spelled_type(lowerer->model, &node->op, (Value *[]){node_input(node, 0), node_input(node, 1)});
    const char *slot;
    OpRecord *record = new_record(lowerer, type, type);
    for (int i = 0; lowers_to_pir(lowerer) && (slot = signature_pir_input(lowerer->arena, *signature, i)); i++)
        slot_get(lowerer->arena, &record->inputs, slot);
    if (encoders[node->op.kind])
        encoders[node->op.kind](lowerer, node, record);
    inherit_notes(lowerer, node->origin, record);
    return record;
}
