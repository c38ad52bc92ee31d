#include <inttypes.h>
#include <math.h>

#include "formats/onnx/tensors.h"
#include "formats/protobuf.h"
#include "tests/conformance/case_data.h"

static Status read_tensor(Arena *arena, Diag *diag, const void *bytes, size_t size, Tensor *tensor)
{
    ProtobufCMessage *record;
    StoredTensor stored;
    TRY(protobuf_unpack(arena, diag, &onnx__tensor_proto__descriptor, bytes, size, &record));
    TRY(onnx_read_tensor(arena, diag, (const TensorProto *)record, &stored));
    if (!stored.elements)
        return FAIL(diag, STATUS_UNSUPPORTED, "it holds a type that we do not have");
    *tensor = tensor_clone(arena, stored.elements);
    return STATUS_OK;
}

/* No model holds a SequenceProto, so the schema lacks it. Read as a record without such fields, it leaves its tensors
 * among the unknown ones, each after its length. */
static Status read_sequence(Arena *arena, Diag *diag, MappedFile file, Datum *datum)
{
    enum {
        TENSOR_VALUES_FIELD = 3
    };
    ProtobufCMessage *record;
    TRY(protobuf_unpack(arena, diag, &onnx__operator_set_id_proto__descriptor, file.bytes, file.size, &record));
    Tensor *items = ARENA_ARRAY(arena, Tensor, record->n_unknown_fields);
    *datum = (Datum){.is_sequence = true, .items = items};
    for (unsigned i = 0; i < record->n_unknown_fields; i++) {
        const ProtobufCMessageUnknownField *field = &record->unknown_fields[i];
        if (field->tag != TENSOR_VALUES_FIELD)
            return FAIL(diag, STATUS_UNSUPPORTED, "it is no sequence of tensors");
        size_t start = 1;
        while (field->data[start - 1] & 0x80)
            start++;
        TRY(read_tensor(arena, diag, field->data + start, field->len - start, &items[datum->item_count++]));
        datum->tensor.dtype = items[0].dtype;
    }
    return STATUS_OK;
}

Status read_case_datum(Arena *arena, Diag *diag, const char *folder, const char *stem, int index, TypeKind kind,
                       Datum *datum)
{
    MappedFile file;
    TRY(file_map(arena, diag, arena_printf(arena, "%s/%s_%d.pb", folder, stem, index), &file));
    if (kind == TYPE_SEQUENCE)
        return read_sequence(arena, diag, file, datum);
    if (kind == TYPE_OTHER)
        return FAIL(diag, STATUS_UNSUPPORTED, "%s %d is neither a tensor nor a sequence", stem, index);
    return read_tensor(arena, diag, file.bytes, file.size, &datum->tensor);
}

static bool are_close(DType dtype, double actual, double expected)
{
    if (!isfinite(actual) || !isfinite(expected))
        return actual == expected || (isnan(actual) && isnan(expected));
    double relative = dtype == DTYPE_BF16 ? 0x1p-6 : 1e-3;
    return fabs(actual - expected) <= 1e-7 + relative * fabs(expected);
}

static Status compare_tensors(Diag *diag, const Tensor *actual, const Tensor *expected)
{
    if (actual->dtype != expected->dtype || !tensor_same_shape(actual, expected))
        return FAIL(diag, STATUS_REJECTED,
                    "it is %s with %d axes and %" PRId64 " elements, not %s with %d and %" PRId64,
                    dtype_name(actual->dtype), actual->rank, tensor_count(actual), dtype_name(expected->dtype),
                    expected->rank, tensor_count(expected));
    if (!dtype_is_float(expected->dtype))
        return tensor_identical(actual, expected) ? STATUS_OK : FAIL(diag, STATUS_REJECTED, "its elements differ");
    for (int64_t i = 0; i < tensor_count(expected); i++)
        if (!are_close(expected->dtype, tensor_get_float(actual, i), tensor_get_float(expected, i)))
            return FAIL(diag, STATUS_REJECTED, "element %" PRId64 " is %.9g, not %.9g", i, tensor_get_float(actual, i),
                        tensor_get_float(expected, i));
    return STATUS_OK;
}

Status compare_data(Diag *diag, const Datum *actual, const Datum *expected)
{
    if (actual->is_sequence != expected->is_sequence || actual->item_count != expected->item_count)
        return FAIL(diag, STATUS_REJECTED, "it is not a sequence of the expected length");
    for (int64_t i = 0; i < expected->item_count; i++)
        TRY_AT(diag, compare_tensors(diag, &actual->items[i], &expected->items[i]), "item %" PRId64, i);
    return expected->is_sequence ? STATUS_OK : compare_tensors(diag, &actual->tensor, &expected->tensor);
}
