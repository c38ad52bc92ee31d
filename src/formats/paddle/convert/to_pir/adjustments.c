/* The operators of ProgramDesc that differ from PIR's in more than their spelling. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/paddle/convert/to_pir/to_pir.h"

enum {
    LONGEST_IMAGE_SIDE = 16384
};

/* PIR broadcasts from the last axis only. */
static bool align_operands(Translation *tr)
{
    Translator *t = tr->t;
    int64_t axis = attribute_int(tr->from, "axis", -1);
    bool is_y_lower = rank_in(tr, "Y") < rank_in(tr, "X");
    const char *lower = is_y_lower ? "Y" : "X";
    int rank = rank_in(tr, is_y_lower ? "X" : "Y");
    int lower_rank = rank_in(tr, lower);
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
    int64_t from_axis = attribute_int(tr->from, "input_dim_idx", 0);
    int64_t to_axis = attribute_int(tr->from, "output_dim_idx", 0);
    for (int i = 0; i < shape.count; i++) {
        Variable *size =
            i == to_axis ? append_size(t, x, from_axis) : append_number(t, DTYPE_I64, (double)shape.items[i]);
        VECTOR_PUSH(t->arena, &sizes.variables, size);
    }
    *slot_get(t->arena, &tr->to->inputs, sizes.name) = sizes;
    return true;
}

static bool copy_listed_values(Translation *tr)
{
    Variable *result = result_of(tr);
    tr->to = start_record(tr->t, "assign", append_listed_values(tr, result->type.dtype));
    slot_set(tr->t->arena, &tr->to->outputs, "Out", result);
    return true;
}

static bool squeeze_dropped_axes(Translation *tr)
{
    IntList dropped = attribute_ints(tr->from, "decrease_axis");
    if (dropped.count) {
        follow_with(tr, "squeeze", any_of_rank(tr->t, result_of(tr)->type.dtype, rank_in(tr, "Input")));
        slot_set(tr->t->arena, &tr->to->inputs, "axes", append_ints(tr->t, dropped));
    }
    return true;
}

static bool respell_ends(Translation *tr)
{
    Translator *t = tr->t;
    if (!slot_find(&tr->from->inputs, "EndsTensor EndsTensorList"))
        slot_set(t->arena, &tr->to->inputs, "EndsTensor",
                 append_ints(t, listed_slice_ends(t->arena, &t->source->program, tr->from)));
    return true;
}

static Variable *append_fill_like(Translator *t, Variable *x, double value)
{
    OpRecord *record = start_record(t, "full_like", x);
    slot_set(t->arena, &record->inputs, "ValueTensor", append_number(t, DTYPE_F64, value));
    return append_placed(t, record, x->type, PLACE_ANYWHERE);
}

/* |end|, or where that is 0 the largest size. */
static Variable *append_open_end(Translator *t, Variable *end)
{
    OpRecord *equal = start_record(t, "equal", end);
    slot_set(t->arena, &equal->inputs, "Y", append_fill_like(t, end, 0));
    Variable *is_zero = append_with_result(t, equal, add_variable(t, NULL, with_dtype(end->type, DTYPE_BOOL)));
    OpRecord *where = start_record(t, "where", NULL);
    slot_set(t->arena, &where->inputs, "Condition", is_zero);
    slot_set(t->arena, &where->inputs, "X", append_fill_like(t, end, INT32_MAX));
    slot_set(t->arena, &where->inputs, "Y", end);
    return append_with_result(t, where, add_variable(t, NULL, end->type));
}

/* x[-1] by a tensor is the range from -1 to 0. In PIR that goes to oneDNN, which throws. */
static bool open_end_of_last_index(Translation *tr)
{
    IntList axes = attribute_ints(tr->from, "axes");
    IntList dropped = attribute_ints(tr->from, "decrease_axis");
    Variables *ends = &slot_find(&tr->to->inputs, "EndsTensor")->variables;
    if (!slot_find(&tr->from->inputs, "EndsTensor EndsTensorList") || result_of(tr)->type.dtype != DTYPE_F32)
        return true;
    bool is_list = ends->count == (size_t)axes.count;
    for (size_t i = 0; i < ends->count; i++)
        if (is_list ? int_list_has(dropped, axes.items[i]) : dropped.count == axes.count)
            ends->items[i] = append_open_end(tr->t, ends->items[i]);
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
    slot_set(tr->t->arena, &tr->to->inputs, "DropoutStateIn",
             append_fill(tr->t, DTYPE_U8, (IntList){0}, 0, PLACE_ANYWHERE));
    return true;
}

/* ProgramDesc's sizes are scaled in floats and PIR's in doubles, so that 10 times 0.7 is 7 in one and 6 in the other.
 */
static bool keeps_scaled_sizes(Translation *tr)
{
    const Attribute *scale = attribute_find(tr->from, "scale");
    for (int i = 0; scale && i < scale->count; i++)
        for (int size = 1; size <= LONGEST_IMAGE_SIDE; size++)
            if (floorf((float)size * (float)scale->floats[i]) != floor(size * scale->floats[i]))
                return false;
    return true;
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

const Adjustment adjustments_for_pir[] = {
    {"elementwise_add elementwise_sub elementwise_mul elementwise_div elementwise_floordiv elementwise_mod "
     "elementwise_pow elementwise_min elementwise_max equal not_equal less_than less_equal greater_than greater_equal",
     align_operands},
    {"matmul", scale_product},
    {"flatten2 flatten", flatten_to_matrix},
    {"fill_constant fill_constant_batch_size_like", put_exact_fill_value},
    {"fill_constant_batch_size_like", put_batch_size},
    {"range reduce_sum fill_any_like fill_zeros_like arg_max arg_min", name_result_type},
    {"assign_value", copy_listed_values},
    {"set_value", assign_a_tensor},
    {"strided_slice set_value", respell_ends},
    {"slice", open_end_of_last_index},
    {"strided_slice", squeeze_dropped_axes},
    {"reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_any reduce_all", list_no_axes_for_all},
    {"nearest_interp_v2 bilinear_interp_v2", keeps_scaled_sizes},
    {"nearest_interp_v2 bilinear_interp_v2", interpolate_doubles}, /* Paddle 3.3 throws on PIR's in oneDNN */
    {"layer_norm", normalize_last_axis},
    {"rnn", put_dropout_state},
    {0},
};
