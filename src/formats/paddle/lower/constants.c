/* A constant becomes a fill, a list of values in an attribute, or a parameter. Equal ones are written once. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "formats/paddle/lower/lowerer.h"

enum {
    MAX_UNIFORM_WEIGHT = 4096, /* elements; a larger uniform tensor is a fill */
    MAX_HASHED_BYTES = 256,
    MAX_STEM_LENGTH = 120,
};

typedef struct WrittenConstant {
    Tensor tensor;
    Variable *variable;
} WrittenConstant;

/* ProgramDesc's fill takes a float, and PIR's a double. */
static bool can_fill(ProgramFormat format, const Tensor *tensor)
{
    size_t size = (size_t)dtype_size(tensor->dtype);
    size_t bytes = tensor_bytes(tensor);
    if (!dtype_is_computable(tensor->dtype) || !bytes)
        return dtype_is_computable(tensor->dtype);
    if (memcmp(tensor->data, (const char *)tensor->data + size, bytes - size) != 0)
        return false;
    double number = tensor_get_float(tensor, 0);
    if (dtype_is_integer(tensor->dtype))
        return fabs(number) <= (format == FORMAT_PIR ? 0x1p52 : 0x1p23);
    return isfinite(number) && (format == FORMAT_PIR || (float)number == number);
}

static const char *values_attribute(ProgramFormat format, DType dtype)
{
    static const char *const legacy_names[DTYPE_COUNT] = {[DTYPE_BOOL] = "bool_values",
                                                          [DTYPE_I32] = "int32_values",
                                                          [DTYPE_I64] = "int64_values",
                                                          [DTYPE_F32] = "fp32_values"};
    if (format == FORMAT_PIR)
        return legacy_names[dtype] || dtype == DTYPE_F64 ? "values" : NULL;
    return legacy_names[dtype];
}

/* Without the parameter file, the user's own must go on fitting the program. */
static bool may_add_parameters(const PaddleSource *source)
{
    return source->parameters.mapped.count > 0;
}

bool can_write_constant(const PaddleSource *source, const Tensor *tensor)
{
    ProgramFormat format = source->program.format;
    return dtype_code(tensor->dtype) >= 0 && tensor->rank <= PADDLE_MAX_RANK &&
           (may_add_parameters(source) || values_attribute(format, tensor->dtype) || can_fill(format, tensor));
}

/* Paddle's fusions look for weights and biases among the parameters. */
static bool suits_parameter(const Lowerer *lowerer, const Tensor *tensor)
{
    ProgramFormat format = lowerer->program->format;
    int64_t count = tensor_count(tensor);
    if (!may_add_parameters(lowerer->source) || count == 0)
        return false;
    bool is_weight = dtype_is_float(tensor->dtype) && tensor->rank > 0;
    if (can_fill(format, tensor))
        return is_weight && count <= MAX_UNIFORM_WEIGHT;
    return is_weight || count > MAX_CONTENTS || !values_attribute(format, tensor->dtype);
}

/* It may become the name of a file. */
static const char *parameter_name(Lowerer *lowerer, const char *stem)
{
    char *safe = arena_printf(lowerer->arena, "%.*s", MAX_STEM_LENGTH, stem ? stem : "constant");
    for (char *letter = safe; *letter; letter++)
        if (!isascii(*letter) || !(isalnum(*letter) || (*letter == '.' && letter != safe)))
            *letter = '_';
    const char *name = arena_printf(lowerer->arena, "%s.folded", safe);
    while (name_map_get(&lowerer->source->variables, name) || name_map_get(&lowerer->new_names, name))
        name = arena_printf(lowerer->arena, "%s.folded_%d", safe, lowerer->name_count++);
    name_map_set(lowerer->arena, &lowerer->new_names, name, safe);
    return name;
}

static void add_values(Lowerer *lowerer, OpRecord *record, const char *name, AttributeType type, const Tensor *tensor)
{
    Attribute values = {.name = name, .type = type};
    attribute_fill(lowerer->arena, &values, tensor);
    VECTOR_PUSH(lowerer->arena, &record->attributes, values);
}

/* Paddle 3 reads the older attributes only from programs that Paddle 2 wrote. */
static OpRecord *new_assign_value(Lowerer *lowerer, const Tensor *tensor)
{
    OpRecord *record = new_record(lowerer, "assign_value", "assign_value");
    bool is_float = dtype_is_float(tensor->dtype), is_long = tensor->dtype == DTYPE_I64;
    attribute_set_ints(lowerer->arena, record, "shape", ATTRIBUTE_INTS, (IntList){tensor->dims, tensor->rank});
    if (lowers_to_pir(lowerer)) {
        add_values(lowerer, record, "values", is_long ? ATTRIBUTE_LONGS : ATTRIBUTE_DOUBLES, tensor);
        return record;
    }
    AttributeType narrow = is_float ? ATTRIBUTE_FLOATS : ATTRIBUTE_INTS;
    const char *typed_name = values_attribute(FORMAT_PROGRAM_DESC, tensor->dtype);
    if (typed_name)
        add_values(lowerer, record, typed_name, is_long ? ATTRIBUTE_LONGS : narrow, tensor);
    if (!typed_name || lowerer->program->version >= FIRST_VERSION_WITH_SCALARS)
        add_values(lowerer, record, "values", is_float ? ATTRIBUTE_DOUBLES : ATTRIBUTE_INT_SCALARS, tensor);
    return record;
}

