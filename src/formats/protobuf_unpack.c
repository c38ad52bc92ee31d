/* protobuf-c copies every field and does not say why it fails. So a scan checks the wire format first, and copies it
 * to a skeleton in which bulk data is replaced by spans. The skeleton is unpacked, and the spans are resolved. */
#include "formats/protobuf.h"

#include <string.h>

#include "base/limits.h"

enum {
    MAX_DEPTH = 3 * MAX_NESTING + 16, /* a graph, a node and an attribute for each body */
    LENGTH_BYTES = 5,                 /* of a varint that is padded, so that it can be filled in later */
    FIRST_SKELETON_SIZE = 1 << 20,
    VARINT_MORE = 0x80,
    VARINT_BITS = 7,
    WIRE_TYPE_BITS = 3,
    MAX_FIELD_NUMBER = (1 << 29) - 1,
};

typedef struct Span {
    const uint8_t *begin, *end;
} Span;

typedef struct WireField {
    uint64_t number;
    ProtobufCWireType type;
    Span whole, payload;
} WireField;

typedef struct Scan {
    Arena *arena;
    Diag *diag;
    Span input;
    VECTOR(uint8_t) skeleton;
    Arena *skeleton_arena;
} Scan;

static size_t span_size(Span span)
{
    return (size_t)(span.end - span.begin);
}

static Status damaged(const Scan *scan, const uint8_t *at, const char *cause)
{
    return FAIL(scan->diag, STATUS_BAD_MODEL, "damaged at byte %td: %s", at - scan->input.begin, cause);
}

static bool read_varint(Span *rest, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && rest->begin < rest->end; shift += VARINT_BITS) {
        uint8_t byte = *rest->begin++;
        *value |= (uint64_t)(byte % VARINT_MORE) << shift;
        if (byte < VARINT_MORE)
            return true;
    }
    return false;
}

