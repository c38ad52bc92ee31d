#include "formats/onnx/encode.h"

#include "formats/onnx/decode.h"
#include "formats/onnx/parameters.h"

enum {
    FIRST_OPSET_WITH_ANY_CONSTANT = 9,
    FIRST_OPSET_WITH_NEGATIVE_INDICES = 11,
    FIRST_OPSET_WITH_BF16 = 13,
    FIRST_OPSET_WITH_NUM_OUTPUTS = 18,
    FIRST_OPSET_WITH_WRAP = 19,
    MAX_ADDED_ATTRIBUTES = 12, /* no row has more */
};

/* A node that a rule asks for. */
typedef struct Request {
    int64_t opset;
    const Op *op;
    Value *const *operands;
    int operand_count, output_count;
} Request;

static int64_t opset_of(const Model *model)
{
    return ((const OnnxSource *)model->source)->opset;
}

static const Value *operand(const Request *request, int index)
{
    return index < request->operand_count ? request->operands[index] : NULL;
}

static DType dtype_of(const Value *value)
{
    return value->constant ? value->constant->dtype : value->meta.dtype;
}

/* Whether |value| is an integer constant with an element outside [low, high]. */
static bool holds_outside(const Value *value, int64_t low, int64_t high)
{
    const Tensor *tensor = value ? value->constant : NULL;
    for (int64_t i = 0; tensor && dtype_is_integer(tensor->dtype) && i < tensor_count(tensor); i++)
        if (tensor_get_int(tensor, i) < low || tensor_get_int(tensor, i) > high)
            return true;
    return false;
}

static bool fits_attribute(const OnnxAttribute *attribute, const Tensor *tensor)
{
    if (!tensor || !dtype_is_computable(tensor->dtype))
        return false;
    int64_t count = tensor_count(tensor);
    if (attribute->role == ROLE_INTS_OPERAND)
        return dtype_is_integer(tensor->dtype) && count > 0;
    if (attribute->role == ROLE_FLOATS_OPERAND)
        return tensor->dtype == DTYPE_F32;
    if (attribute->role == ROLE_FLOAT_OPERAND)
        return count == 1 && (double)(float)tensor_get_float(tensor, 0) == tensor_get_float(tensor, 0);
    return count == 1;
}

static const OnnxAttribute *attribute_for_operand(const OnnxOperator *row, int index)
{
    FOR_EACH_ATTRIBUTE (attribute, row)
        if (attribute_is_operand(attribute) && attribute->slot == (size_t)index)
            return attribute;
    return NULL;
}

static bool operand_fits(const OnnxOperator *row, const Request *request, int index)
{
    const Value *value = operand(request, index);
    const OnnxAttribute *attribute = attribute_for_operand(row, index);
    if (attribute)
        return value ? fits_attribute(attribute, value->constant) : !attribute->required;
    Arity inputs = operator_inputs(row);
    if (!value)
        return index >= inputs.required && inputs.most != VARIADIC;
    bool is_unit_step = row->kind == OP_SLICE && index == SLICE_STEPS && value->constant && !holds_outside(value, 1, 1);
    return index < inputs.most || is_unit_step;
}

/* The operand that holds axes or indices, or -1. */
static int indexing_operand(OpKind kind)
{
    if (kind == OP_SQUEEZE || kind == OP_UNSQUEEZE || kind == OP_GATHER || op_has_trait(kind, OP_REDUCES))
        return 1;
    return kind == OP_SLICE ? SLICE_AXES : -1;
}

/* What opsets differ in beyond the table. */
static bool values_fit(const Request *request)
{
    const Op *op = request->op;
    int indexing = indexing_operand(op->kind);
    if (indexing >= 0 && request->opset < FIRST_OPSET_WITH_NEGATIVE_INDICES &&
        holds_outside(operand(request, indexing), 0, INT64_MAX))
        return false;
    if (op->kind == OP_SPLIT)
        return !holds_outside(operand(request, 1), 0, INT64_MAX);
    return op->kind != OP_PAD || op->pad.mode != PAD_WRAP || request->opset >= FIRST_OPSET_WITH_WRAP;
}

