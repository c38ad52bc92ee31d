/* Writing a message to memory or to a file. */
#include "formats/protobuf.h"

#include <string.h>

static Status checked_size(Diag *diag, const ProtobufCMessage *message, size_t *size)
{
    *size = protobuf_c_message_get_packed_size(message);
    if (*size > PROTOBUF_MAX_BYTES)
        return FAIL(diag, STATUS_LIMIT, "%zu bytes are above protobuf's limit of 2 GB", *size);
    return STATUS_OK;
}

/* Passes on what protobuf-c packs: to |file| if there is one, else to |memory|. */
typedef struct Sink {
    ProtobufCBuffer base;
    StagedFile *file;
    uint8_t *memory;
} Sink;

static void append_to_sink(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    Sink *sink = (Sink *)buffer;
    if (sink->file)
        staged_file_write(sink->file, bytes, size);
    else if (size)
        sink->memory = mempcpy(sink->memory, bytes, size);
}

Status protobuf_pack(Arena *arena, Diag *diag, const ProtobufCMessage *message, const void **bytes, size_t *size)
{
    TRY(checked_size(diag, message, size));
    Sink sink = {.base = {append_to_sink}, .memory = arena_buffer(arena, *size)};
    *bytes = sink.memory;
    protobuf_c_message_pack_to_buffer(message, &sink.base);
    return STATUS_OK;
}

Status protobuf_write(Diag *diag, const ProtobufCMessage *message, StagedFile *file)
{
    size_t size = 0;
    TRY(checked_size(diag, message, &size));
    Sink sink = {.base = {append_to_sink}, .file = file};
    protobuf_c_message_pack_to_buffer(message, &sink.base);
    return STATUS_OK;
}
