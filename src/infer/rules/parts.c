/* Operators that join tensors or take parts of one. */
#include "infer/rules.h"

/* The rank that all operands must have, or -1 when none has one. */
static int common_rank(const Infer *in)
{
    for (int i = 0; i < in->input_count; i++)
        if (in->inputs[i]->ranked)
            return in->inputs[i]->rank;
    return -1;
}

typedef struct Part {
    const Dim *dims;
    Dim count;
    bool filled; /* proved to have elements */
} Part;

/* ONNX Runtime takes the other dims from the first operand that has elements, or else from the first, and does not
 * compare those of empty ones. So |part| may differ from |model| where either is empty. */
static Status match_part(Infer *in, const Part *model, const Part *part, int joined, Shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++) {
        Dim expected = model->dims[axis];
        Dim dim = part->dims[axis];
        if (axis == joined || dim_identical(dim, expected))
            continue;
        if (model->filled && part->filled)
            TRY(infer_require(in, REQUIRE_EQUAL, expected, dim, "the operands' other dims"));
        else if (!dim_is(part->dims[joined], 0))
            TRY(infer_expect(in, REQUIRE_EQUAL, expected, dim, "the operands' other dims"));
        if (!dim_equal_given(in->dims, model->count, 0, part->count, DIM_ZERO) &&
            !dim_equal_given(in->dims, model->count, 0, expected, dim))
            shape->dims[axis] = DIM_UNKNOWN;
    }
    return STATUS_OK;
}

/* ONNX Runtime even lets an empty operand have a rank of its own. So only one that has elements tells the rank of the
 * others. |rank| is that of the first that has one. */
static Status check_part_ranks(Infer *in, int rank)
{
    int unranked = -1;
    int odd = -1;
    for (int i = 0; i < in->input_count; i++) {
        if (!in->inputs[i]->ranked)
            unranked = i;
        else if (in->inputs[i]->rank != rank)
            odd = i;
    }
    if (unranked < 0 && odd < 0)
        return STATUS_OK;
    bool has_filled = false;
    bool has_empty = false;
    bool may_have_empty = false;
    for (int i = 0; i < in->input_count; i++) {
        const Meta *part = in->inputs[i];
        if (!part->ranked)
            continue;
        bool filled = infer_proves_at_least(in, infer_count(in, part), 1);
        has_filled |= filled;
        may_have_empty |= !filled;
        has_empty |= meta_constant_count(part) == 0;
    }
    if (odd >= 0 && may_have_empty)
        return REFUSE(in, "operand %d does not have %d axes", odd, rank);
    if (unranked >= 0 && !has_filled && (has_empty || infer_is_proof(in)))
        return REFUSE(in, "operand %d may not have %d axes", unranked, rank);
    return STATUS_OK;
}

Status infer_concat(Infer *in, const Op *op, Meta *out)
{
    int rank = common_rank(in);
    int joined;
    if (rank < 0)
        return STATUS_OK;
    TRY(check_part_ranks(in, rank));
    TRY(infer_axis(in, op->along.axis, rank, &joined));
    Part *parts = ARENA_ARRAY(in->scratch, Part, in->input_count);
    const Part *model = &parts[0];
    Dim length = DIM_ZERO;
    for (int i = 0; i < in->input_count; i++) {
        TRY(infer_ranked(in, i, rank, &parts[i].dims));
        parts[i].count = dim_product(in->dims, parts[i].dims, rank);
        parts[i].filled = infer_proves_at_least(in, parts[i].count, 1);
        if (parts[i].filled && !model->filled)
            model = &parts[i];
        length = dim_add(in->dims, length, parts[i].dims[joined]);
    }
    Shape shape = {0};
    shape_append(&shape, model->dims, rank);
    for (int i = 0; i < in->input_count; i++)
        TRY(match_part(in, model, &parts[i], joined, &shape));
    shape.dims[joined] = length;
    return infer_set_shape(in, out, &shape);
}

