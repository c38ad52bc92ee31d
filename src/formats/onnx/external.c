#include "formats/onnx/external.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "formats/onnx/tensors.h"
#include "formats/protobuf.h"
#include "formats/steering.h"

enum {
    LEAST_EXTERNAL_BYTES = 1024, /* of a new tensor */
    LEAST_LARGE_BYTES = 1 << 20, /* of a tensor that was inline */
    VECTOR_ALIGNMENT = 64,
    LEAST_MAPPED_BYTES = 1 << 20,
    MAPPING_ALIGNMENT = 1 << 16, /* that runtimes need on any system to map a tensor */
};

typedef struct Attachment {
    Arena *arena;
    Diag *diag;
    const char *model_path;
    OnnxSource *source;
    NameMap files; /* by location */
    Status status;
} Attachment;

typedef struct Placement {
    ProtobufCBinaryData bytes;
    int64_t offset;
} Placement;

typedef struct DataWriter {
    Arena *arena;
    Diag *diag;
    const Model *model;
    Staging *staging;
    const char *model_name;
    bool is_crowded;  /* the model file needs all the room that it can get */
    StagedFile *file; /* NULL until a tensor goes there */
    Status status;
    Table placements; /* tensors that shared a range go on sharing it */
} DataWriter;

static TensorProto *as_tensor(ProtobufCMessage *message)
{
    return message->descriptor == &onnx__tensor_proto__descriptor ? (TensorProto *)message : NULL;
}

static bool is_external(const TensorProto *tensor)
{
    return tensor && tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
}

static const char *find_entry(const TensorProto *tensor, const char *key)
{
    const char *value = NULL;
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (strcmp(or_empty(tensor->external_data[i]->key), key) == 0)
            value = or_empty(tensor->external_data[i]->value);
    return value;
}

/* Leaves |size| alone when the entry is absent. */
static Status read_size(Diag *diag, const TensorProto *tensor, const char *key, size_t *size)
{
    const char *text = find_entry(tensor, key);
    if (!text)
        return STATUS_OK;
    char *end = NULL;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (errno || end == text || *end || number < 0)
        return FAIL(diag, STATUS_BAD_MODEL, "the %s '%s' is not a size", key, text);
    *size = (size_t)number;
    return STATUS_OK;
}

static Status attach(Attachment *attachment, TensorProto *tensor, const char *location)
{
    Diag *diag = attachment->diag;
    if (!attachment->model_path)
        return FAIL(diag, STATUS_BAD_USAGE, "cannot be found for a model in memory; load the model by its path");
    MappedFile *file = name_map_get(&attachment->files, location);
    if (!file) {
        file = ARENA_NEW(attachment->arena, MappedFile);
        TRY(file_map_beside(attachment->arena, diag, attachment->model_path, location, file));
        name_map_set(attachment->arena, &attachment->files, location, file);
        VECTOR_PUSH(attachment->arena, &attachment->source->files, *file);
    }
    size_t offset = 0;
    size_t length = 0;
    TRY(read_size(diag, tensor, "offset", &offset));
    DType dtype = onnx_dtype(tensor->data_type);
    if (!dtype_bits(dtype) || dtype == DTYPE_STRING || tensor->n_dims > MAX_RANK ||
        !tensor_checked_size(dtype, tensor->dims, (int)tensor->n_dims, &length))
        length = offset < file->size ? file->size - offset : 0;
    TRY(read_size(diag, tensor, "length", &length));
    if (offset > file->size || length > file->size - offset)
        return FAIL(diag, STATUS_BAD_MODEL, "is truncated: it has %zu bytes, the tensor needs %zu from offset %zu",
                    file->size, length, offset);
    tensor->has_raw_data = false;
    tensor->raw_data = (ProtobufCBinaryData){length, (uint8_t *)file->bytes + offset};
    return STATUS_OK;
}

static void attach_if_external(void *context, ProtobufCMessage *message)
{
    Attachment *attachment = context;
    TensorProto *tensor = as_tensor(message);
    if (attachment->status != STATUS_OK || !is_external(tensor))
        return;
    attachment->source->has_external_data = true;
    const char *location = or_empty(find_entry(tensor, "location"));
    attachment->status = attach(attachment, tensor, location);
    if (attachment->status != STATUS_OK)
        diag_locate(attachment->diag, "tensor '%s': external data '%s'", or_empty(tensor->name), location);
}

Status onnx_attach_external_data(Arena *arena, Diag *diag, const char *path, ModelProto *model, OnnxSource *source)
{
    Attachment attachment = {.arena = arena, .diag = diag, .model_path = path, .source = source};
    protobuf_walk(&model->base, attach_if_external, &attachment);
    return attachment.status;
}

static bool has_bytes(const void *placement, const void *key)
{
    const ProtobufCBinaryData *placed = &((const Placement *)placement)->bytes;
    const ProtobufCBinaryData *bytes = key;
    return placed->data == bytes->data && placed->len == bytes->len;
}

