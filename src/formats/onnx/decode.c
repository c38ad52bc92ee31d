#include "formats/onnx/decode.h"

#include "formats/onnx/external.h"
#include "formats/onnx/parameters.h"
#include "formats/protobuf.h"

enum {
    LOOP_CONTROLS = 2, /* the trip count and the condition, which may be absent */
    FIRST_OPSET_WITH_BOOL_MASK = 10,
};

static const AttributeType operand_types[] = {
    [ROLE_INTS_OPERAND] = ATTRIBUTE_TYPE(INTS),     [ROLE_INT_OPERAND] = ATTRIBUTE_TYPE(INT),
    [ROLE_FLOATS_OPERAND] = ATTRIBUTE_TYPE(FLOATS), [ROLE_FLOAT_OPERAND] = ATTRIBUTE_TYPE(FLOAT),
    [ROLE_TENSOR_OPERAND] = ATTRIBUTE_TYPE(TENSOR),
};

const AttributeProto *onnx_find_attribute(const NodeProto *record, const char *name)
{
    for (size_t i = 0; i < record->n_attribute; i++)
        if (strcmp(or_empty(record->attribute[i]->name), name) == 0)
            return record->attribute[i];
    return NULL;
}

/* The first |optional| names may be empty whatever |arity| says. */
static bool names_fit(Arity arity, char *const *names, size_t count, size_t optional)
{
    if (count < (size_t)arity.required || count > (size_t)arity.most)
        return false;
    size_t needed = arity.most == VARIADIC ? count : (size_t)arity.required;
    for (size_t i = optional; i < needed; i++)
        if (!names[i][0])
            return false;
    return true;
}

static bool read_attribute(Arena *arena, const OnnxAttribute *attribute, const AttributeProto *record, Op *op)
{
    if (attribute_is_field(attribute))
        return onnx_read_parameter(arena, attribute, record, op);
    if (attribute_is_operand(attribute))
        return record->type == operand_types[attribute->role] && (attribute->role != ROLE_TENSOR_OPERAND || record->t);
    if (attribute->role == ROLE_BODY)
        return record->g != NULL;
    if (attribute->role == ROLE_FIXED && attribute->word)
        return record->type == ATTRIBUTE_TYPE(STRING) && bytes_spell(record->s, attribute->word);
    return attribute->role == ROLE_IGNORED ||
           (record->type == ATTRIBUTE_TYPE(INT) && record->i == (int64_t)attribute->preset);
}

/* Holds only when each attribute of |record| was read, so an unknown or repeated one fails. */
static bool read_attributes(Arena *arena, const OnnxOperator *row, int64_t opset, const NodeProto *record, Op *op)
{
    size_t read_count = 0;
    const AttributeProto *previous = NULL;
    FOR_EACH_ATTRIBUTE (attribute, row) {
        bool exists = attribute->role != ROLE_IMPLIED && opset >= attribute->since;
        const AttributeProto *given = exists ? onnx_find_attribute(record, attribute->name) : NULL;
        if (!given && attribute->required)
            return false;
        if (!given)
            continue;
        bool has_stray_body = given->n_graphs || (given->g && attribute->role != ROLE_BODY);
        if (given->ref_attr_name || has_stray_body || !read_attribute(arena, attribute, given, op))
            return false;
        read_count += given != previous;
        previous = given;
    }
    return read_count == record->n_attribute;
}

/* What the canonical operator promises beyond the types of its fields. */
static bool is_canonical(const NodeProto *record, const Op *op)
{
    if (op->kind == OP_CAST)
        return op->cast.to != DTYPE_UNKNOWN;
    if (op->kind == OP_SPLIT && op->split.last_may_be_shorter)
        return onnx_find_attribute(record, "num_outputs")->i == (int64_t)record->n_output &&
               (record->n_input == 1 || !record->input[1][0]);
    for (int i = 0; op->kind == OP_TRANSPOSE && i < op->transpose.perm.count; i++)
        if (op->transpose.perm.items[i] < 0)
            return false;
    return true;
}

static bool read_by_row(Arena *arena, const OnnxOperator *row, Opsets opsets, const NodeProto *record, Op *op)
{
    int64_t opset = opsets.of[row->domain];
    Arity outputs = operator_outputs(row);
    if (!is_domain(record->domain, row->domain) || !operator_is_in_opset(row, opset) ||
        !names_fit(operator_inputs(row), record->input, record->n_input, row->kind == OP_LOOP ? LOOP_CONTROLS : 0) ||
        !names_fit(outputs, record->output, record->n_output, outputs.most == VARIADIC ? SIZE_MAX : 0))
        return false;
    *op = onnx_preset_op(row);
    return row->expansion || (read_attributes(arena, row, opset, record, op) && is_canonical(record, op));
}

