#include "formats/onnx/tensors.h"

#include "formats/steering.h"

/* The numbers in one of a record's typed fields. */
typedef struct TypedField {
    const void *items;
    size_t count;
    size_t stored_size, size; /* of a number in the field, and of the part of it that is in the tensor */
} TypedField;

DType onnx_dtype(int32_t number)
{
    return number > 0 && number < DTYPE_COUNT ? (DType)number : DTYPE_UNKNOWN;
}

const Declared *onnx_declare_tensor(Arena *arena, DType dtype, const int64_t *dims, size_t rank)
{
    Declared *declared = ARENA_NEW(arena, Declared);
    *declared = (Declared){.kind = TYPE_TENSOR, .dtype = dtype, .ranked = rank <= MAX_RANK};
    if (declared->ranked) {
        declared->rank = (int)rank;
        declared->dims = ARENA_ARRAY(arena, DeclaredDim, rank);
        for (size_t i = 0; i < rank; i++)
            declared->dims[i].size = dims[i] < 0 ? -1 : dims[i];
    }
    return declared;
}

const Declared *onnx_declare_strings(Arena *arena, const int64_t *dims, size_t rank, const ProtobufCBinaryData *strings,
                                     size_t count)
{
    Declared declared = *onnx_declare_tensor(arena, DTYPE_STRING, dims, rank);
    size_t bytes = 0;
    if (declared.ranked && tensor_checked_size(DTYPE_STRING, dims, declared.rank, &bytes) &&
        bytes == count * sizeof(uint64_t)) {
        Tensor digests = tensor_allocate(arena, DTYPE_STRING, dims, declared.rank);
        for (size_t i = 0; i < count; i++)
            ((uint64_t *)digests.data)[i] = string_digest(strings[i].data, strings[i].len);
        declared.digests = arena_copy(arena, &digests, sizeof digests);
    }
    return arena_copy(arena, &declared, sizeof declared);
}

static TypedField typed_field(const TensorProto *record, DType dtype)
{
    size_t size = dtype_size(dtype) ? (size_t)dtype_size(dtype) : 1; /* smaller elements are packed into bytes */
    switch (dtype) {
    case DTYPE_F32:
    case DTYPE_C64:
        return (TypedField){record->float_data, record->n_float_data, sizeof(float), sizeof(float)};
    case DTYPE_F64:
    case DTYPE_C128:
        return (TypedField){record->double_data, record->n_double_data, sizeof(double), sizeof(double)};
    case DTYPE_I64:
        return (TypedField){record->int64_data, record->n_int64_data, sizeof(int64_t), size};
    case DTYPE_U32:
    case DTYPE_U64:
        return (TypedField){record->uint64_data, record->n_uint64_data, sizeof(uint64_t), size};
    default:
        return (TypedField){record->int32_data, record->n_int32_data, sizeof(int32_t), size};
    }
}

static ProtobufCBinaryData stored_bytes(Arena *arena, const TensorProto *record, DType dtype)
{
    if (record->raw_data.len)
        return record->raw_data;
    TypedField field = typed_field(record, dtype);
    ProtobufCBinaryData bytes = {field.count * field.size, (uint8_t *)field.items};
    if (field.size != field.stored_size || !field.count) {
        bytes.data = arena_alloc(arena, field.count, field.size);
        for (size_t i = 0; i < field.count; i++)
            memcpy(bytes.data + i * field.size, (const char *)field.items + i * field.stored_size, field.size);
    }
    return bytes;
}

static bool holds_only_bits(ProtobufCBinaryData bytes)
{
    for (size_t i = 0; i < bytes.len; i++)
        if (bytes.data[i] > 1)
            return false;
    return true;
}

Status onnx_read_tensor(Arena *arena, Diag *diag, const TensorProto *record, StoredTensor *stored)
{
    DType dtype = onnx_dtype(record->data_type);
    if (record->data_type <= 0)
        return FAIL(diag, STATUS_BAD_MODEL, "has no element type");
    *stored = (StoredTensor){0};
    if (dtype == DTYPE_STRING) {
        stored->declared =
            onnx_declare_strings(arena, record->dims, record->n_dims, record->string_data, record->n_string_data);
        return STATUS_OK;
    }
    if (dtype_bits(dtype) && record->n_dims <= MAX_RANK && !record->segment) {
        size_t need = 0;
        if (!tensor_checked_size(dtype, record->dims, (int)record->n_dims, &need))
            return FAIL(diag, STATUS_BAD_MODEL, "its dims are negative or too large");
        ProtobufCBinaryData bytes = stored_bytes(arena, record, dtype);
        if (bytes.len != need)
            return FAIL(diag, STATUS_BAD_MODEL, "holds %zu bytes, its dims need %zu", bytes.len, need);
        Tensor tensor = tensor_describe(dtype, record->dims, (int)record->n_dims);
        tensor.data = bytes.data;
        copy_if_steering(arena, &tensor);
        if (dtype != DTYPE_BOOL || holds_only_bits(bytes)) /* runtimes disagree about any other byte */
            stored->elements = arena_copy(arena, &tensor, sizeof tensor);
    }
    if (!stored->elements)
        stored->declared = onnx_declare_tensor(arena, dtype, record->dims, record->n_dims);
    return STATUS_OK;
}

StoredTensor onnx_read_sparse_tensor(Arena *arena, const SparseTensorProto *record)
{
    DType dtype = record->values ? onnx_dtype(record->values->data_type) : DTYPE_UNKNOWN;
    return (StoredTensor){.declared = onnx_declare_tensor(arena, dtype, record->dims, record->n_dims)};
}

const Tensor *onnx_borrow_list(Arena *arena, DType dtype, int rank, const void *items, size_t count)
{
    Tensor tensor = tensor_describe(dtype, &(int64_t){(int64_t)count}, rank);
    tensor.data = count ? (void *)items : arena_alloc(arena, 0, 1);
    return arena_copy(arena, &tensor, sizeof tensor);
}

TensorProto *onnx_write_tensor(Arena *arena, const char *name, const Tensor *tensor)
{
    TensorProto *record = new_record(arena, &onnx__tensor_proto__descriptor);
    record->name = (char *)name;
    record->dims = (int64_t *)tensor->dims;
    record->n_dims = (size_t)tensor->rank;
    record->has_data_type = true;
    record->data_type = (int32_t)tensor->dtype;
    record->has_raw_data = true;
    record->raw_data = (ProtobufCBinaryData){tensor_bytes(tensor), tensor->data};
    return record;
}
