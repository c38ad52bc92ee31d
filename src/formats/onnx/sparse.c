#include "formats/onnx/sparse.h"

/* An index is one position among all elements, or a coordinate for each axis. Returns -1 when it is out of range. */
static int64_t position_of(const Tensor *indices, int64_t entry, const Tensor *dense)
{
    if (indices->rank == 1) {
        int64_t position = tensor_get_int(indices, entry);
        return position < tensor_count(dense) ? position : -1;
    }
    int64_t position = 0;
    for (int axis = 0; axis < dense->rank; axis++) {
        int64_t coordinate = tensor_get_int(indices, entry * dense->rank + axis);
        if (coordinate < 0 || coordinate >= dense->dims[axis])
            return -1;
        position = position * dense->dims[axis] + coordinate;
    }
    return position;
}

static Status scatter(Diag *diag, const Tensor *values, const Tensor *indices, const Tensor *dense)
{
    bool has_coordinates = indices->rank == 2 && indices->dims[1] == dense->rank;
    if (!dtype_is_integer(indices->dtype) || (indices->rank != 1 && !has_coordinates) ||
        indices->dims[0] != tensor_count(values))
        return FAIL(diag, STATUS_BAD_MODEL, "its indices do not match its values");
    size_t size = (size_t)dtype_size(dense->dtype);
    for (int64_t entry = 0; entry < indices->dims[0]; entry++) {
        int64_t position = position_of(indices, entry, dense);
        if (position < 0)
            return FAIL(diag, STATUS_BAD_MODEL, "an index is out of range");
        memcpy((char *)dense->data + (size_t)position * size, (const char *)values->data + (size_t)entry * size, size);
    }
    return STATUS_OK;
}

Status onnx_expand_sparse(Arena *arena, Diag *diag, const SparseTensorProto *record, size_t *bytes_left,
                          StoredTensor *stored)
{
    if (!record->values || !record->indices || record->n_dims > MAX_RANK)
        return STATUS_OK;
    StoredTensor values, indices;
    TRY_AT(diag, onnx_read_tensor(arena, diag, record->values, &values), "values");
    TRY_AT(diag, onnx_read_tensor(arena, diag, record->indices, &indices), "indices");
    if (!values.elements || !indices.elements || !dtype_size(values.elements->dtype) ||
        !dtype_size(indices.elements->dtype))
        return STATUS_OK;
    size_t bytes = 0;
    if (!tensor_checked_size(values.elements->dtype, record->dims, (int)record->n_dims, &bytes))
        return FAIL(diag, STATUS_BAD_MODEL, "its dims are negative or too large");
    if (bytes > *bytes_left)
        return STATUS_OK;
    *bytes_left -= bytes;
    Tensor dense = tensor_describe(values.elements->dtype, record->dims, (int)record->n_dims);
    dense.data = arena_alloc(arena, bytes, 1);
    TRY(scatter(diag, values.elements, indices.elements, &dense));
    *stored = (StoredTensor){.elements = arena_copy(arena, &dense, sizeof dense)};
    return STATUS_OK;
}
