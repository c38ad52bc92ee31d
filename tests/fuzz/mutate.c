#include <math.h>
#include <string.h>

#include "base/random.h"
#include "formats/protobuf.h"
#include "tests/fuzz/fuzz.h"

enum {
    MOST_EDITS = 2,
    MOST_SEARCHES = 30,
};

typedef struct Mutator {
    Arena *arena;
    Random random;
    VECTOR(ProtobufCMessage *) messages;
} Mutator;

int64_t awkward_number(uint64_t choice)
{
    static const int64_t numbers[] = {0,
                                      0,
                                      1,
                                      1,
                                      2,
                                      3,
                                      4,
                                      5,
                                      6,
                                      7,
                                      9,
                                      10,
                                      11,
                                      13,
                                      17,
                                      18,
                                      -1,
                                      -1,
                                      -2,
                                      -3,
                                      -5,
                                      65,
                                      16,
                                      21,
                                      24,
                                      12,
                                      999,
                                      8,
                                      32,
                                      33,
                                      1 << 16,
                                      INT32_MAX,
                                      INT32_MIN,
                                      0x100000000,
                                      INT64_MAX,
                                      INT64_MIN,
                                      INT64_MAX / 2};
    return numbers[choice % COUNT_OF(numbers)];
}

static size_t pick(Mutator *mutator, size_t count)
{
    return random_next(&mutator->random) % count;
}

static void collect(void *context, ProtobufCMessage *message)
{
    Mutator *mutator = context;
    VECTOR_PUSH(mutator->arena, &mutator->messages, message);
}

static size_t item_size(const ProtobufCFieldDescriptor *field)
{
    if (field->type == PROTOBUF_C_TYPE_BYTES)
        return sizeof(ProtobufCBinaryData);
    bool is_wide = field->type == PROTOBUF_C_TYPE_INT64 || field->type == PROTOBUF_C_TYPE_UINT64 ||
                   field->type == PROTOBUF_C_TYPE_DOUBLE || field->type == PROTOBUF_C_TYPE_STRING ||
                   field->type == PROTOBUF_C_TYPE_MESSAGE;
    return is_wide ? sizeof(int64_t) : sizeof(int32_t);
}

/* The same sort of string in another message. */
static char *borrow_string(Mutator *mutator, const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    for (int search = 0; search < MOST_SEARCHES; search++) {
        ProtobufCMessage *other = mutator->messages.items[pick(mutator, mutator->messages.count)];
        const ProtobufCFieldDescriptor *donor = &other->descriptor->fields[pick(mutator, other->descriptor->n_fields)];
        if (field->label != PROTOBUF_C_LABEL_REPEATED && other->descriptor == message->descriptor)
            donor = field;
        size_t count = 0;
        char **strings = protobuf_field_items(other, donor, &count);
        if (donor->type == PROTOBUF_C_TYPE_STRING && count && strings[0])
            return strings[pick(mutator, count)];
    }
    return "";
}

/* Raw tensors are mostly int64 and float. */
static void edit_bytes(Mutator *mutator, ProtobufCBinaryData *bytes, int64_t number)
{
    bytes->data = arena_copy(mutator->arena, bytes->data, bytes->len);
    if (bytes->len >= sizeof number)
        memcpy(bytes->data + pick(mutator, bytes->len / sizeof number) * sizeof number, &number, sizeof number);
    else if (bytes->len)
        memcpy(bytes->data, &number, bytes->len);
}

static void edit_item(Mutator *mutator, ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, void *item)
{
    int64_t number = awkward_number(random_next(&mutator->random));
    float real = number == INT64_MIN ? NAN : (float)number / 2;
    if (field->type == PROTOBUF_C_TYPE_STRING)
        *(char **)item = borrow_string(mutator, message, field);
    else if (field->type == PROTOBUF_C_TYPE_BYTES)
        edit_bytes(mutator, item, number);
    else if (field->type == PROTOBUF_C_TYPE_FLOAT)
        memcpy(item, &real, sizeof real);
    else if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        memcpy(item, &number, item_size(field));
}

