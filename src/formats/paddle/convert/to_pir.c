/* From ProgramDesc to PIR: some attributes become operands, and each write of a variable a value of its own. */
#include <stdlib.h>
#include <string.h>

#include "formats/paddle/convert/translator.h"

enum {
    ANYWHERE,
    ON_THE_HOST
};

static Variable *append_placed(Translator *t, OpRecord *record, Declared type, int place)
{
    attribute_set_int(t->arena, record, "dtype", ATTRIBUTE_DTYPE, dtype_code(type.dtype));
    attribute_set_int(t->arena, record, "place", ATTRIBUTE_PLACE, place);
    return append_with_result(t, record, add_variable(t, NULL, type));
}

static Variable *append_fill(Translator *t, DType dtype, IntList shape, double value, int place)
{
    OpRecord *record = start_record(t, "full", NULL);
    attribute_set_ints(t->arena, record, "shape", ATTRIBUTE_SHAPE, shape);
    attribute_set_float(t->arena, record, "value", ATTRIBUTE_DOUBLE, value);
    return append_placed(t, record, declare_tensor(t->arena, dtype, shape.items, shape.count), place);
}

static Variable *append_number(Translator *t, DType dtype, double value)
{
    return append_fill(t, dtype, (IntList){&(int64_t){1}, 1}, value, ON_THE_HOST);
}

static Variable *append_ints(Translator *t, IntList ints)
{
    OpRecord *record = start_record(t, "full_int_array", NULL);
    attribute_set_ints(t->arena, record, "value", ATTRIBUTE_LONGS, ints);
    return append_placed(t, record, declare_tensor(t->arena, DTYPE_I64, &(int64_t){ints.count}, 1), ON_THE_HOST);
}

/* The writer infers the sizes. */
static Declared any_of_rank(Translator *t, DType dtype, int rank)
{
    int64_t dims[MAX_RANK];
    for (int i = 0; i < rank; i++)
        dims[i] = -1;
    return declare_tensor(t->arena, dtype, dims, rank);
}

/* ---- Operands ---- */

static Slot current_slot(Translator *t, const char *name, const Slot *from, bool is_list)
{
    Slot slot = {name, from && is_list ? SLOT_LIST : SLOT_PLAIN};
    for (size_t i = 0; from && i < from->variables.count; i++)
        VECTOR_PUSH(t->arena, &slot.variables, current_of(t, from->variables.items[i]));
    return slot;
}

static Variable *append_setting(Translation *tr, const Setting *setting)
{
    Attribute value = setting_value(tr, setting);
    switch (setting->types[FORMAT_PROGRAM_DESC]) {
    case ATTRIBUTE_FLOAT:
        return append_number(tr->t, DTYPE_F32, value.floats[0]);
    case ATTRIBUTE_INT:
        return append_number(tr->t, DTYPE_I32, value.floats[0]);
    case ATTRIBUTE_LONG:
        return append_number(tr->t, DTYPE_I64, value.floats[0]);
    default:
        return append_ints(tr->t, (IntList){value.ints, value.count});
    }
}

static bool takes_list(const Signature *signature, const char *name)
{
    for (const OperandSlots *operand = signature->operands; operand->form != FORM_END; operand++)
        if (name_in(name, operand->form == FORM_TENSORS ? operand->slot : operand->list))
            return true;
    return false;
}

/* Says how many of the source's slots it stands for. */
static size_t put_operand(Translation *tr, const char *name)
{
    Translator *t = tr->t;
    const Setting *setting = setting_of_operand(tr->row, name);
    const OperandSlots *slots = setting ? legacy_slots(tr, name) : NULL;
    const Slot *tensor = slot_find(&tr->from->inputs, name);
    const Slot *list = slots ? slot_find(&tr->from->inputs, slots->list) : NULL;
    bool uses_list = list && (slots->list_wins || !tensor);
    Slot slot = current_slot(t, name, uses_list ? list : tensor,
                             uses_list || takes_list(tr->signatures[FORMAT_PIR], name) ||
                                 (tensor && tensor->variables.count > 1));
    if (setting && !slot.variables.count)
        VECTOR_PUSH(t->arena, &slot.variables, append_setting(tr, setting));
    if (slot.variables.count || strcmp(tr->to->type, "pool3d") != 0) /* whose size is an attribute */
        VECTOR_PUSH(t->arena, &tr->to->inputs, slot);
    return (tensor != NULL) + (list != NULL);
}