Status infer_stack(Infer *in, const Op *op, Meta *out)
{
    int rank = common_rank(in);
    int added;
    if (rank < 0)
        return STATUS_OK;
    TRY(infer_axis(in, op->along.axis, rank + 1, &added));
    const Dim *first, *other;
    TRY(infer_ranked(in, 0, rank, &first));
    for (int i = 1; i < in->input_count; i++) {
        TRY(infer_ranked(in, i, rank, &other));
        for (int axis = 0; axis < rank; axis++)
            TRY(infer_require(in, REQUIRE_EQUAL, first[axis], other[axis], "the operands' dims"));
    }
    Shape shape = {0};
    shape_append(&shape, first, added);
    shape_push(&shape, dim_constant(in->input_count));
    shape_append(&shape, first + added, rank - added);
    return infer_set_shape(in, out, &shape);
}

/* Turns the listed sizes into the lengths of the parts. */
static Status resolve_split_sizes(Infer *in, Dim whole, DimList sizes)
{
    Dim rest = whole;
    int open = -1;
    int open_count = 0;
    for (int i = 0; i < sizes.count; i++) {
        if (dim_equal(in->dims, sizes.items[i], dim_constant(-1)) == TRUTH_NO) {
            TRY(infer_require(in, REQUIRE_LESS_EQUAL, DIM_ZERO, sizes.items[i], "zero and the size of a part"));
            rest = dim_sub(in->dims, rest, sizes.items[i]);
        } else {
            sizes.items[i] = DIM_UNKNOWN;
            open = i;
            open_count++;
        }
    }
    if (open_count == 1)
        sizes.items[open] = rest;
    if (open_count > 0)
        return STATUS_OK;
    return infer_require(in, REQUIRE_EQUAL, whole, dim_sub(in->dims, whole, rest), "the dim and the sum of the parts");
}

static Status split_evenly(Infer *in, const SplitParams *params, Dim whole, DimList sizes)
{
    Dim parts = dim_constant(sizes.count);
    if (params->last_may_be_shorter)
        infer_recommend(in, REQUIRE_LESS_EQUAL, parts, whole);
    else
        TRY(infer_require(in, REQUIRE_DIVISIBLE, whole, parts, "the dim and the number of parts"));
    Dim each = params->last_may_be_shorter ? infer_ceil_div(in, whole, parts) : dim_floor_div(in->dims, whole, parts);
    for (int i = 0; i < sizes.count; i++)
        sizes.items[i] = each;
    if (params->last_may_be_shorter)
        sizes.items[sizes.count - 1] = dim_sub(in->dims, whole, dim_mul(in->dims, each, dim_constant(sizes.count - 1)));
    return STATUS_OK;
}

Status infer_split(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[SPLIT_X];
    if (!x->ranked)
        return STATUS_OK;
    int axis;
    TRY(infer_axis(in, op->split.axis, x->rank, &axis));
    DimList sizes;
    bool counted = infer_elements(in, SPLIT_SIZES, &sizes);
    if (counted && sizes.count == 0) {
        sizes = (DimList){ARENA_ARRAY(in->scratch, Dim, in->output_count), in->output_count};
        TRY(split_evenly(in, &op->split, x->dims[axis], sizes));
    } else if (counted) {
        if (sizes.count != in->output_count)
            return REJECT(in, "there are %d sizes for %d parts", sizes.count, in->output_count);
        TRY(resolve_split_sizes(in, x->dims[axis], sizes));
    }
    Shape shape = meta_shape(x);
    for (int i = 0; i < in->output_count; i++) {
        shape.dims[axis] = counted ? sizes.items[i] : DIM_UNKNOWN;
        TRY(infer_set_shape(in, &out[i], &shape));
    }
    return STATUS_OK;
}

/* A start or an end counted from the front, and not yet clamped. The huge ones that mean "all the way" are brought
 * near the axis first, so that nothing overflows. */
static Dim slice_position(Infer *in, Dim bound, Dim dim)
{
    if (dim_is_constant(bound) && bound.offset >= BEYOND_ANY_SIZE)
        return dim;
    if (dim_is_constant(bound) && bound.offset <= -BEYOND_ANY_SIZE)
        return dim_constant(-1);
    return dim_add(in->dims, bound, dim_mul(in->dims, dim, infer_indicator(in, bound, dim_constant(-1))));
}