static Status read_field(const Scan *scan, Span *rest, WireField *field)
{
    const uint8_t *start = rest->begin;
    uint64_t key = 0;
    uint64_t size = 0;
    bool complete = read_varint(rest, &key);
    *field = (WireField){.number = key >> WIRE_TYPE_BITS, .type = key % (1 << WIRE_TYPE_BITS)};
    if (complete && (field->number == 0 || field->number > MAX_FIELD_NUMBER))
        return damaged(scan, start, "not a protobuf field");
    if (field->type == PROTOBUF_C_WIRE_TYPE_VARINT)
        complete = complete && read_varint(rest, &key);
    else if (field->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        complete = complete && read_varint(rest, &size);
    else if (field->type == PROTOBUF_C_WIRE_TYPE_32BIT)
        size = sizeof(uint32_t);
    else if (field->type == PROTOBUF_C_WIRE_TYPE_64BIT)
        size = sizeof(uint64_t);
    else
        return damaged(scan, start, "not a protobuf field");
    if (!complete || size > span_size(*rest)) {
        if (rest->end != scan->input.end)
            return damaged(scan, start, "a field runs past the end of its message");
        return FAIL(scan->diag, STATUS_BAD_MODEL, "truncated: the field at byte %td runs past the end, at byte %zu",
                    start - scan->input.begin, span_size(scan->input));
    }
    field->payload = (Span){rest->begin, rest->begin + size};
    field->whole = (Span){start, field->payload.end};
    rest->begin = field->payload.end;
    return STATUS_OK;
}

/* Unlike vector_reserve(), touches no memory ahead and frees what it has outgrown. */
static void grow_skeleton(Scan *scan, size_t need)
{
    Arena *former = scan->skeleton_arena;
    scan->skeleton_arena = arena_create(scan->arena);
    scan->skeleton.capacity = need < FIRST_SKELETON_SIZE ? FIRST_SKELETON_SIZE : 2 * need;
    uint8_t *larger = arena_buffer(scan->skeleton_arena, scan->skeleton.capacity);
    if (scan->skeleton.count)
        memcpy(larger, scan->skeleton.items, scan->skeleton.count);
    scan->skeleton.items = larger;
    arena_destroy(former);
}

static void emit(Scan *scan, const void *bytes, size_t size)
{
    size_t end = scan->skeleton.count + size;
    if (end > scan->skeleton.capacity)
        grow_skeleton(scan, end);
    memcpy(scan->skeleton.items + scan->skeleton.count, bytes, size);
    scan->skeleton.count = end;
}

static void put_padded_varint(uint8_t *bytes, uint64_t value)
{
    for (int i = 0; i < LENGTH_BYTES; i++, value >>= VARINT_BITS)
        bytes[i] = (uint8_t)(value % VARINT_MORE + (i + 1 < LENGTH_BYTES ? VARINT_MORE : 0));
}

/* Starts a length-prefixed field, and returns where its payload begins. */
static size_t open_field(Scan *scan, uint64_t number)
{
    uint8_t header[2 * LENGTH_BYTES] = {0};
    put_padded_varint(header, number << WIRE_TYPE_BITS | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    emit(scan, header, sizeof header);
    return scan->skeleton.count;
}

static void close_field(Scan *scan, size_t payload)
{
    put_padded_varint(scan->skeleton.items + payload - LENGTH_BYTES, scan->skeleton.count - payload);
}

/* The size of an element of a field that is replaced by spans, or 0 for any other field. */
static size_t borrowed_width(const ProtobufCFieldDescriptor *field)
{
    if (field->type == PROTOBUF_C_TYPE_BYTES)
        return 1;
    if (!(field->flags & PROTOBUF_C_FIELD_FLAG_PACKED))
        return 0;
    if (field->type == PROTOBUF_C_TYPE_FLOAT)
        return sizeof(float);
    return field->type == PROTOBUF_C_TYPE_DOUBLE ? sizeof(double) : 0;
}

static ProtobufCWireType wire_type_of(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE:
        return PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_FIXED32:
    case PROTOBUF_C_TYPE_SFIXED32:
        return PROTOBUF_C_WIRE_TYPE_32BIT;
    case PROTOBUF_C_TYPE_DOUBLE:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_SFIXED64:
        return PROTOBUF_C_WIRE_TYPE_64BIT;
    default:
        return PROTOBUF_C_WIRE_TYPE_VARINT;
    }
}

static Status scan_message(Scan *scan, const ProtobufCMessageDescriptor *type, Span rest, int depth);

static Status scan_known_field(Scan *scan, const ProtobufCFieldDescriptor *known, const WireField *field, int depth)
{
    bool is_packed = known->label == PROTOBUF_C_LABEL_REPEATED && field->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    size_t width = borrowed_width(known);
    if ((field->type != wire_type_of(known->type) && !is_packed) || (width && span_size(field->payload) % width))
        return damaged(scan, field->whole.begin, "has the wrong encoding");
    if (known->type == PROTOBUF_C_TYPE_STRING && memchr(field->payload.begin, 0, span_size(field->payload)))
        return damaged(scan, field->whole.begin, "holds a NUL character");
    if (!width && known->type != PROTOBUF_C_TYPE_MESSAGE) {
        emit(scan, field->whole.begin, span_size(field->whole));
        return STATUS_OK;
    }
    size_t payload = open_field(scan, field->number);
    if (width)
        emit(scan, &field->payload, sizeof field->payload);
    else
        TRY(scan_message(scan, known->descriptor, field->payload, depth + 1));
    close_field(scan, payload);
    return STATUS_OK;
}

static Status scan_message(Scan *scan, const ProtobufCMessageDescriptor *type, Span rest, int depth)
{
    if (depth > MAX_DEPTH)
        return FAIL(scan->diag, STATUS_LIMIT, "is nested more deeply than %d graphs", MAX_NESTING);
    uint64_t seen = 0; /* by index, of which no schema of ours has 64 */
    while (rest.begin < rest.end) {
        WireField field;
        TRY(read_field(scan, &rest, &field));
        const ProtobufCFieldDescriptor *known = protobuf_c_message_descriptor_get_field(type, (unsigned)field.number);
        if (!known) {
            emit(scan, field.whole.begin, span_size(field.whole));
            continue;
        }
        uint64_t bit = (uint64_t)1 << (known - type->fields);
        if (known->type == PROTOBUF_C_TYPE_MESSAGE && known->label != PROTOBUF_C_LABEL_REPEATED && (seen & bit))
            return damaged(scan, field.whole.begin, arena_printf(scan->arena, "'%s' occurs twice", known->name));
        seen |= bit;
        TRY(scan_known_field(scan, known, &field, depth));
    }
    return STATUS_OK;
}

/* The bytes of all the spans in a row. They are copied only when there are several. */
static ProtobufCBinaryData join_spans(Arena *arena, const Span *spans, size_t count)
{
    if (count == 1)
        return (ProtobufCBinaryData){span_size(spans[0]), (uint8_t *)spans[0].begin};
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += span_size(spans[i]);
    ProtobufCBinaryData joined = {.data = arena_alloc(arena, size, 1)};
    for (size_t i = 0; i < count; i++) {
        memcpy(joined.data + joined.len, spans[i].begin, span_size(spans[i]));
        joined.len += span_size(spans[i]);
    }
    return joined;
}

static void resolve_spans(void *arena, ProtobufCMessage *message)
{
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        size_t width = borrowed_width(field);
        size_t count = 0;
        void *items = width ? protobuf_field_items(message, field, &count) : NULL;
        if (field->type == PROTOBUF_C_TYPE_BYTES) {
            ProtobufCBinaryData *strings = items;
            for (size_t k = 0; k < count; k++)
                if (strings[k].len)
                    strings[k] = join_spans(arena, (const Span *)strings[k].data, 1);
        } else if (count) {
            ProtobufCBinaryData numbers = join_spans(arena, items, count * width / sizeof(Span));
            protobuf_set_items(message, field, numbers.data, numbers.len / width);
        }
    }
}

static void *allocate(void *arena, size_t size)
{
    return arena_alloc(arena, size, 1);
}

static void leave_to_arena(void *arena, void *pointer)
{
    (void)arena, (void)pointer;
}

Status protobuf_unpack(Arena *arena, Diag *diag, const ProtobufCMessageDescriptor *type, const void *bytes, size_t size,
                       ProtobufCMessage **message)
{
    Scan scan = {.arena = arena_create(arena), .diag = diag, .input = {bytes, (const uint8_t *)bytes + size}};
    TRY(scan_message(&scan, type, scan.input, 0));
    if (scan.skeleton.count > PROTOBUF_MAX_BYTES)
        return FAIL(diag, STATUS_LIMIT, "its structure alone is above protobuf's limit of 2 GB");
    ProtobufCAllocator allocator = {.alloc = allocate, .free = leave_to_arena, .allocator_data = arena};
    *message = protobuf_c_message_unpack(type, &allocator, scan.skeleton.count, scan.skeleton.items);
    arena_destroy(scan.arena);
    if (!*message)
        return FAIL(diag, STATUS_BAD_MODEL, "damaged: a required field is missing, or a number is malformed");
    protobuf_walk(*message, resolve_spans, arena);
    return STATUS_OK;
}