static bool put_operands(Translation *tr)
{
    size_t unplaced = 0;
    for (size_t i = 0; i < tr->from->inputs.count; i++)
        unplaced += tr->from->inputs.items[i].variables.count > 0;
    const char *name;
    for (int i = 0; (name = signature_pir_input(tr->t->arena, tr->signatures[FORMAT_PIR], i)); i++)
        unplaced -= put_operand(tr, name);
    return !unplaced || !strcmp(tr->from->type, "fill_constant_batch_size_like");
}

/* ---- Operators that differ in more than their spelling ---- */

static Variable *result_of(const Translation *tr)
{
    return tr->to->outputs.items[0].variables.items[0];
}

static int rank_in(const Translation *tr, const char *slot)
{
    return tr->t->ranks[slot_single(&tr->from->inputs, slot)->index];
}

static bool name_result_type(Translation *tr)
{
    attribute_set_int(tr->t->arena, tr->to, "dtype", ATTRIBUTE_DTYPE, dtype_code(result_of(tr)->type.dtype));
    return true;
}

/* PIR broadcasts from the last axis only. */
static bool align_operands(Translation *tr)
{
    Translator *t = tr->t;
    int64_t axis = attribute_int(tr->from, "axis", -1);
    bool is_y_lower = rank_in(tr, "Y") < rank_in(tr, "X");
    const char *lower = is_y_lower ? "Y" : "X";
    int rank = rank_in(tr, is_y_lower ? "X" : "Y"), lower_rank = rank_in(tr, lower);
    if (axis < 0 || lower_rank == 0 || axis >= rank - lower_rank)
        return true;
    int64_t added[MAX_RANK];
    for (int i = 0; i < rank - lower_rank; i++)
        added[i] = i < axis ? i : i + lower_rank;
    Variable *x = slot_single(&tr->to->inputs, lower);
    OpRecord *record = start_record(t, "unsqueeze", x);
    slot_set(t->arena, &record->inputs, "AxesTensor", append_ints(t, (IntList){added, rank - lower_rank}));
    slot_set(t->arena, &tr->to->inputs, lower,
             append_with_result(t, record, add_variable(t, NULL, any_of_rank(t, x->type.dtype, rank))));
    return true;
}

static bool scale_product(Translation *tr)
{
    Translator *t = tr->t;
    double alpha = attribute_float(tr->from, "alpha", 1);
    if (alpha == 1)
        return true;
    follow_with(tr, "scale", result_of(tr)->type);
    slot_set(t->arena, &tr->to->inputs, "ScaleTensor", append_number(t, DTYPE_F32, alpha));
    attribute_set_float(t->arena, tr->to, "bias", ATTRIBUTE_FLOAT, 0);
    attribute_set_int(t->arena, tr->to, "bias_after_scale", ATTRIBUTE_BOOL, true);
    return true;
}

static void put_merged_axes(Translator *t, OpRecord *record, int64_t first, int64_t last)
{
    attribute_set_int(t->arena, record, "start_axis", ATTRIBUTE_INT, first);
    attribute_set_int(t->arena, record, "stop_axis", ATTRIBUTE_INT, last);
}

static bool flatten_to_matrix(Translation *tr)
{
    int64_t axis = attribute_int(tr->from, "axis", 1);
    if (axis < 1 || axis >= rank_in(tr, "X"))
        return false;
    put_merged_axes(tr->t, tr->to, axis, -1);
    if (axis > 1) {
        follow_with(tr, "flatten", any_of_rank(tr->t, result_of(tr)->type.dtype, (int)axis + 1));
        put_merged_axes(tr->t, tr->to, 0, axis - 1);
    }
    return true;
}

/* "value" is a float, so "str_value" has the exact number. */
static bool put_exact_fill_value(Translation *tr)
{
    const char *text = attribute_text(tr->from, "str_value", "");
    double value = text[0] ? strtod(text, NULL) : attribute_float(tr->from, "value", 0);
    if (!strcmp(tr->to->type, "full"))
        attribute_set_float(tr->t->arena, tr->to, "value", ATTRIBUTE_DOUBLE, value);
    else if (!slot_find(&tr->from->inputs, "ValueTensor"))
        slot_set(tr->t->arena, &tr->to->inputs, "ValueTensor", append_number(tr->t, result_of(tr)->type.dtype, value));
    return true;
}