const OnnxOperator *onnx_decode_op(Arena *arena, Opsets opsets, const NodeProto *record, Op *op)
{
    const char *name = or_empty(record->op_type);
    const OnnxOperator *end = onnx_operators + onnx_operator_count;
    for (const OnnxOperator *row = onnx_first_row(name); row && row < end && strcmp(row->name, name) == 0; row++)
        if (read_by_row(arena, row, opsets, record, op))
            return row;
    for (const OnnxOperator *row = runtime_operators; row < runtime_operators + runtime_operator_count; row++)
        if (strcmp(row->name, name) == 0 && read_by_row(arena, row, opsets, record, op))
            return row;
    *op = (Op){.kind = OP_OPAQUE};
    return NULL;
}

/* Sets neither member for an attribute that holds no tensor. */
static Status read_attribute_tensor(Arena *arena, Diag *diag, const AttributeProto *record, int scalar_rank,
                                    StoredTensor *stored)
{
    *stored = (StoredTensor){0};
    if (record->type == ATTRIBUTE_TYPE(INT))
        stored->elements = onnx_borrow_list(arena, DTYPE_I64, scalar_rank, &record->i, 1);
    else if (record->type == ATTRIBUTE_TYPE(FLOAT))
        stored->elements = onnx_borrow_list(arena, DTYPE_F32, scalar_rank, &record->f, 1);
    else if (record->type == ATTRIBUTE_TYPE(INTS))
        stored->elements = onnx_borrow_list(arena, DTYPE_I64, 1, record->ints, record->n_ints);
    else if (record->type == ATTRIBUTE_TYPE(FLOATS))
        stored->elements = onnx_borrow_list(arena, DTYPE_F32, 1, record->floats, record->n_floats);
    else if (record->type == ATTRIBUTE_TYPE(STRING))
        stored->declared = onnx_declare_strings(arena, NULL, 0, &record->s, 1);
    else if (record->type == ATTRIBUTE_TYPE(STRINGS))
        stored->declared =
            onnx_declare_strings(arena, &(int64_t){(int64_t)record->n_strings}, 1, record->strings, record->n_strings);
    else if (record->type == ATTRIBUTE_TYPE(SPARSE_TENSOR) && record->sparse_tensor)
        *stored = onnx_read_sparse_tensor(arena, record->sparse_tensor);
    else if (record->type == ATTRIBUTE_TYPE(TENSOR) && record->t)
        TRY_AT(diag, onnx_read_tensor(arena, diag, record->t, stored), "attribute '%s'", or_empty(record->name));
    return STATUS_OK;
}

/* Resize in opset 10 rounds down when it enlarges and up when it shrinks, which no later mode does. */
static bool may_round_up(const OnnxOperator *row, const Op *op, const Values *inputs)
{
    if (!row->lacks_roi || strcmp(row->name, "Resize") != 0 || op->resize.mode != INTERPOLATE_NEAREST)
        return false;
    const Tensor *scales = inputs->items[1] ? inputs->items[1]->constant : NULL;
    if (!scales || scales->dtype != DTYPE_F32 || tensor_count(scales) > MAX_RANK)
        return true;
    for (int64_t i = 0; i < tensor_count(scales); i++)
        if (tensor_get_float(scales, i) < 1)
            return true;
    return false;
}

static void set_operand(Arena *scratch, Values *operands, size_t index, Value *value)
{
    while (operands->count <= index)
        VECTOR_PUSH(scratch, operands, NULL);
    operands->items[index] = value;
}

