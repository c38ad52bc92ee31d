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
    const Tensor *elements = stored.declared ? stored.declared->digests : stored.elements;
    if (!elements)
        return FAIL(diag, STATUS_UNSUPPORTED, "it holds a type that we do not have");
    *tensor = tensor_clone(arena, elements);
    return STATUS_OK;
}

/* No model holds a SequenceProto or an OptionalProto, so the schema lacks them. Read as a record without such fields,
 * they leave their elements among the unknown ones. */
static Status unpack_container(Arena *arena, Diag *diag, MappedFile bytes, ProtobufCMessage **record)
{
    return protobuf_unpack(arena, diag, &onnx__operator_set_id_proto__descriptor, bytes.bytes, bytes.size, record);
}

/* What follows the field's length. */
static MappedFile field_bytes(const ProtobufCMessageUnknownField *field)
{
    size_t start = 1;
    while (field->data[start - 1] & 0x80)
        start++;
    return (MappedFile){.bytes = field->data + start, .size = field->len - start};
}

static Status read_sequence(Arena *arena, Diag *diag, MappedFile file, DType dtype, Datum *datum)
{
    enum {
        TENSOR_VALUES_FIELD = 3
    };
    ProtobufCMessage *record;
    TRY(unpack_container(arena, diag, file, &record));
    Tensor *items = ARENA_ARRAY(arena, Tensor, record->n_unknown_fields);
    *datum = (Datum){{dtype}, .is_sequence = true, .items = items};
    for (unsigned i = 0; i < record->n_unknown_fields; i++) {
        if (record->unknown_fields[i].tag != TENSOR_VALUES_FIELD)
            return FAIL(diag, STATUS_UNSUPPORTED, "it is no sequence of tensors");
        MappedFile item = field_bytes(&record->unknown_fields[i]);
        TRY(read_tensor(arena, diag, item.bytes, item.size, &items[datum->item_count++]));
    }
    return STATUS_OK;
}

static Status read_datum(Arena *arena, Diag *diag, MappedFile file, const Declared *declared, Datum *datum)
{
    if (!declared || declared->kind == TYPE_UNKNOWN || declared->kind == TYPE_TENSOR)
        return read_tensor(arena, diag, file.bytes, file.size, &datum->tensor);
    if (declared->kind == TYPE_SEQUENCE)
        return read_sequence(arena, diag, file, declared->dtype, datum);
    if (!declared->element)
        return FAIL(diag, STATUS_UNSUPPORTED, "it is neither a tensor nor a sequence");
    ProtobufCMessage *record;
    TRY(unpack_container(arena, diag, file, &record));
    *datum = record->n_unknown_fields ? (Datum){0} : datum_nothing();
    if (!record->n_unknown_fields)
        return STATUS_OK;
    return read_datum(arena, diag, field_bytes(record->unknown_fields), declared->element, datum);
}

Status read_case_datum(Arena *arena, Diag *diag, const char *folder, const char *stem, int index,
                       const Declared *declared, Datum *datum)
{
    MappedFile file;
    TRY(file_map(arena, diag, arena_printf(arena, "%s/%s_%d.pb", folder, stem, index), &file));
    return read_datum(arena, diag, file, declared, datum);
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