static Variable *append_shape(Translator *t, Variable *x)
{
    return append_with_result(t, start_record(t, "shape64", x), add_vector(t, DTYPE_I64, -1));
}

static Variable *append_size(Translator *t, Variable *x, int64_t axis)
{
    OpRecord *record = start_record(t, "slice", append_shape(t, x));
    slot_set(t->arena, &record->inputs, "StartsTensor", append_ints(t, (IntList){&axis, 1}));
    slot_set(t->arena, &record->inputs, "EndsTensor", append_ints(t, (IntList){&(int64_t){axis + 1}, 1}));
    attribute_set_int(t->arena, record, "axes", ATTRIBUTE_LONGS, 0);
    attribute_set_int(t->arena, record, "infer_flags", ATTRIBUTE_LONGS, 1);
    attribute_set_ints(t->arena, record, "decrease_axis", ATTRIBUTE_LONGS, (IntList){0});
    return append_with_result(t, record, add_vector(t, DTYPE_I64, 1));
}

static bool put_batch_size(Translation *tr)
{
    Translator *t = tr->t;
    Variable *x = current_of(t, slot_single(&tr->from->inputs, "Input"));
    IntList shape = attribute_ints(tr->from, "shape");
    Slot sizes = {"ShapeTensor", SLOT_LIST};
    for (int i = 0; i < shape.count; i++)
        VECTOR_PUSH(t->arena, &sizes.variables,
                    i == attribute_int(tr->from, "output_dim_idx", 0)
                        ? append_size(t, x, attribute_int(tr->from, "input_dim_idx", 0))
                        : append_number(t, DTYPE_I64, (double)shape.items[i]));
    *slot_get(t->arena, &tr->to->inputs, sizes.name) = sizes;
    return true;
}

static bool list_values(Translation *tr)
{
    Variable *result = result_of(tr);
    tr->to = start_record(tr->t, "assign", append_listed_values(tr, result->type.dtype));
    slot_set(tr->t->arena, &tr->to->outputs, "Out", result);
    return true;
}

static bool assign_a_tensor(Translation *tr)
{
    if (!slot_find(&tr->to->inputs, "ValueTensor"))
        slot_set(tr->t->arena, &tr->to->inputs, "ValueTensor", append_listed_values(tr, result_of(tr)->type.dtype));
    return true;
}

static bool squeeze_part(Translation *tr)
{
    IntList dropped = attribute_ints(tr->from, "decrease_axis");
    if (dropped.count) {
        follow_with(tr, "squeeze", any_of_rank(tr->t, result_of(tr)->type.dtype, rank_in(tr, "Input")));
        slot_set(tr->t->arena, &tr->to->inputs, "axes", append_ints(tr->t, dropped));
    }
    return true;
}

static bool list_no_axes_for_all(Translation *tr)
{
    if (!attribute_int(tr->from, "reduce_all", false))
        return true;
    if (attribute_find(tr->to, "axis"))
        attribute_set_ints(tr->t->arena, tr->to, "axis", ATTRIBUTE_LONGS, (IntList){0});
    else
        slot_set(tr->t->arena, &tr->to->inputs, "dim", append_ints(tr->t, (IntList){0}));
    return true;
}

static bool put_dropout_state(Translation *tr)
{
    slot_set(tr->t->arena, &tr->to->inputs, "DropoutStateIn", append_fill(tr->t, DTYPE_U8, (IntList){0}, 0, ANYWHERE));
    return true;
}

static Variable *append_cast(Translator *t, Variable *x, DType dtype)
{
    OpRecord *record = start_record(t, "cast", x);
    attribute_set_int(t->arena, record, "dtype", ATTRIBUTE_DTYPE, dtype_code(dtype));
    return append_with_result(t, record, add_variable(t, NULL, any_of_rank(t, dtype, x->type.rank)));
}

