/* Prints as JSON what we believe about ONNX, for tests/peers/with_onnx/test_onnx_facts.py to hold against the onnx
 * package. */
#include <jansson.h>
#include <math.h>

#include "formats/onnx/parameters.h"

static void describe_message(json_t *messages, const ProtobufCMessageDescriptor *type)
{
    static const char *const type_names[PROTOBUF_C_TYPE_MESSAGE + 1] = {
        [PROTOBUF_C_TYPE_INT32] = "int32",   [PROTOBUF_C_TYPE_INT64] = "int64",   [PROTOBUF_C_TYPE_UINT64] = "uint64",
        [PROTOBUF_C_TYPE_FLOAT] = "float",   [PROTOBUF_C_TYPE_DOUBLE] = "double", [PROTOBUF_C_TYPE_ENUM] = "enum",
        [PROTOBUF_C_TYPE_STRING] = "string", [PROTOBUF_C_TYPE_BYTES] = "bytes"};
    if (json_object_get(messages, type->name))
        return;
    json_t *fields = json_object();
    json_object_set_new(messages, type->name, fields);
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        bool is_message = field->type == PROTOBUF_C_TYPE_MESSAGE;
        const ProtobufCMessageDescriptor *inner = field->descriptor;
        const ProtobufCEnumDescriptor *enumeration = field->type == PROTOBUF_C_TYPE_ENUM ? field->descriptor : NULL;
        json_t *values = json_object();
        for (unsigned k = 0; enumeration && k < enumeration->n_values; k++)
            json_object_set_new(values, enumeration->values[k].name, json_integer(enumeration->values[k].value));
        json_object_set_new(fields, field->name,
                            json_pack("[isbbbo]", field->id, is_message ? inner->name : type_names[field->type],
                                      field->label == PROTOBUF_C_LABEL_REPEATED,
                                      field->flags & PROTOBUF_C_FIELD_FLAG_PACKED,
                                      field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF, values));
        if (is_message)
            describe_message(messages, inner);
    }
}

/* What an absent attribute stands for, or null. */
static json_t *describe_preset(const OnnxOperator *row, const OnnxAttribute *attribute)
{
    if (attribute->word)
        return json_string(attribute->word);
    if (attribute->role != ROLE_FIELD && attribute->role != ROLE_FLAG && attribute->role != ROLE_FIXED)
        return json_null();
    if (attribute[1].role == ROLE_PRESENCE && strcmp(attribute[1].name, attribute->name) == 0)
        return json_null();
    const char *const *choices = attribute->choices;
    for (const OpField *field = op_fields(row->kind); field->name && attribute->role == ROLE_FIELD && !choices; field++)
        choices = field->offset == attribute->slot ? field->choices : NULL;
    if (choices)
        return json_string(choices[(int)attribute->preset]);
    return isinf(attribute->preset) ? json_null() : json_real(attribute->preset);
}

static json_t *describe_row(const OnnxOperator *row, int opset)
{
    json_t *attributes = json_object();
    FOR_EACH_ATTRIBUTE (attribute, row)
        if (attribute->role != ROLE_IMPLIED && opset >= attribute->since &&
            !json_object_get(attributes, attribute->name))
            json_object_set_new(attributes, attribute->name,
                                attribute->required ? json_null() : describe_preset(row, attribute));
    json_t *types = json_array();
    for (DType dtype = DTYPE_F32; dtype < DTYPE_COUNT; dtype++)
        if (operator_types(row, opset) & TYPE_BIT(dtype))
            json_array_append_new(types, json_integer(dtype));
    return json_pack("{ss sb si so so}", "name", row->name, "is_composite", row->expansion != NULL, "opset", opset,
                     "attributes", attributes, "types", types);
}

int main(void)
{
    json_t *messages = json_object();
    describe_message(messages, &onnx__model_proto__descriptor);
    json_t *operators = json_array();
    for (size_t i = 0; i < onnx_operator_count; i++)
        for (int opset = 7; opset <= NEWEST_OPSET; opset++)
            if (onnx_operators[i].domain == DOMAIN_STANDARD && operator_is_in_opset(&onnx_operators[i], opset))
                json_array_append_new(operators, describe_row(&onnx_operators[i], opset));
    json_t *facts = json_pack("{so so}", "messages", messages, "operators", operators);
    int status = json_dumpf(facts, stdout, 0);
    json_decref(facts);
    return status;
}
