/* From PIR to ProgramDesc: constant operands become attributes, and control flow writes to variables. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/paddle/convert/translator.h"

static Variable *variable_at(const Slots *slots, size_t index)
{
    return slots->items[index].variables.items[0];
}

static Declared with_dtype(Declared type, DType dtype)
{
    type.dtype = dtype;
    return type;
}

static void put_cast_types(Translator *t, OpRecord *cast, DType to)
{
    attribute_set_int(t->arena, cast, "in_dtype", ATTRIBUTE_DTYPE,
                      dtype_code(variable_at(&cast->inputs, 0)->type.dtype));
    attribute_set_int(t->arena, cast, "out_dtype", ATTRIBUTE_DTYPE, dtype_code(to));
}

static Variable *append_cast(Translator *t, Variable *x, DType dtype)
{
    OpRecord *record = start_record(t, "cast", x);
    put_cast_types(t, record, dtype);
    return append_with_result(t, record, add_variable(t, NULL, with_dtype(x->type, dtype)));
}

static Variable *append_copy(Translator *t, Variable *from, Variable *to)
{
    return append_with_result(t, start_record(t, "assign", from), to);
}

/* ---- Operands that say how an operator works ---- */

/* The elements of a list of values, or the only one of a fill. */
static bool constant_of(Translator *t, const Variable *variable, Attribute *numbers)
{
    const OpRecord *copy = maker_of(t, variable, "assign_value");
    if (copy) {
        *numbers = *attribute_find(copy, "values");
        return true;
    }
    const OpRecord *fill = maker_of(t, variable, "fill_constant");
    IntList shape = fill ? attribute_ints(fill, "shape") : (IntList){0};
    if (!fill || slot_find(&fill->inputs, "ValueTensor ShapeTensor ShapeTensorList") || shape.count > 1 ||
        (shape.count && shape.items[0] != 1))
        return false;
    Tensor element = tensor_allocate(t->arena, variable->type.dtype, NULL, 0);
    tensor_set_float(&element, 0, strtod(attribute_text(fill, "str_value", ""), NULL));
    attribute_fill(t->arena, numbers, &element);
    return true;
}

static bool is_widened(const Translator *t, const Variable *variable)
{
    const OpRecord *cast = maker_of(t, variable, "cast");
    return cast && variable_at(&cast->inputs, 0)->type.dtype == DTYPE_I32;
}

/* Sizes as int32. Those that PIR takes from an int64 shape come from the int32 one, without a cast. */
static Variable *narrow_sizes(Translator *t, Variable *sizes)
{
    if (sizes->type.dtype == DTYPE_I32)
        return sizes;
    if (is_widened(t, sizes))
        return variable_at(&maker_of(t, sizes, "cast")->inputs, 0);
    const OpRecord *maker = maker_of(t, sizes, "slice fill_constant");
    Variable *whole = maker ? slot_single(&maker->inputs, "Input") : NULL;
    Attribute numbers = {0};
    if (!maker || !(whole ? is_widened(t, whole) : constant_of(t, sizes, &numbers)))
        return append_cast(t, sizes, DTYPE_I32);
    OpRecord *twin = record_copy(t->arena, maker);
    if (whole)
        slot_set(t->arena, &twin->inputs, "Input", narrow_sizes(t, whole));
    else
        attribute_set_int(t->arena, twin, "dtype", ATTRIBUTE_DTYPE, dtype_code(DTYPE_I32));
    return append_with_result(t, twin, add_variable(t, NULL, with_dtype(sizes->type, DTYPE_I32)));
}

static Variable *append_element(Translator *t, Variable *vector, int64_t index)
{
    OpRecord *record = start_record(t, "slice", NULL);
    slot_set(t->arena, &record->inputs, "Input", vector);
    attribute_set_int(t->arena, record, "axes", ATTRIBUTE_INTS, 0);
    attribute_set_int(t->arena, record, "starts", ATTRIBUTE_INTS, index);
    attribute_set_int(t->arena, record, "ends", ATTRIBUTE_INTS, index + 1);
    attribute_set_int(t->arena, record, "infer_flags", ATTRIBUTE_INTS, 1);
    attribute_set_ints(t->arena, record, "decrease_axis", ATTRIBUTE_INTS, (IntList){0});
    return append_with_result(t, record, add_vector(t, vector->type.dtype, 1));
}

