/* Visiting the fields of any message, by its descriptor. */
#include "formats/protobuf.h"

static void *member_at(ProtobufCMessage *message, unsigned offset)
{
    return (char *)message + offset;
}

void *protobuf_field_items(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, size_t *count)
{
    void *member = member_at(message, field->offset);
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        *count = *(size_t *)member_at(message, field->quantifier_offset);
        return *(void **)member;
    }
    bool is_oneof = field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
    *count = !is_oneof || *(uint32_t *)member_at(message, field->quantifier_offset) == field->id;
    return member;
}

void protobuf_set_items(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, void *items, size_t count)
{
    *(void **)member_at(message, field->offset) = items;
    *(size_t *)member_at(message, field->quantifier_offset) = count;
}

void protobuf_walk(ProtobufCMessage *root, void (*visit)(void *context, ProtobufCMessage *message), void *context)
{
    visit(context, root);
    for (unsigned i = 0; i < root->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &root->descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        size_t count = 0;
        ProtobufCMessage **children = protobuf_field_items(root, field, &count);
        for (size_t child = 0; child < count; child++)
            if (children[child])
                protobuf_walk(children[child], visit, context);
    }
}

ProtobufCMessage *protobuf_replace(Arena *arena, const ProtobufCMessage *root,
                                   ProtobufCMessage *(*replace)(void *context, ProtobufCMessage *message),
                                   void *context)
{
    ProtobufCMessage *result = replace(context, (ProtobufCMessage *)root);
    if (result != root)
        return result;
    for (unsigned i = 0; i < root->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &root->descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        size_t count = 0;
        ProtobufCMessage **former = protobuf_field_items((ProtobufCMessage *)root, field, &count);
        ProtobufCMessage **children = NULL;
        for (size_t k = 0; k < count; k++) {
            ProtobufCMessage *child = former[k] ? protobuf_replace(arena, former[k], replace, context) : NULL;
            if (child == former[k])
                continue;
            if (result == root)
                result = arena_copy(arena, root, root->descriptor->sizeof_message);
            if (!children && field->label == PROTOBUF_C_LABEL_REPEATED)
                protobuf_set_items(result, field, arena_copy(arena, former, count * sizeof(void *)), count);
            children = protobuf_field_items(result, field, &count);
            children[k] = child;
        }
    }
    return result;
}