static int64_t place(DataWriter *writer, ProtobufCBinaryData bytes)
{
    static const uint8_t padding[VECTOR_ALIGNMENT];
    uint64_t hash = hash_mix((uintptr_t)bytes.data, bytes.len);
    Placement *placement = table_find(&writer->placements, hash, has_bytes, &bytes);
    if (placement)
        return placement->offset;
    size_t alignment = bytes.len >= LEAST_MAPPED_BYTES ? MAPPING_ALIGNMENT : VECTOR_ALIGNMENT;
    size_t gap = -(size_t)staged_file_size(writer->file) % alignment;
    staged_file_write(writer->file, padding, gap % sizeof padding);
    for (size_t i = 0; i < gap / sizeof padding; i++)
        staged_file_write(writer->file, padding, sizeof padding);
    placement = ARENA_NEW(writer->arena, Placement);
    *placement = (Placement){bytes, staged_file_size(writer->file)};
    table_insert(writer->arena, &writer->placements, hash, placement);
    staged_file_write(writer->file, bytes.data, bytes.len);
    return placement->offset;
}

static void add_entry(Arena *arena, TensorProto *tensor, const char *key, const char *value)
{
    EntryProto *entry = new_record(arena, &onnx__string_string_entry_proto__descriptor);
    entry->key = (char *)key;
    entry->value = (char *)value;
    tensor->external_data[tensor->n_external_data++] = entry;
}

static bool was_inline(const DataWriter *writer, const TensorProto *tensor)
{
    const MappedFile *file = writer->model->files->items; /* the model's own comes first */
    return file && (uintptr_t)tensor->raw_data.data - (uintptr_t)file->bytes < file->size;
}

/* Runtimes cannot read sizes and axes from a data file. A fold may have given that role to an external tensor too. */
static bool belongs_outside(const DataWriter *writer, const TensorProto *tensor)
{
    if (may_steer(onnx_dtype(tensor->data_type), tensor->n_dims, tensor->raw_data.len))
        return is_external(tensor) && !writer->model->rewritten;
    size_t least = writer->is_crowded || !was_inline(writer, tensor) ? LEAST_EXTERNAL_BYTES : LEAST_LARGE_BYTES;
    return is_external(tensor) || tensor->raw_data.len >= least;
}

/* Only the tensors of initializers and Constant nodes are looked for in a data file by every reader. */
static bool keeps_tensors_inline(const ProtobufCMessage *message)
{
    if (message->descriptor != &onnx__attribute_proto__descriptor)
        return message->descriptor == &onnx__sparse_tensor_proto__descriptor;
    const AttributeProto *attribute = (const AttributeProto *)message;
    return attribute->n_tensors || (attribute->t && strcmp(or_empty(attribute->name), "value") != 0);
}

static ProtobufCMessage *move_out(void *context, ProtobufCMessage *message)
{
    DataWriter *writer = context;
    const TensorProto *tensor = as_tensor(message);
    if (keeps_tensors_inline(message) || (tensor && !belongs_outside(writer, tensor)))
        return copy_record(writer->arena, onnx_embed_external_data(writer->arena, message));
    if (tensor && !writer->file && writer->status == STATUS_OK)
        writer->status = staging_add_fresh(writer->staging, writer->diag, writer->model_name, "data",
                                           writer->model->files, &writer->file);
    if (!tensor || writer->status != STATUS_OK)
        return message;
    TensorProto *moved = copy_record(writer->arena, tensor);
    moved->has_raw_data = false;
    moved->has_data_location = true;
    moved->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    moved->external_data = ARENA_ARRAY(writer->arena, EntryProto *, 3);
    moved->n_external_data = 0;
    add_entry(writer->arena, moved, "location", staged_file_name(writer->file));
    add_entry(writer->arena, moved, "offset", arena_printf(writer->arena, "%" PRId64, place(writer, tensor->raw_data)));
    add_entry(writer->arena, moved, "length", arena_printf(writer->arena, "%zu", tensor->raw_data.len));
    return &moved->base;
}

Status onnx_write_external_data(Arena *arena, Diag *diag, Staging *staging, const char *model_name, const Model *model,
                                const ModelProto **record)
{
    size_t size = protobuf_c_message_get_packed_size(&(*record)->base);
    const OnnxSource *source = model->source;
    if (!(source && source->has_external_data) && size <= PROTOBUF_MAX_BYTES)
        return STATUS_OK;
    DataWriter writer = {arena, diag, model, staging, model_name, .is_crowded = size > PROTOBUF_MAX_BYTES / 2};
    *record = (const ModelProto *)protobuf_replace(arena, &(*record)->base, move_out, &writer);
    TRY(writer.status);
    return writer.file ? staged_file_close(diag, writer.file) : STATUS_OK;
}

static ProtobufCMessage *move_in(void *arena, ProtobufCMessage *message)
{
    if (!is_external(as_tensor(message)))
        return message;
    TensorProto *moved = copy_record(arena, message);
    moved->has_raw_data = true;
    moved->has_data_location = false;
    moved->n_external_data = 0;
    return &moved->base;
}

const ProtobufCMessage *onnx_embed_external_data(Arena *arena, const ProtobufCMessage *record)
{
    return protobuf_replace(arena, record, move_in, arena);
}