/* The single elements of an operand. None for a vector, unless it is stacked from them or |may_cut|. */
static Variables list_elements(Translator *t, const Slot *operand, bool may_cut)
{
    if (operand->kind == SLOT_LIST)
        return operand->variables;
    Variable *vector = operand->variables.items[0];
    const OpRecord *stack = maker_of(t, vector, "stack");
    if (stack && vector->type.rank == 1)
        return stack->inputs.items[0].variables;
    Variables elements = {0};
    int64_t count = vector->type.rank ? vector->type.dims[0].size : 1;
    for (int64_t i = 0; may_cut && i < count && count <= MAX_CONTENTS; i++)
        VECTOR_PUSH(t->arena, &elements, count == 1 ? vector : append_element(t, vector, i));
    return elements;
}

/* Beside a list, the attribute has the entries that are constant, and -1 for the others. */
static void put_list(Translation *tr, const Setting *setting, const char *slot_name, Variables elements)
{
    Translator *t = tr->t;
    int64_t *known = ARENA_ARRAY(t->arena, int64_t, elements.count);
    bool is_constant = true;
    for (size_t i = 0; i < elements.count; i++) {
        Attribute numbers = {0};
        bool is_known = constant_of(t, elements.items[i], &numbers) && numbers.count == 1;
        known[i] = is_known ? numbers.ints[0] : -1;
        is_constant &= is_known;
    }
    attribute_set_ints(t->arena, tr->to, setting->names[FORMAT_PROGRAM_DESC], setting->types[FORMAT_PROGRAM_DESC],
                       (IntList){known, (int)elements.count});
    Slot slot = {slot_name};
    for (size_t i = 0; i < elements.count && !is_constant; i++)
        VECTOR_PUSH(t->arena, &slot.variables,
                    setting->holds_sizes ? narrow_sizes(t, elements.items[i]) : elements.items[i]);
    VECTOR_PUSH(t->arena, &tr->to->inputs, slot);
}

static bool put_setting(Translation *tr, const Setting *setting, const Slot *operand)
{
    Translator *t = tr->t;
    Variable *first = operand->variables.items[0];
    AttributeType type = setting->types[FORMAT_PROGRAM_DESC];
    Attribute numbers = {0};
    if (operand->kind != SLOT_LIST && constant_of(t, first, &numbers) &&
        (type != ATTRIBUTE_FLOAT || !setting->may_be_tensor || (float)numbers.floats[0] == numbers.floats[0])) {
        put_attribute(t, tr->to, setting->names[FORMAT_PROGRAM_DESC], type, numbers);
        return true;
    }
    const OperandSlots *slots = legacy_slots(tr, setting->operand);
    Variables elements = slots && slots->list ? list_elements(t, operand, !setting->may_be_tensor) : (Variables){0};
    if (elements.count)
        put_list(tr, setting, slots->list, elements);
    else if (setting->may_be_tensor && operand->kind != SLOT_LIST)
        slot_set(t->arena, &tr->to->inputs, setting->operand, setting->holds_sizes ? narrow_sizes(t, first) : first);
    else
        return false;
    return true;
}

static bool put_operands(Translation *tr)
{
    Translator *t = tr->t;
    for (size_t i = 0; i < tr->from->inputs.count; i++) {
        const Slot *from = &tr->from->inputs.items[i];
        if (!from->variables.count || !strcmp(from->name, "DropoutStateIn"))
            continue;
        Slot slot = {from->name, from->kind};
        for (size_t j = 0; j < from->variables.count; j++) {
            Variable *variable = current_of(t, from->variables.items[j]);
            if (!variable)
                return false;
            VECTOR_PUSH(t->arena, &slot.variables,
                        name_in(slot.name, "OutSize SizeTensor") ? narrow_sizes(t, variable) : variable);
        }
        const Setting *setting = setting_of_operand(tr->row, slot.name);
        if (setting && !put_setting(tr, setting, &slot))
            return false;
        slot.kind = SLOT_PLAIN;
        if (!setting)
            VECTOR_PUSH(t->arena, &tr->to->inputs, slot);
    }
    return true;
}

/* ---- Operators that differ in more than their spelling ---- */

static Variable *result_of(const Translation *tr)
{
    return variable_at(&tr->to->outputs, 0);
}

static bool widen_shape(Translation *tr)
{
    follow_with(tr, "cast", with_dtype(result_of(tr)->type, DTYPE_I32));
    put_cast_types(tr->t, tr->to, DTYPE_I64);
    return true;
}