/* Paddle 3.3 throws on each interpolation of PIR that it gives to oneDNN, which it does unless that is of doubles. */
static bool interpolate_doubles(Translation *tr)
{
    Translator *t = tr->t;
    if (result_of(tr)->type.dtype != DTYPE_F32)
        return true;
    slot_set(t->arena, &tr->to->inputs, "X", append_cast(t, slot_single(&tr->to->inputs, "X"), DTYPE_F64));
    follow_with(tr, "cast", any_of_rank(t, DTYPE_F64, rank_in(tr, "X")));
    return name_result_type(tr);
}

/* For PIR, Paddle 3.3 gives each layer norm to oneDNN, which normalizes the last axis only. */
static bool normalize_last_axis(Translation *tr)
{
    Translator *t = tr->t;
    int64_t axis = attribute_int(tr->from, "begin_norm_axis", 1);
    if (axis < 0 || axis >= rank_in(tr, "X") - 1)
        return true;
    Variable *x = slot_single(&tr->to->inputs, "X");
    Declared rows = any_of_rank(t, x->type.dtype, (int)axis + 1);
    OpRecord *flatten = start_record(t, "flatten", x);
    put_merged_axes(t, flatten, axis, -1);
    slot_set(t->arena, &tr->to->inputs, "X", append_with_result(t, flatten, add_variable(t, NULL, rows)));
    follow_with(tr, "reshape", rows);
    slot_set(t->arena, &tr->to->inputs, "Shape", append_shape(t, x));
    return true;
}

static const Adjustment adjustments[] = {
    {"elementwise_add elementwise_sub elementwise_mul elementwise_div elementwise_floordiv elementwise_mod "
     "elementwise_pow elementwise_min elementwise_max equal not_equal less_than less_equal greater_than greater_equal",
     align_operands},
    {"matmul", scale_product},
    {"flatten2 flatten", flatten_to_matrix},
    {"fill_constant fill_constant_batch_size_like", put_exact_fill_value},
    {"fill_constant_batch_size_like", put_batch_size},
    {"range reduce_sum fill_any_like fill_zeros_like arg_max arg_min", name_result_type},
    {"assign_value", list_values},
    {"set_value", assign_a_tensor},
    {"strided_slice", squeeze_part},
    {"reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_any reduce_all", list_no_axes_for_all},
    {"nearest_interp_v2 bilinear_interp_v2", interpolate_doubles},
    {"layer_norm", normalize_last_axis},
    {"rnn", put_dropout_state},
    {0},
};

static const char *choose_type(const OpRecord *record)
{
    if (!strcmp(record->type, "fill_constant") && slot_find(&record->inputs, "ValueTensor ShapeTensor ShapeTensorList"))
        return "full_with_tensor";
    if (!strcmp(record->type, "split") && attribute_int(record, "num", 0) > 0)
        return "split_with_num";
    if (!strcmp(record->type, "tril_triu") && !attribute_int(record, "lower", false))
        return "triu";
    return NULL;
}

/* ---- Control flow ---- */

static void push_slot(Translator *t, Slots *slots, Variable *variable)
{
    Slot slot = {""};
    VECTOR_PUSH(t->arena, &slot.variables, variable);
    VECTOR_PUSH(t->arena, slots, slot);
}

/* Before its first write a variable holds something that a valid program never looks at. */
static void push_values(Translator *t, Slots *slots, const Variables *sources)
{
    for (size_t i = 0; i < sources->count; i++) {
        const Variable *source = sources->items[i];
        int64_t ones[MAX_RANK];
        IntList shape = {ones, t->ranks[source->index]};
        for (int axis = 0; axis < shape.count; axis++)
            ones[axis] = 1;
        Variable *value = current_of(t, source);
        push_slot(t, slots, value ? value : append_fill(t, source->type.dtype, shape, 0, ANYWHERE));
    }
}

static void enter_block(Translator *t, OpRecord *record)
{
    t->block = blank_block(t->arena, t->program, t->block, record);
}

/* |condition| is NULL for a branch. */
static void leave_block(Translator *t, const Variable *condition, const Variables *yielded)
{
    OpRecord *yield = start_record(t, "2.yield", current_of(t, condition));
    push_values(t, &yield->inputs, yielded);
    append_record(t, yield);
    t->block = t->block->parent;
}

static void finish_control(Translator *t, OpRecord *record, const Variables *results)
{
    for (size_t i = 0; i < results->count; i++)
        push_slot(t, &record->outputs, add_successor(t, results->items[i]));
    append_record(t, record);
}