static bool row_fits(const OnnxOperator *row, const Request *request)
{
    Arity outputs = op_output_arity(row->kind);
    if (!operator_is_in_opset(row, request->opset) || request->output_count < outputs.required ||
        request->output_count > outputs.most || request->operand_count < operator_inputs(row).required)
        return false;
    for (int i = 0; i < request->operand_count; i++)
        if (!operand_fits(row, request, i))
            return false;
    FOR_EACH_ATTRIBUTE (attribute, row)
        if (attribute_is_operand(attribute) && !operand_fits(row, request, (int)attribute->slot))
            return false;
    return onnx_parameters_fit(row, request->opset, request->op);
}

static const OnnxOperator *choose_row(const Request *request)
{
    OpKind kind = request->op->kind;
    for (size_t i = 0; i < onnx_operator_count; i++)
        if (onnx_operators[i].kind == kind && row_fits(&onnx_operators[i], request))
            return &onnx_operators[i];
    return NULL;
}

/* Shapes and axes that are inputs must be int64; a Slice's bounds may all be int32 instead. */
static bool sizing_types_fit(const OnnxOperator *row, const Request *request)
{
    DType wanted = DTYPE_I64;
    if (row->kind == OP_RANGE)
        wanted = dtype_of(operand(request, 0));
    else if (row->kind == OP_SLICE && dtype_of(operand(request, 1)) == DTYPE_I32)
        wanted = DTYPE_I32;
    for (int i = 0; i < request->operand_count && i < operator_inputs(row).most; i++) {
        const Value *value = operand(request, i);
        if (value && op_is_sizing_operand(row->kind, i) && dtype_of(value) != wanted &&
            dtype_of(value) != DTYPE_UNKNOWN)
            return false;
    }
    return true;
}

static bool types_fit(const OnnxOperator *row, const Request *request)
{
    TypeSet types = operator_types(row, request->opset);
    const Value *typed = operand(request, row->kind == OP_WHERE || row->kind == OP_CONSTANT_OF_SHAPE ? 1 : 0);
    if (!typed || !(types & TYPE_BIT(dtype_of(typed))))
        return false;
    if (row->kind == OP_CAST && !(types & TYPE_BIT(request->op->cast.to)))
        return false;
    return sizing_types_fit(row, request);
}

static bool can_hold(int64_t opset, const Tensor *tensor)
{
    if (!tensor || opset < 1 || opset > NEWEST_OPSET || !dtype_is_computable(tensor->dtype))
        return false;
    if (tensor->dtype == DTYPE_BF16)
        return opset >= FIRST_OPSET_WITH_BF16;
    return dtype_is_float(tensor->dtype) || opset >= FIRST_OPSET_WITH_ANY_CONSTANT;
}

const char *onnx_spell(const Model *model, const Op *op, Value *const *inputs, int input_count, int output_count)
{
    Request request = {opset_of(model), op, inputs, input_count, output_count};
    if (op->kind == OP_CONSTANT)
        return input_count == 1 && can_hold(request.opset, inputs[0]->constant) ? "Constant" : NULL;
    const OnnxOperator *row = choose_row(&request);
    return row && types_fit(row, &request) && values_fit(&request) ? row->name : NULL;
}

static AttributeProto *tensor_attribute(Arena *arena, const char *name, const Tensor *tensor)
{
    AttributeProto *record = onnx_new_attribute(arena, name, ATTRIBUTE_TYPE(TENSOR));
    record->t = onnx_write_tensor(arena, NULL, tensor);
    return record;
}

static AttributeProto *write_operand(Arena *arena, const OnnxAttribute *attribute, const Tensor *tensor)
{
    size_t count = (size_t)tensor_count(tensor);
    AttributeProto *record = NULL;
    switch (attribute->role) {
    case ROLE_INT_OPERAND:
        return onnx_int_attribute(arena, attribute->name, tensor_get_int(tensor, 0));
    case ROLE_FLOAT_OPERAND:
        return onnx_float_attribute(arena, attribute->name, (float)tensor_get_float(tensor, 0));
    case ROLE_TENSOR_OPERAND:
        return tensor_attribute(arena, attribute->name, onnx_borrow_list(arena, tensor->dtype, 1, tensor->data, 1));
    case ROLE_FLOATS_OPERAND:
        record = onnx_new_attribute(arena, attribute->name, ATTRIBUTE_TYPE(FLOATS));
        record->floats = arena_copy(arena, tensor->data, tensor_bytes(tensor));
        record->n_floats = count;
        return record;
    default:
        record = onnx_new_attribute(arena, attribute->name, ATTRIBUTE_TYPE(INTS));
        record->ints = ARENA_ARRAY(arena, int64_t, count);
        for (; record->n_ints < count; record->n_ints++)
            record->ints[record->n_ints] = tensor_get_int(tensor, (int64_t)record->n_ints);
        return record;
    }
}

