#include "formats/onnx/types.h"

#include "formats/onnx/tensors.h"

typedef Onnx__TypeProto__Tensor TensorTypeProto;

static const TensorTypeProto *tensor_type(const TypeProto *record)
{
    return record && record->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE ? record->tensor_type : NULL;
}

static const TypeProto *item_type(const TypeProto *record)
{
    bool is_sequence = record && record->value_case == ONNX__TYPE_PROTO__VALUE_SEQUENCE_TYPE;
    return is_sequence ? record->sequence_type->elem_type : NULL;
}

static const TypeProto *element_type(const TypeProto *record)
{
    bool is_optional = record && record->value_case == ONNX__TYPE_PROTO__VALUE_OPTIONAL_TYPE;
    return is_optional ? record->optional_type->elem_type : NULL;
}

static DeclaredDim read_dim(const DimProto *record)
{
    static const char *const placeholders[] = {"", "?", "None", "-1"};
    if (record->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE && record->dim_value >= 0)
        return (DeclaredDim){.size = record->dim_value};
    const char *name =
        record->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM ? record->dim_param : "";
    for (size_t i = 0; i < COUNT_OF(placeholders); i++)
        if (strcmp(name, placeholders[i]) == 0)
            return (DeclaredDim){.size = -1};
    return (DeclaredDim){.size = -1, .name = name};
}

Declared *onnx_read_type(Arena *arena, const TypeProto *record)
{
    Declared *declared = ARENA_NEW(arena, Declared);
    const TypeProto *element = element_type(record);
    if (tensor_type(element) || tensor_type(item_type(element))) {
        declared->element = onnx_read_type(arena, element);
        declared->dtype = declared->element->dtype;
    }
    const TensorTypeProto *tensor = tensor_type(item_type(record) ? item_type(record) : record);
    if (!tensor) {
        declared->kind = record && record->value_case ? TYPE_OTHER : TYPE_UNKNOWN;
        return declared;
    }
    declared->kind = item_type(record) ? TYPE_SEQUENCE : TYPE_TENSOR;
    declared->dtype = onnx_dtype(tensor->elem_type);
    declared->ranked = tensor->shape && tensor->shape->n_dim <= MAX_RANK;
    declared->rank = declared->ranked ? (int)tensor->shape->n_dim : 0;
    declared->dims = ARENA_ARRAY(arena, DeclaredDim, declared->rank);
    for (int i = 0; i < declared->rank; i++)
        declared->dims[i] = read_dim(tensor->shape->dim[i]);
    return declared;
}

static DimProto *write_dim(Arena *arena, DeclaredDim dim, const DimProto *former)
{
    DimProto *record = copy_or_new_record(arena, former, &onnx__tensor_shape_proto__dimension__descriptor);
    if (dim.size >= 0) {
        record->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        record->dim_value = dim.size;
    } else if (dim.name) {
        record->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
        record->dim_param = (char *)dim.name;
    } else {
        record->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE__NOT_SET;
    }
    return record;
}

static ShapeProto *write_shape(Arena *arena, const Declared *declared, const ShapeProto *former)
{
    ShapeProto *record = new_record(arena, &onnx__tensor_shape_proto__descriptor);
    record->n_dim = (size_t)declared->rank;
    record->dim = ARENA_ARRAY(arena, DimProto *, record->n_dim);
    for (size_t i = 0; i < record->n_dim; i++)
        record->dim[i] =
            write_dim(arena, declared->dims[i], former && former->n_dim == record->n_dim ? former->dim[i] : NULL);
    return record;
}

static TypeProto *write_tensor_type(Arena *arena, const Declared *declared, const TypeProto *former)
{
    TypeProto *record = copy_or_new_record(arena, former, &onnx__type_proto__descriptor);
    TensorTypeProto *tensor = copy_or_new_record(arena, tensor_type(former), &onnx__type_proto__tensor__descriptor);
    if (declared->dtype != DTYPE_UNKNOWN) {
        tensor->has_elem_type = true;
        tensor->elem_type = (int32_t)declared->dtype;
    }
    tensor->shape = declared->ranked ? write_shape(arena, declared, tensor->shape) : NULL;
    record->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    record->tensor_type = tensor;
    return record;
}

TypeProto *onnx_write_type(Arena *arena, const Declared *declared, const TypeProto *former)
{
    if (declared->kind == TYPE_TENSOR)
        return write_tensor_type(arena, declared, former);
    TypeProto *record = copy_or_new_record(arena, former, &onnx__type_proto__descriptor);
    if (declared->element) {
        record->value_case = ONNX__TYPE_PROTO__VALUE_OPTIONAL_TYPE;
        record->optional_type = new_record(arena, &onnx__type_proto__optional__descriptor);
        record->optional_type->elem_type = onnx_write_type(arena, declared->element, element_type(former));
        return record;
    }
    record->value_case = ONNX__TYPE_PROTO__VALUE_SEQUENCE_TYPE;
    record->sequence_type = new_record(arena, &onnx__type_proto__sequence__descriptor);
    record->sequence_type->elem_type = write_tensor_type(arena, declared, item_type(former));
    return record;
}