Status onnx_decode_operands(Arena *scratch, Diag *diag, Graph *graph, const OnnxOperator *row, const NodeProto *record,
                            Op *op, Values *operands)
{
    static const float usual_fill = 0;
    static const int64_t early_signal_axis = 1;
    Arena *arena = graph->model->arena;
    if (may_round_up(row, op, operands)) {
        *op = (Op){.kind = OP_OPAQUE};
        return STATUS_OK;
    }
    if (row->lacks_roi) {
        set_operand(scratch, operands, 2, operands->items[1]);
        operands->items[1] = NULL;
    }
    FOR_EACH_ATTRIBUTE (attribute, row) {
        if (!attribute_is_operand(attribute))
            continue;
        const AttributeProto *given = onnx_find_attribute(record, attribute->name);
        StoredTensor stored = {0};
        if (!given && op->kind == OP_CONSTANT_OF_SHAPE)
            stored.elements = onnx_borrow_list(arena, DTYPE_F32, 1, &usual_fill, 1);
        if (!given && op->kind == OP_DFT)
            stored.elements = onnx_borrow_list(arena, DTYPE_I64, 0, &early_signal_axis, 1);
        if (given)
            TRY(read_attribute_tensor(arena, diag, given, op->kind == OP_TOP_K, &stored));
        if (stored.declared) { /* only a tensor gives this, and it is its operator's one literal */
            *op = (Op){.kind = OP_OPAQUE};
        } else if (stored.elements) {
            Value *literal = graph_add_literal(graph, stored.elements);
            literal->source = given ? &given->base : &record->base;
            set_operand(scratch, operands, attribute->slot, literal);
        }
    }
    return STATUS_OK;
}

Status onnx_decode_constant(Arena *arena, Diag *diag, int64_t opset, const NodeProto *record, StoredTensor *stored)
{
    static const char *const names[] = {"value",        "value_int",    "value_ints",    "value_float",
                                        "value_floats", "value_string", "value_strings", "sparse_value"};
    *stored = (StoredTensor){0};
    if (!is_standard_domain(record->domain) || strcmp(or_empty(record->op_type), "Constant") != 0 ||
        opset > NEWEST_OPSET || record->n_input || record->n_attribute != 1 ||
        !names_fit((Arity){1, 1}, record->output, record->n_output, 0))
        return STATUS_OK;
    const AttributeProto *attribute = record->attribute[0];
    if (attribute->ref_attr_name || attribute->g || attribute->n_graphs)
        return STATUS_OK;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (onnx_find_attribute(record, names[i]))
            return read_attribute_tensor(arena, diag, attribute, 0, stored);
    return STATUS_OK;
}

Status onnx_hash_attributes(Arena *scratch, Diag *diag, const NodeProto *record, uint64_t *hash)
{
    *hash = 0;
    for (size_t i = 0; i < record->n_attribute; i++) {
        AttributeProto attribute = *record->attribute[i];
        attribute.doc_string = NULL;
        attribute.g = NULL;
        attribute.n_graphs = 0;
        const void *bytes = NULL;
        size_t size = 0;
        TRY(protobuf_pack(scratch, diag, onnx_embed_external_data(scratch, &attribute.base), &bytes, &size));
        *hash += hash_bytes(0, bytes, size);
    }
    return STATUS_OK;
}

static void settle_dropout(int64_t opset, Node *node)
{
    const Value *training = node_input(node, 2);
    const Value *mask = node_output(node, 1);
    const Tensor *flag = training ? training->constant : NULL;
    bool cannot_train =
        !training || (flag && flag->dtype == DTYPE_BOOL && tensor_count(flag) == 1 && !tensor_get_int(flag, 0));
    if (cannot_train && !(mask && mask->uses)) {
        for (int i = 1; i < node->input_count; i++)
            node_set_input(node, i, NULL);
        node->op.kind = OP_IDENTITY;
        node->input_count = node->output_count = 1;
    } else if (opset < FIRST_OPSET_WITH_BOOL_MASK) {
        node->op.kind = OP_OPAQUE;
    }
}

static bool body_fits(const Node *node, const Graph *body)
{
    int inputs = (int)body->inputs.count;
    int outputs = graph_output_count(body);
    if (node->op.kind == OP_IF)
        return inputs == 0 && outputs == node->output_count;
    if (node->op.kind == OP_LOOP)
        return inputs == node->input_count && inputs >= LOOP_CONTROLS && outputs == node->output_count + 1 &&
               node->output_count >= inputs - LOOP_CONTROLS;
    int64_t scanned = node->op.scan.num_scan_inputs;
    return inputs == node->input_count && outputs == node->output_count && scanned >= 1 && scanned <= inputs &&
           outputs >= inputs - scanned;
}

void onnx_settle_node(int64_t opset, Node *node)
{
    if (node->op.kind == OP_DROPOUT)
        settle_dropout(opset, node);
    for (int i = 0; i < node->body_count && node->op.kind != OP_OPAQUE && node->op.kind != OP_CALL; i++)
        if (!body_fits(node, node->bodies[i]))
            node->op = (Op){.kind = OP_OPAQUE};
}