static bool name_cast_types(Translation *tr)
{
    put_cast_types(tr->t, tr->to, result_of(tr)->type.dtype);
    return true;
}

/* The text is exact, which "value" as a float is not. */
static bool spell_fill_value(Translation *tr)
{
    Arena *arena = tr->t->arena;
    double value = attribute_float(attribute_find(tr->from, "value") ? tr->from : tr->to, "value", 0);
    DType dtype = result_of(tr)->type.dtype;
    if (dtype == DTYPE_F32)
        value = (float)value;
    const char *text = dtype_is_float(dtype) ? arena_printf(arena, "%.17g", value)
                       : dtype == DTYPE_BOOL ? (value != 0 ? "1" : "0")
                                             : arena_printf(arena, "%lld", (long long)truncate_saturating(value));
    if (!slot_find(&tr->to->inputs, "ValueTensor"))
        attribute_set_text(arena, tr->to, "str_value", isnan(value) ? "nan" : text);
    return true;
}

static bool list_values(Translation *tr)
{
    Translator *t = tr->t;
    Variable *result = result_of(tr);
    append_listed_values(tr, result->type.dtype);
    tr->to = t->block->records.items[--t->block->records.count];
    slot_set(t->arena, &tr->to->outputs, "Out", result);
    return true;
}

/* Each release of Paddle reads another of the attributes with the values, but all read a tensor. */
static bool assign_a_tensor(Translation *tr)
{
    DType dtype = result_of(tr)->type.dtype;
    attribute_set_int(tr->t->arena, tr->to, "dtype", ATTRIBUTE_DTYPE, dtype_code(dtype));
    if (!slot_find(&tr->to->inputs, "ValueTensor"))
        slot_set(tr->t->arena, &tr->to->inputs, "ValueTensor", append_listed_values(tr, dtype));
    return true;
}

static bool has_computed_bounds(const OpRecord *slice)
{
    return slot_find(&slice->inputs, "StartsTensor StartsTensorList EndsTensor EndsTensorList");
}

/* A flag of -1 tells Paddle's inference that the attributes do not have the bounds. */
static bool flag_computed_bounds(Translation *tr)
{
    int count = attribute_ints(tr->to, "axes").count;
    int64_t *flags = ARENA_ARRAY(tr->t->arena, int64_t, count);
    for (int i = 0; i < count; i++)
        flags[i] = has_computed_bounds(tr->to) ? -1 : 1;
    attribute_set_ints(tr->t->arena, tr->to, "infer_flags", ATTRIBUTE_INTS, (IntList){flags, count});
    return true;
}

/* Paddle 2 and 3 disagree about where a negative stride ends, so such an axis is flipped and then cut forwards. */
static bool stride_forwards(Translation *tr)
{
    Translator *t = tr->t;
    IntList axes = attribute_ints(tr->to, "axes"), strides = attribute_ints(tr->to, "strides");
    int64_t flipped[MAX_RANK];
    int count = 0;
    if (slot_find(&tr->to->inputs, "StridesTensor StridesTensorList") || axes.count > MAX_RANK ||
        strides.count != axes.count)
        return false;
    for (int i = 0; i < axes.count; i++)
        if (strides.items[i] < 0)
            flipped[count++] = axes.items[i];
    if (!count)
        return true;
    static const char *const names[] = {"starts", "ends", "strides"};
    for (size_t k = 0; k < COUNT_OF(names); k++) {
        IntList given = attribute_ints(tr->to, names[k]);
        if (given.count != axes.count || has_computed_bounds(tr->to))
            return false;
        int64_t mirrored[MAX_RANK];
        for (int i = 0; i < axes.count; i++) {
            int64_t number = given.items[i] < -INT32_MAX ? -INT32_MAX : given.items[i];
            mirrored[i] = strides.items[i] > 0 ? number : -number - (strcmp(names[k], "strides") != 0);
        }
        attribute_set_ints(t->arena, tr->to, names[k], ATTRIBUTE_INTS, (IntList){mirrored, axes.count});
    }
    Variable *x = slot_single(&tr->to->inputs, "Input");
    OpRecord *flip = start_record(t, "flip", x);
    attribute_set_ints(t->arena, flip, "axis", ATTRIBUTE_INTS, (IntList){flipped, count});
    slot_set(t->arena, &tr->to->inputs, "Input", append_with_result(t, flip, add_variable(t, NULL, x->type)));
    return true;
}

