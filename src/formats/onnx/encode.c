#include "formats/onnx/encode.h"

#include "formats/onnx/convert.h"
#include "formats/onnx/decode.h"
#include "formats/onnx/parameters.h"
#include "formats/onnx/spell.h"

enum {
    FIRST_OPSET_WITH_NUM_OUTPUTS = 18,
    MAX_ADDED_ATTRIBUTES = 12, /* no row has more */
};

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
        const void *former_source = former ? former : (const void *)onnx_kept_record(node);
        if (value && former_source && value->source == former_source)
            continue;
        if (value && (!value->constant || !dtype_is_computable(value->constant->dtype) ||
                      (attribute->role != ROLE_INTS_OPERAND && !onnx_fits_attribute(attribute, value->constant))))
            return FAIL(diag, STATUS_UNSUPPORTED, "its operand cannot be written as the attribute '%s'",
                        attribute->name);
        set_attribute(record, attribute->name, value ? write_operand(arena, attribute, value->constant) : NULL);
    }
    return STATUS_OK;
}

static void write_parameters(Arena *arena, const OnnxOperator *row, int64_t opset, const Node *node, NodeProto *record)
{
    FOR_EACH_ATTRIBUTE (attribute, row) {
        const char *name = attribute->name;
        if (attribute_is_field(attribute) && attribute->role != ROLE_IMPLIED && attribute->role != ROLE_PRESENCE)
            set_attribute(record, name, onnx_write_parameter(arena, attribute, &node->op));
        else if (attribute->role == ROLE_FIXED && attribute->required)
            set_attribute(record, name,
                          attribute->word ? onnx_string_attribute(arena, name, attribute->word)
                                          : onnx_int_attribute(arena, name, (int64_t)attribute->preset));
    }
    if (row->kind == OP_SPLIT && opset >= FIRST_OPSET_WITH_NUM_OUTPUTS && !node_input(node, SPLIT_SIZES))
        set_attribute(record, "num_outputs", onnx_int_attribute(arena, "num_outputs", node->output_count));
    for (size_t i = 0; row->expansion && i < node->composite->attributes.count; i++)
        record->attribute[record->n_attribute++] =
            onnx_write_composite_attribute(arena, &node->composite->attributes.items[i]);
}

static Status encode_new_node(Arena *arena, Diag *diag, const Node *node, NodeProto *record, const OnnxOperator **row)
{
    const NodeProto *origin = node->source ? node->source : node->origin;
    if (origin) {
        record->doc_string = origin->doc_string;
        record->metadata_props = origin->metadata_props;
        record->n_metadata_props = origin->n_metadata_props;
    }
    if (node->op.kind == OP_CONSTANT && node->outputs[0]->constant) {
        record->op_type = "Constant";
        set_attribute(record, "value", tensor_attribute(arena, "value", node->outputs[0]->constant));
        return STATUS_OK;
    }
    Opsets opsets = node->graph->model->target.opsets;
    Proposal proposal = node_as_proposal(arena, node);
    *row = onnx_choose_row(&proposal, opsets);
    if (!*row)
        return FAIL(diag, STATUS_UNSUPPORTED, "this %s cannot be written in the model's opset", node->type);
    record->op_type = (char *)(*row)->name;
    if ((*row)->domain != DOMAIN_STANDARD)
        record->domain = (char *)domain_name((*row)->domain);
    write_parameters(arena, *row, opsets.of[(*row)->domain], node, record);
    return STATUS_OK;
}

/* What was not decoded has no other way to be written. */
const NodeProto *onnx_kept_record(const Node *node)
{
    bool is_decoded = node->op.kind != OP_OPAQUE && node->op.kind != OP_OPTIONAL_EMPTY &&
                      (node->op.kind != OP_CONSTANT || node->outputs[0]->constant);
    bool is_kept =
        !node->source || !is_decoded || target_keeps_records(node->graph->model) || onnx_record_carries_over(node);
    return is_kept ? node->source : NULL;
}

bool onnx_writes_body_instead(Arena *scratch, const Node *node)
{
    if (node->op.kind != OP_CALL || onnx_kept_record(node))
        return false;
    Proposal proposal = node_as_proposal(scratch, node);
    return !onnx_choose_row(&proposal, node->graph->model->target.opsets);
}

Status onnx_encode_node(Arena *arena, Diag *diag, const Node *node, NodeProto **result, const OnnxOperator **row)
{
    const NodeProto *source = onnx_kept_record(node);
    NodeProto *record = copy_or_new_record(arena, source, &onnx__node_proto__descriptor);
    size_t room = MAX_ADDED_ATTRIBUTES + (node->composite ? node->composite->attributes.count : 0);
    record->attribute = ARENA_ARRAY(arena, AttributeProto *, record->n_attribute + room);
    for (size_t i = 0; source && i < source->n_attribute; i++)
        record->attribute[i] = source->attribute[i];
    *result = record;
    *row = NULL;
    if (!source)
        TRY(encode_new_node(arena, diag, node, record, row));
    else if (node->op.kind != OP_OPAQUE && node->op.kind != OP_CALL)
        *row = onnx_decode_op(arena, node->graph->model->target.opsets, source, &(Op){0});
    return *row ? write_operands(arena, diag, *row, node, record) : STATUS_OK;
}