/* Returns false when the field that it chose was empty. */
static bool edit_field(Mutator *mutator)
{
    ProtobufCMessage *message = mutator->messages.items[pick(mutator, mutator->messages.count)];
    const ProtobufCFieldDescriptor *field = &message->descriptor->fields[pick(mutator, message->descriptor->n_fields)];
    size_t count = 0;
    char *items = protobuf_field_items(message, field, &count);
    void *quantifier = (char *)message + field->quantifier_offset;
    if (!count)
        return false;
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        bool is_pointer = field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_MESSAGE;
        bool is_present = is_pointer ? *(void **)items != NULL : !field->quantifier_offset || *(int *)quantifier;
        if (is_present)
            edit_item(mutator, message, field, items);
        return is_present && field->type != PROTOBUF_C_TYPE_MESSAGE;
    }
    size_t size = item_size(field);
    char *copy = memcpy(arena_alloc(mutator->arena, count + 1, size), items, count * size);
    char *chosen = copy + pick(mutator, count) * size;
    *(void **)((char *)message + field->offset) = copy;
    switch (pick(mutator, 4)) {
    case 0:
        memcpy(copy + count * size, chosen, size);
        ++*(size_t *)quantifier;
        break;
    case 1:
        memmove(chosen, chosen + size, (size_t)(copy + count * size - chosen));
        --*(size_t *)quantifier;
        break;
    default:
        edit_item(mutator, message, field, chosen);
    }
    return true;
}

/* A list gains one of the donor's items, in place of one of its own or beside it. A single field takes its value. */
static bool graft_field(Mutator *mutator, ProtobufCMessage *message, ProtobufCMessage *donor)
{
    const ProtobufCFieldDescriptor *field = &message->descriptor->fields[pick(mutator, message->descriptor->n_fields)];
    size_t size = item_size(field);
    size_t count = 0;
    size_t donor_count = 0;
    char *items = protobuf_field_items(message, field, &count);
    const char *donated = protobuf_field_items(donor, field, &donor_count);
    if (!donor_count || field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        return false;
    donated += pick(mutator, donor_count) * size;
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        bool differs = memcmp(items, donated, size) != 0;
        memcpy(items, donated, size);
        if (field->quantifier_offset)
            *(protobuf_c_boolean *)((char *)message + field->quantifier_offset) = true;
        return differs;
    }
    char *copy = arena_alloc(mutator->arena, count + 1, size);
    if (count)
        memcpy(copy, items, count * size);
    size_t index = pick(mutator, 2) ? count : pick(mutator, count + 1);
    memcpy(copy + index * size, donated, size);
    *(void **)((char *)message + field->offset) = copy;
    *(size_t *)((char *)message + field->quantifier_offset) += index == count;
    return true;
}

/* Adds the messages within |file| to the mutator's. Returns the outermost, or NULL. */
static ProtobufCMessage *unpack(Mutator *mutator, const ProtobufCMessageDescriptor *type, MappedFile file)
{
    ProtobufCMessage *root = NULL;
    if (protobuf_unpack(mutator->arena, &(Diag){0}, type, file.bytes, file.size, &root) != STATUS_OK)
        return NULL;
    protobuf_walk(root, collect, mutator);
    return root;
}

/* Returns 0 when it does not fit. */
static size_t pack(Mutator *mutator, const ProtobufCMessage *root, uint8_t *result, size_t capacity)
{
    const void *packed = NULL;
    size_t size = 0;
    if (protobuf_pack(mutator->arena, &(Diag){0}, root, &packed, &size) != STATUS_OK || size > capacity)
        return 0;
    memcpy(result, packed, size);
    return size;
}

size_t mutate_message(const ProtobufCMessageDescriptor *type, uint8_t *bytes, size_t size, size_t capacity,
                      unsigned seed)
{
    Mutator mutator = {.arena = arena_create_root(), .random = {seed}};
    ProtobufCMessage *root = pick(&mutator, BYTEWISE_SHARE) ? unpack(&mutator, type, (MappedFile){bytes, size}) : NULL;
    size_t edits = 1 + pick(&mutator, MOST_EDITS);
    for (int search = 0; root && edits && search < MOST_SEARCHES * MOST_EDITS; search++)
        edits -= edit_field(&mutator);
    size_t edited = root ? pack(&mutator, root, bytes, capacity) : 0;
    arena_destroy(mutator.arena);
    return edited ? edited : LLVMFuzzerMutate(bytes, size, capacity);
}

size_t graft_message(const ProtobufCMessageDescriptor *type, MappedFile host, MappedFile donor, uint8_t *result,
                     size_t capacity, unsigned seed)
{
    Mutator mutator = {.arena = arena_create_root(), .random = {seed}};
    ProtobufCMessage *root = unpack(&mutator, type, host);
    size_t own = mutator.messages.count;
    bool both_parse = root && unpack(&mutator, type, donor);
    bool grafted = false;
    for (int search = 0; both_parse && !grafted && search < MOST_SEARCHES * MOST_SEARCHES; search++) {
        ProtobufCMessage *message = mutator.messages.items[pick(&mutator, own)];
        ProtobufCMessage *other = mutator.messages.items[own + pick(&mutator, mutator.messages.count - own)];
        grafted = message->descriptor == other->descriptor && graft_field(&mutator, message, other);
    }
    size_t size = grafted ? pack(&mutator, root, result, capacity) : 0;
    arena_destroy(mutator.arena);
    return size;
}