static bool flag_whole_reduction(Translation *tr)
{
    Arena *arena = tr->t->arena;
    DType from = slot_single(&tr->to->inputs, "X")->type.dtype, to = result_of(tr)->type.dtype;
    if (!attribute_int(tr->to, "reduce_all", false))
        attribute_set_int(arena, tr->to, "reduce_all", ATTRIBUTE_BOOL, !attribute_ints(tr->to, "dim").count);
    if (!strcmp(tr->to->type, "reduce_sum") && (from != to || !dtype_is_float(to))) {
        attribute_set_int(arena, tr->to, "in_dtype", ATTRIBUTE_DTYPE, dtype_code(from));
        attribute_set_int(arena, tr->to, "out_dtype", ATTRIBUTE_DTYPE, dtype_code(to));
    } else if (from != to) {
        slot_set(arena, &tr->to->inputs, "X", append_cast(tr->t, slot_single(&tr->to->inputs, "X"), to));
    }
    return true;
}

/* ProgramDesc's where does not broadcast. */
static bool stretch_to_filled(Translation *tr)
{
    static const char *const stretched[] = {"Condition", "X"};
    Translator *t = tr->t;
    Variable *filled = slot_single(&tr->to->inputs, "Y");
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < filled->type.rank; i++)
        sizes[i] = filled->type.dims[i].size;
    for (size_t i = 0; i < COUNT_OF(stretched); i++) {
        Variable *x = slot_single(&tr->to->inputs, stretched[i]);
        OpRecord *record = start_record(t, "expand_as_v2", x);
        slot_set(t->arena, &record->inputs, "Y", filled);
        attribute_set_ints(t->arena, record, "target_shape", ATTRIBUTE_INTS, (IntList){sizes, filled->type.rank});
        Variable *result = add_variable(t, NULL, with_dtype(filled->type, x->type.dtype));
        slot_set(t->arena, &tr->to->inputs, stretched[i], append_with_result(t, record, result));
    }
    return true;
}

static const Adjustment adjustments[] = {
    {"shape64", widen_shape},
    {"cast", name_cast_types},
    {"full full_with_tensor", spell_fill_value},
    {"assign_value full_int_array", list_values},
    {"set_value set_value_with_tensor", assign_a_tensor},
    {"strided_slice", stride_forwards},
    {"slice strided_slice", flag_computed_bounds},
    {"sum mean max min prod any all", flag_whole_reduction},
    {"masked_fill", stretch_to_filled},
    {0},
};

static const char *choose_type(const OpRecord *record)
{
    (void)record;
    return NULL;
}

/* ---- Control flow. The writer lists what each block reads and writes. ---- */

static Variable *add_special_variable(Translator *t, const char *name, VariableKind kind)
{
    Variable *variable = add_variable(t, name, (Declared){TYPE_OTHER});
    variable->raw = blank_declaration(t->arena, kind);
    variable->retyped = false;
    return variable;
}

/* Translates |block| as the body of |record|, which then copies what it yields to |targets|. */
static void put_body(Translator *t, OpRecord *record, const Block *block, const Variables *targets)
{
    Block *outer = t->block;
    t->block = blank_block(t->arena, t->program, outer, record);
    translate_records(t, block, block->records.count - 1);
    const Slots *yielded = &block->records.items[block->records.count - 1]->inputs;
    Variable **values = ARENA_ARRAY(t->arena, Variable *, targets->count);
    for (size_t i = 0; i < targets->count; i++) {
        values[i] = current_of(t, variable_at(yielded, i));
        for (size_t earlier = 0; earlier < i; earlier++)
            if (values[i] == targets->items[earlier])
                values[i] = append_copy(t, values[i], add_variable(t, NULL, values[i]->type));
    }
    for (size_t i = 0; i < targets->count; i++)
        if (values[i] && values[i] != targets->items[i])
            append_copy(t, values[i], targets->items[i]);
    t->block = outer;
    slot_get(t->arena, &record->outputs, "Out")->variables = *targets;
    append_record(t, record);
}