static void emit_values(Lowerer *lowerer, const Tensor *tensor, ConstantUse use, Variable *result)
{
    Arena *arena = lowerer->arena;
    bool pir = lowers_to_pir(lowerer);
    bool is_int_array = pir && tensor->dtype == DTYPE_I64 && tensor->rank == 1 && tensor->dims[0] <= MAX_CONTENTS;
    OpRecord *record;
    if (is_int_array) {
        record = new_record(lowerer, NULL, "full_int_array");
        add_values(lowerer, record, "value", ATTRIBUTE_LONGS, tensor);
    } else if (can_fill(lowerer->program->format, tensor)) {
        record = new_record(lowerer, "fill_constant", "full");
        attribute_set_ints(arena, record, "shape", ATTRIBUTE_SHAPE, (IntList){tensor->dims, tensor->rank});
        attribute_set_float(arena, record, "value", pir ? ATTRIBUTE_DOUBLE : ATTRIBUTE_FLOAT,
                            tensor_count(tensor) ? tensor_get_float(tensor, 0) : 0);
    } else {
        record = new_assign_value(lowerer, tensor);
    }
    attribute_set_int(arena, record, "dtype", ATTRIBUTE_DTYPE, dtype_code(tensor->dtype));
    if (pir)
        attribute_set_int(arena, record, "place", ATTRIBUTE_PLACE, is_int_array || use != CONSTANT_DATA);
    finish_record(lowerer, record, result);
}

void emit_constant(Lowerer *lowerer, const Tensor *tensor, Variable *result)
{
    if (suits_parameter(lowerer, tensor))
        emit_copy(lowerer, locate_constant(lowerer, tensor, CONSTANT_DATA, result->name), result);
    else
        emit_values(lowerer, tensor, CONSTANT_DATA, result);
}

static bool is_shared(ConstantUse use)
{
    return use == CONSTANT_DATA || use == CONSTANT_SETTING;
}

static Variable *write_constant(Lowerer *lowerer, const Tensor *tensor, ConstantUse use, const char *stem)
{
    Declared type = declare_tensor(lowerer->arena, tensor->dtype, tensor->dims, tensor->rank);
    ProgramFormat format = lowerer->program->format;
    bool is_inline_setting =
        use != CONSTANT_DATA && (values_attribute(format, tensor->dtype) || can_fill(format, tensor));
    bool is_parameter = !is_inline_setting && suits_parameter(lowerer, tensor);
    Block *current = lowerer->block;
    if (is_shared(use))
        lowerer->block = lowerer->program->main;
    Variable *variable = new_variable(lowerer, is_parameter ? parameter_name(lowerer, stem) : NULL, type);
    variable->is_parameter = is_parameter;
    if (is_parameter)
        variable->tensor = arena_copy(lowerer->arena, tensor, sizeof *tensor);
    else
        emit_values(lowerer, tensor, use, variable);
    lowerer->block = current;
    return variable;
}

static bool holds_tensor(const void *item, const void *tensor)
{
    return tensor_identical(&((const WrittenConstant *)item)->tensor, tensor);
}

static uint64_t hash_tensor(const Tensor *tensor)
{
    size_t bytes = tensor_bytes(tensor);
    return hash_bytes(bytes, tensor->data, bytes < MAX_HASHED_BYTES ? bytes : MAX_HASHED_BYTES);
}

Variable *find_written_constant(const Lowerer *lowerer, const Tensor *tensor)
{
    const WrittenConstant *found = table_find(&lowerer->constants, hash_tensor(tensor), holds_tensor, tensor);
    return found ? found->variable : NULL;
}

Variable *note_written_constant(Lowerer *lowerer, const Tensor *tensor, Variable *variable)
{
    WrittenConstant *written = arena_copy(lowerer->arena, &(WrittenConstant){*tensor, variable}, sizeof *written);
    table_insert(lowerer->arena, &lowerer->constants, hash_tensor(tensor), written);
    return variable;
}

Variable *locate_constant(Lowerer *lowerer, const Tensor *tensor, ConstantUse use, const char *stem)
{
    if (!is_shared(use))
        return write_constant(lowerer, tensor, use, stem);
    Variable *found = find_written_constant(lowerer, tensor);
    return found ? found : note_written_constant(lowerer, tensor, write_constant(lowerer, tensor, use, stem));
}

Variable *locate_ints(Lowerer *lowerer, IntList ints, ConstantUse use)
{
    void *items = arena_copy(lowerer->arena, ints.items, (size_t)ints.count * sizeof(int64_t));
    return locate_constant(lowerer, &(Tensor){DTYPE_I64, 1, {ints.count}, items}, use, NULL);
}

void lower_constant_node(Lowerer *lowerer, const Node *node)
{
    const NodeSource *node_source = node->source;
    const Value *value = node->outputs[0];
    bool stands_alone = node_source != NULL;
    for (size_t i = 0; stands_alone && i < node_source->record->inputs.count; i++)
        stands_alone = !node_source->record->inputs.items[i].variables.count;
    vacate_outputs(lowerer, node);
    if (stands_alone)
        finish_record(lowerer, record_copy(lowerer->arena, node_source->record), define_value(lowerer, value));
    else
        emit_constant(lowerer, value->constant, define_value(lowerer, value));
}