/* Lifting has listed what the block writes. PIR's blocks write arrays where they are. */
static const Variables *state_of(Translator *t, const OpRecord *record)
{
    const Variables *written = &record->outputs.items[record->outputs.count - 1].variables;
    Variables *tensors = ARENA_NEW(t->arena, Variables);
    for (size_t i = 0; i < written->count; i++)
        if (!written->items[i]->is_array)
            VECTOR_PUSH(t->arena, tensors, written->items[i]);
    return tensors;
}

static void put_loop(Translator *t, const OpRecord *from)
{
    const Variables *state = state_of(t, from);
    const Variable *condition = slot_single(&from->inputs, "Condition");
    OpRecord *record = start_record(t, "while", current_of(t, condition));
    push_values(t, &record->inputs, state);
    enter_block(t, record);
    for (size_t i = 0; i < state->count; i++) {
        Variable *argument = add_successor(t, state->items[i]);
        argument->id = -++t->argument_count;
        VECTOR_PUSH(t->arena, &t->block->arguments, argument);
    }
    translate_records(t, from->blocks.items[0], from->blocks.items[0]->records.count);
    leave_block(t, condition, state);
    finish_control(t, record, state);
}

/* The branch that the source lacks passes on what the variables held before. */
static void put_condition(Translator *t, const OpRecord *from)
{
    const Variables *state = state_of(t, from);
    Variable **before = ARENA_ARRAY(t->arena, Variable *, state->count);
    for (size_t i = 0; i < state->count; i++)
        before[i] = current_of(t, state->items[i]);
    OpRecord *record = start_record(t, "if", current_of(t, slot_single(&from->inputs, "Cond")));
    enter_block(t, record);
    translate_records(t, from->blocks.items[0], from->blocks.items[0]->records.count);
    leave_block(t, NULL, state);
    for (size_t i = 0; i < state->count; i++)
        t->current[state->items[i]->index] = before[i];
    enter_block(t, record);
    leave_block(t, NULL, state);
    finish_control(t, record, state);
}

static void put_choice(Translator *t, const OpRecord *from)
{
    Variable *mask = current_of(t, slot_single(&from->inputs, "Mask"));
    OpRecord *record = start_record(t, "if", append_cast(t, mask, DTYPE_BOOL));
    for (int i = 1; i >= 0; i--) {
        enter_block(t, record);
        leave_block(t, NULL, &(Variables){&slot_find(&from->inputs, "X")->variables.items[i], 1, 1});
    }
    finish_control(t, record, &slot_find(&from->outputs, "Out")->variables);
}

static bool put_structure(Translator *t, const OpRecord *record)
{
    if (!strcmp(record->type, "while"))
        put_loop(t, record);
    else if (!strcmp(record->type, "conditional_block"))
        put_condition(t, record);
    else if (!strcmp(record->type, "select_input"))
        put_choice(t, record);
    else
        return false;
    return true;
}

static void put_inputs(Translator *t)
{
    for (size_t i = 0; i < t->source->feeds.count; i++) {
        const Variable *source = t->source->feeds.items[i]->outputs.items[0].variables.items[0];
        int64_t sizes[MAX_RANK];
        for (int axis = 0; axis < source->type.rank; axis++)
            sizes[axis] = source->type.dims[axis].size;
        OpRecord *record = start_record(t, "data", NULL);
        attribute_set_text(t->arena, record, "name", source->name);
        attribute_set_ints(t->arena, record, "shape", ATTRIBUTE_SHAPE, (IntList){sizes, source->type.rank});
        t->current[source->index] = append_placed(t, record, source->type, ANYWHERE);
    }
}

static void put_outputs(Translator *t)
{
    for (size_t i = 0; i < t->source->fetches.count; i++) {
        const Variable *source = t->source->fetches.items[i]->inputs.items[0].variables.items[0];
        OpRecord *record = start_record(t, "fetch", current_of(t, source));
        attribute_set_text(t->arena, record, "name", source->name);
        attribute_set_int(t->arena, record, "col", ATTRIBUTE_INT, (int64_t)i);
        append_with_result(t, record, add_variable(t, NULL, source->type));
    }
}

const Way way_to_pir = {put_inputs, put_outputs, put_structure, choose_type, put_operands, adjustments};