static Dim slice_length(Infer *in, Dim dim, Dim start, Dim end, int64_t step)
{
    DimStore *dims = in->dims;
    Dim first = dim_max(dims, slice_position(in, start, dim), DIM_ZERO);
    Dim limit = slice_position(in, end, dim);
    Dim span = step > 0 ? dim_sub(dims, dim_min(dims, limit, dim), first)
                        : dim_sub(dims, dim_min(dims, first, dim_sub(dims, dim, DIM_ONE)),
                                  dim_max(dims, limit, dim_constant(-1)));
    int64_t stride = BEYOND_ANY_SIZE;
    if (step > -stride && step < stride)
        stride = step < 0 ? -step : step;
    Dim length = infer_ceil_div(in, dim_max(dims, span, DIM_ZERO), dim_constant(stride));
    return infer_unless_disputed(in, dim_is_constant(end) && slice_length_is_disputed(end.offset, step), length);
}

/* The part of operand 0 that a Slice selects, before any axis is dropped. */
static Status slice_axes(Infer *in, Shape *part)
{
    const Meta *x = in->inputs[SLICE_X];
    DimList starts, ends, steps;
    IntList listed;
    bool counted = infer_elements(in, SLICE_STARTS, &starts) && infer_elements(in, SLICE_ENDS, &ends) &&
                   infer_elements(in, SLICE_STEPS, &steps);
    if (!infer_constants(in, SLICE_AXES, &listed) || (!counted && !listed.count)) {
        *part = shape_unknown(x->rank);
        return STATUS_OK;
    }
    int count = counted ? starts.count : listed.count;
    if (counted && (ends.count != count || (infer_input(in, SLICE_AXES) && listed.count != count) ||
                    (infer_input(in, SLICE_STEPS) && steps.count != count)))
        return REFUSE(in, "the starts, ends, axes and steps differ in number");
    int axes[MAX_RANK];
    TRY(infer_axis_list(in, listed, count, x->rank, axes));
    *part = meta_shape(x);
    for (int i = 0; i < count; i++) {
        Dim step = counted && steps.count ? steps.items[i] : DIM_ONE;
        if (dim_is(step, 0))
            return REJECT(in, "a step is 0");
        bool known = counted && dim_is_constant(step);
        part->dims[axes[i]] =
            known ? slice_length(in, x->dims[axes[i]], starts.items[i], ends.items[i], step.offset) : DIM_UNKNOWN;
    }
    return STATUS_OK;
}

static Status slice_part(Infer *in, const SliceParams *params, Shape *part)
{
    Shape whole;
    AxisSet dropped;
    TRY(slice_axes(in, &whole));
    TRY(infer_axis_set(in, params->drop_axes, whole.rank, &dropped));
    part->rank = 0;
    for (int axis = 0; axis < whole.rank; axis++) {
        if (!axis_set_has(dropped, axis))
            shape_push(part, whole.dims[axis]);
        else if (!dim_is_unknown(whole.dims[axis]))
            TRY(infer_require(in, REQUIRE_EQUAL, whole.dims[axis], DIM_ONE, "the length of a dropped axis and 1"));
    }
    return STATUS_OK;
}

Status infer_slice(Infer *in, const Op *op, Meta *out)
{
    if (!in->inputs[SLICE_X]->ranked)
        return STATUS_OK;
    Shape part;
    TRY(slice_part(in, &op->slice, &part));
    return infer_set_shape(in, out, &part);
}

Status infer_slice_assign(Infer *in, const Op *op, Meta *out)
{
    if (!in->analysis) {
        Shape part;
        TRY(slice_part(in, &op->slice, &part));
        TRY(infer_expect_stretch(in, SLICE_ASSIGNED, part.dims, part.rank));
    }
    return infer_copy_shape(out, in->inputs[SLICE_X]);
}
