/* The operators of PIR that differ from ProgramDesc's in more than their spelling. */
#include <math.h>
#include <string.h>

#include "formats/paddle/convert/to_program_desc/to_program_desc.h"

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

static const char *exact_text(Arena *arena, double value, DType dtype)
{
    if (isnan(value))
        return "nan";
    if (dtype == DTYPE_BOOL)
        return value != 0 ? "1" : "0";
    if (dtype_is_float(dtype))
        return arena_printf(arena, "%.17g", dtype == DTYPE_F32 ? (float)value : value);
    return arena_printf(arena, "%lld", (long long)truncate_saturating(value));
}

/* The text is exact, which "value" as a float is not. */
static bool spell_fill_value(Translation *tr)
{
    Arena *arena = tr->t->arena;
    double value = attribute_float(attribute_find(tr->from, "value") ? tr->from : tr->to, "value", 0);
    if (!slot_find(&tr->to->inputs, "ValueTensor"))
        attribute_set_text(arena, tr->to, "str_value", exact_text(arena, value, result_of(tr)->type.dtype));
    return true;
}

/* The record that lists the values takes the place of the one so far. */
static bool become_listed_values(Translation *tr)
{
    Translator *t = tr->t;
    Variable *result = result_of(tr);
    append_listed_values(tr, result->type.dtype);
    tr->to = t->block->records.items[--t->block->records.count];
    slot_set(t->arena, &tr->to->outputs, "Out", result);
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
    IntList axes = attribute_ints(tr->to, "axes");
    IntList strides = attribute_ints(tr->to, "strides");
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
        bool is_position = strcmp(names[k], "strides") != 0;
        int64_t mirrored[MAX_RANK];
        for (int i = 0; i < axes.count; i++) {
            int64_t number = given.items[i] < -INT32_MAX ? -INT32_MAX : given.items[i];
            mirrored[i] = strides.items[i] > 0 ? number : -number - is_position;
        }
        attribute_set_ints(t->arena, tr->to, names[k], ATTRIBUTE_INTS, (IntList){mirrored, axes.count});
    }
    Variable *x = slot_single(&tr->to->inputs, "Input");
    OpRecord *flip = start_record(t, "flip", x);
    attribute_set_ints(t->arena, flip, "axis", ATTRIBUTE_INTS, (IntList){flipped, count});
    slot_set(t->arena, &tr->to->inputs, "Input", append_with_result(t, flip, add_variable(t, NULL, x->type)));
    return true;
}

/* Backwards to -1 is nothing in Paddle 3, and all the way in Paddle 2. */
static bool has_undisputed_ends(Translation *tr)
{
    IntList ends = attribute_ints(tr->to, "ends");
    IntList meant = listed_slice_ends(tr->t->arena, tr->t->program, tr->to);
    for (int i = 0; i < ends.count; i++)
        if (ends.items[i] != meant.items[i])
            return false;
    return true;
}

/* ProgramDesc's are floats, which can give other sizes and pick other pixels. */
static bool has_float_scales(Translation *tr)
{
    return !has_double_scales(tr->from);
}

/* Paddle 2 ignores this operator's "ceil_mode". */
static bool rounds_sizes_down(Translation *tr)
{
    return !attribute_int(tr->from, "ceil_mode", false);
}

/* Paddle 2 misreads a negative one, or crashes. */
static bool count_axes_from_the_front(Translation *tr)
{
    const Attribute *given = attribute_find(tr->to, "axis");
    int64_t *axes = ARENA_ARRAY(tr->t->arena, int64_t, given->count);
    for (int i = 0; i < given->count; i++)
        axes[i] = given->ints[i] < 0 ? given->ints[i] + rank_in(tr, "X") : given->ints[i];
    attribute_set_ints(tr->t->arena, tr->to, "axis", given->type, (IntList){axes, given->count});
    return true;
}

/* With oneDNN, Paddle 2 ignores a scale without a bias, and a bias without a scale. */
static bool complete_weights(Translation *tr)
{
    Translator *t = tr->t;
    Variable *scale = slot_single(&tr->to->inputs, "Scale");
    Variable *bias = slot_single(&tr->to->inputs, "Bias");
    if (!scale == !bias)
        return true;
    Variable *given = scale ? scale : bias;
    OpRecord *fill = start_record(t, "fill_any_like", given);
    attribute_set_float(t->arena, fill, "value", ATTRIBUTE_FLOAT, scale ? 0 : 1);
    attribute_set_int(t->arena, fill, "dtype", ATTRIBUTE_DTYPE, dtype_code(given->type.dtype));
    slot_set(t->arena, &tr->to->inputs, scale ? "Bias" : "Scale",
             append_with_result(t, fill, add_variable(t, NULL, given->type)));
    return true;
}

static bool flag_whole_reduction(Translation *tr)
{
    Arena *arena = tr->t->arena;
    DType from = slot_single(&tr->to->inputs, "X")->type.dtype;
    DType to = result_of(tr)->type.dtype;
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

const Adjustment adjustments_for_program_desc[] = {
    {"shape64", widen_shape},
    {"cast", name_cast_types},
    {"full full_with_tensor full_batch_size_like", spell_fill_value},
    {"assign_value full_int_array", become_listed_values},
    {"set_value set_value_with_tensor", name_result_type},
    {"set_value set_value_with_tensor", assign_a_tensor},
    {"set_value set_value_with_tensor", has_undisputed_ends},
    {"strided_slice", stride_forwards},
    {"slice strided_slice", flag_computed_bounds},
    {"sum mean max min prod any all", flag_whole_reduction},
    {"gather transpose", count_axes_from_the_front},
    {"layer_norm", complete_weights},
    {"nearest_interp bilinear_interp", has_float_scales},
    {"nearest_interp", keep_nearest_pixels},
    {"max_pool2d_with_index", rounds_sizes_down},
    {"masked_fill", stretch_to_filled},
    {0},
};