/* Replaces, adds or with NULL removes the attribute |name|. There must be room to add one. */
static void set_attribute(NodeProto *record, const char *name, AttributeProto *attribute)
{
    size_t index = 0;
    while (index < record->n_attribute && strcmp(record->attribute[index]->name, name) != 0)
        index++;
    if (attribute) {
        record->attribute[index] = attribute;
        record->n_attribute += index == record->n_attribute;
    } else if (index < record->n_attribute) {
        record->attribute[index] = record->attribute[--record->n_attribute];
    }
}

static Status write_operands(Arena *arena, Diag *diag, const OnnxOperator *row, const Node *node, NodeProto *record)
{
    FOR_EACH_ATTRIBUTE (attribute, row) {
        if (!attribute_is_operand(attribute))
            continue;
        const Value *value = node_input(node, (int)attribute->slot);
        const AttributeProto *former = onnx_find_attribute(record, attribute->name);
        const void *former_source = former ? former : node->source;
        if (value && former_source && value->source == former_source)
            continue;
        if (value && (!value->constant || !dtype_is_computable(value->constant->dtype) ||
                      (attribute->role != ROLE_INTS_OPERAND && !fits_attribute(attribute, value->constant))))
            return FAIL(diag, STATUS_UNSUPPORTED, "its operand cannot be written as the attribute '%s'",
                        attribute->name);
        set_attribute(record, attribute->name, value ? write_operand(arena, attribute, value->constant) : NULL);
    }
    return STATUS_OK;
}

static void write_parameters(Arena *arena, const OnnxOperator *row, const Request *request, NodeProto *record)
{
    FOR_EACH_ATTRIBUTE (attribute, row) {
        const char *name = attribute->name;
        if (attribute_is_field(attribute))
            set_attribute(record, name, onnx_write_parameter(arena, attribute, request->op));
        else if (attribute->role == ROLE_FIXED && attribute->required)
            set_attribute(record, name,
                          attribute->word ? onnx_string_attribute(arena, name, attribute->word)
                                          : onnx_int_attribute(arena, name, (int64_t)attribute->preset));
    }
    if (row->kind == OP_SPLIT && request->opset >= FIRST_OPSET_WITH_NUM_OUTPUTS && !operand(request, 1))
        set_attribute(record, "num_outputs", onnx_int_attribute(arena, "num_outputs", request->output_count));
}

static Status encode_new_node(Arena *arena, Diag *diag, const Node *node, NodeProto *record, const OnnxOperator **row)
{
    const NodeProto *origin = node->origin;
    if (origin) {
        record->doc_string = origin->doc_string;
        record->metadata_props = origin->metadata_props;
        record->n_metadata_props = origin->n_metadata_props;
    }
    if (node->op.kind == OP_CONSTANT) {
        record->op_type = "Constant";
        set_attribute(record, "value", tensor_attribute(arena, "value", node_output(node, 0)->constant));
        return STATUS_OK;
    }
    Value **operands = ARENA_ARRAY(arena, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        operands[i] = node_input(node, i);
    Request request = {opset_of(node->graph->model), &node->op, operands, node->input_count, node->output_count};
    *row = choose_row(&request);
    if (!*row || node->body_count)
        return FAIL(diag, STATUS_UNSUPPORTED, "this %s cannot be written in the model's opset", node->type);
    record->op_type = (char *)(*row)->name;
    write_parameters(arena, *row, &request, record);
    return STATUS_OK;
}

Status onnx_encode_node(Arena *arena, Diag *diag, const Node *node, NodeProto **result, const OnnxOperator **row)
{
    const NodeProto *source = node->source;
    NodeProto *record = copy_or_new_record(arena, source, &onnx__node_proto__descriptor);
    record->attribute = ARENA_ARRAY(arena, AttributeProto *, record->n_attribute + MAX_ADDED_ATTRIBUTES);
    for (size_t i = 0; source && i < source->n_attribute; i++)
        record->attribute[i] = source->attribute[i];
    *result = record;
    *row = NULL;
    if (!source)
        TRY(encode_new_node(arena, diag, node, record, row));
    else if (node->op.kind != OP_OPAQUE)
        *row = onnx_decode_op(arena, opset_of(node->graph->model), source, &(Op){0});
    return *row ? write_operands(arena, diag, *row, node, record) : STATUS_OK;
}