/* The condition is written in every trip, even where it stays the same. */
static void put_loop(Translator *t, const OpRecord *from)
{
    const Block *block = from->blocks.items[0];
    Variable *condition = current_of(t, variable_at(&from->inputs, 0));
    condition = append_copy(t, condition, add_variable(t, NULL, condition->type));
    Variables state = {0};
    VECTOR_PUSH(t->arena, &state, condition);
    for (size_t i = 0; i < from->outputs.count; i++) {
        Variable *first = current_of(t, variable_at(&from->inputs, 1 + i));
        Variable *variable = append_copy(t, first, add_successor(t, variable_at(&from->outputs, i)));
        t->current[block->arguments.items[i]->index] = variable;
        VECTOR_PUSH(t->arena, &state, variable);
    }
    OpRecord *record = start_record(t, "while", NULL);
    slot_set(t->arena, &record->inputs, "Condition", condition);
    slot_set(t->arena, &record->outputs, "StepScopes", add_special_variable(t, NULL, VARIABLE_SCOPES));
    attribute_set_int(t->arena, record, "is_test", ATTRIBUTE_BOOL, true);
    put_body(t, record, block, &state);
}

static Variables put_branch(Translator *t, const OpRecord *from, size_t index, Variable *condition)
{
    Variables results = {0};
    for (size_t i = 0; i < from->outputs.count; i++)
        VECTOR_PUSH(t->arena, &results, add_variable(t, NULL, variable_at(&from->outputs, i)->type));
    OpRecord *record = start_record(t, "conditional_block", NULL);
    slot_set(t->arena, &record->inputs, "Cond", condition);
    slot_set(t->arena, &record->outputs, "Scope", add_special_variable(t, NULL, VARIABLE_SCOPES));
    attribute_set_int(t->arena, record, "is_scalar_condition", ATTRIBUTE_BOOL, true);
    put_body(t, record, from->blocks.items[index], &results);
    return results;
}

/* As Paddle exports it: a block for each branch, and a choice between their results. */
static void put_condition(Translator *t, const OpRecord *from)
{
    Variable *condition = current_of(t, variable_at(&from->inputs, 0));
    Variables if_true = put_branch(t, from, 0, condition);
    Variable *opposite =
        append_with_result(t, start_record(t, "logical_not", condition), add_variable(t, NULL, condition->type));
    Variables if_false = put_branch(t, from, 1, opposite);
    Variable *mask = append_cast(t, condition, DTYPE_I32);
    for (size_t i = 0; i < from->outputs.count; i++) {
        OpRecord *record = start_record(t, "select_input", if_false.items[i]);
        VECTOR_PUSH(t->arena, &record->inputs.items[0].variables, if_true.items[i]);
        slot_set(t->arena, &record->inputs, "Mask", mask);
        append_with_result(t, record, add_successor(t, variable_at(&from->outputs, i)));
    }
}

static bool put_structure(Translator *t, const OpRecord *record)
{
    if (passes_array(t->arena, record))
        return false;
    if (!strcmp(record->type, "while"))
        put_loop(t, record);
    else if (!strcmp(record->type, "if"))
        put_condition(t, record);
    else
        return false;
    return true;
}

static void append_interface(Translator *t, const char *type, Variable *x, Variable *out, size_t column)
{
    OpRecord *record = start_record(t, type, x);
    attribute_set_int(t->arena, record, "col", ATTRIBUTE_INT, (int64_t)column);
    append_with_result(t, record, out);
}

static void put_inputs(Translator *t)
{
    Variable *holder = add_special_variable(t, "feed", VARIABLE_FEED_HOLDER);
    for (size_t i = 0; i < t->source->feeds.count; i++) {
        Variable *input = add_successor(t, variable_at(&t->source->feeds.items[i]->outputs, 0));
        input->raw = blank_declaration(t->arena, VARIABLE_INPUT);
        append_interface(t, "feed", holder, input, i);
    }
}

/* An output is known by the name of its variable. */
static void put_outputs(Translator *t)
{
    Variable *holder = add_special_variable(t, "fetch", VARIABLE_FETCH_HOLDER);
    for (size_t i = 0; i < t->source->fetches.count; i++) {
        const OpRecord *fetch = t->source->fetches.items[i];
        Variable *value = current_of(t, variable_at(&fetch->inputs, 0));
        append_interface(t, "fetch", append_copy(t, value, add_successor(t, variable_at(&fetch->outputs, 0))), holder,
                         i);
    }
}

const Way way_to_program_desc = {put_inputs, put_outputs, put_structure, choose_type, put_operands, adjustments};
