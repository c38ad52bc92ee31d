/* Reshape, whose target may hold 0 and -1, as constants or as the values of computed entries. */
#include <inttypes.h>

#include "infer/rules.h"

typedef struct Reshaping {
    Infer *in;
    const Meta *x;
    Dim count; /* of x, when it is ranked */
    ReshapeZero zero;
    int open_axis; /* of the constant -1, or else -1 */
} Reshaping;

/* The dim that a constant 0 stands for. */
static Status resolve_zero(const Reshaping *view, int axis, Dim *dim)
{
    const Meta *x = view->x;
    DimStore *dims = view->in->dims;
    Truth empty = x->ranked ? dim_equal(dims, view->count, DIM_ZERO) : TRUTH_UNKNOWN;
    bool literal_if_empty = view->zero == ZERO_COPIES_UNLESS_EMPTY;
    *dim = DIM_UNKNOWN;
    if (view->zero == ZERO_IS_LITERAL || (literal_if_empty && empty == TRUTH_YES)) {
        *dim = DIM_ZERO;
    } else if (x->ranked && axis >= x->rank) {
        if (!literal_if_empty || empty == TRUTH_NO)
            return REJECT(view->in, "entry %d of the target is 0, but the input has only %d axes", axis, x->rank);
        *dim = DIM_ZERO;
    } else if (x->ranked) {
        bool literal_is_undefined = view->open_axis >= 0 && !infer_is_proof(view->in);
        if (!literal_if_empty || literal_is_undefined || dim_equal_given(dims, view->count, 0, x->dims[axis], DIM_ZERO))
            *dim = x->dims[axis];
    }
    return STATUS_OK;
}

/* Whether a computed entry is the output's dim even where it is 0. */
static bool zero_means_zero(const Reshaping *view, int axis, Dim entry)
{
    const Meta *x = view->x;
    DimStore *dims = view->in->dims;
    if (view->zero == ZERO_IS_LITERAL || infer_proves_at_least(view->in, entry, 1))
        return true;
    if (!x->ranked)
        return false;
    if (axis >= x->rank || dim_equal_given(dims, entry, 0, x->dims[axis], DIM_ZERO))
        return true;
    bool literal_if_empty = view->zero == ZERO_COPIES_UNLESS_EMPTY || !infer_is_proof(view->in);
    return literal_if_empty && dim_equal_given(dims, entry, 0, view->count, DIM_ZERO);
}

static Status resolve_entry(const Reshaping *view, int axis, Dim entry, Dim *dim)
{
    Infer *in = view->in;
    if (dim_is(entry, 0))
        return resolve_zero(view, axis, dim);
    if (dim_is_constant(entry)) {
        *dim = entry;
        return entry.offset > 0 ? STATUS_OK : REJECT(in, "entry %d of the target is %" PRId64, axis, entry.offset);
    }
    bool may_be_open = view->open_axis < 0 && dim_equal(in->dims, entry, dim_constant(-1)) != TRUTH_NO;
    TRY(infer_require(in, REQUIRE_LESS_EQUAL, dim_constant(may_be_open ? -1 : 0), entry, "the target's entries"));
    bool has_dim_to_copy = !view->x->ranked || axis < view->x->rank;
    if (!may_be_open && view->zero == ZERO_COPIES && !has_dim_to_copy && infer_is_proof(in))
        TRY(infer_require(in, REQUIRE_LESS_EQUAL, DIM_ONE, entry, "1 and an entry with no dim to copy"));
    bool is_literal = !may_be_open && (zero_means_zero(view, axis, entry) || infer_guess_at_least(in, entry, 1));
    *dim = is_literal ? entry : DIM_UNKNOWN;
    return STATUS_OK;
}

/* Turns each 0 of a shape into 1, and returns how many there were. */
static int hide_zeros(Shape *shape)
{
    int zeros = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (dim_is(shape->dims[axis], 0)) {
            shape->dims[axis] = DIM_ONE;
            zeros++;
        }
    }
    return zeros;
}

/* Beside a literal 0, runtimes divide the dims that are not 0. Paddle also wants as many zeros on both sides. */
static Status solve_beside_zeros(const Reshaping *view, Shape target, Dim *size)
{
    Infer *in = view->in;
    Shape source = meta_shape(view->x);
    int source_zeros = hide_zeros(&source);
    int target_zeros = hide_zeros(&target);
    bool zeros_fit = view->zero == ZERO_IS_LITERAL ? source_zeros > 0 : source_zeros == target_zeros;
    if (!zeros_fit || !dim_exact_div(in->dims, dim_product(in->dims, source.dims, source.rank),
                                     dim_product(in->dims, target.dims, target.rank), size))
        return REJECT(in, "a 0 beside the target's -1 leaves its size open");
    return STATUS_OK;
}

/* The size of the open axis, whose dim in |target| is still 1. */
static Status solve_open_axis(const Reshaping *view, Shape target, Dim *size)
{
    Infer *in = view->in;
    Dim others = dim_product(in->dims, target.dims, target.rank);
    if (view->zero != ZERO_COPIES && !in->analysis && dim_is(others, 0))
        return solve_beside_zeros(view, target, size);
    /* A literal 0 beside -1 leaves the size undefined. The newest ONNX Runtime and Paddle make one up, so success
     * proves nothing, and the quotient holds only where nothing is empty. */
    bool tolerated = view->zero != ZERO_COPIES;
    InferCondition *check = tolerated ? infer_expect : infer_require;
    for (int axis = 0; axis < target.rank; axis++)
        TRY(check(in, REQUIRE_LESS_EQUAL, DIM_ONE, target.dims[axis], "1 and a dim beside the target's -1"));
    *size = DIM_UNKNOWN;
    if (!view->x->ranked || dim_is(others, 0) ||
        (tolerated && infer_is_proof(in) && !infer_proves_at_least(in, others, 1)))
        return STATUS_OK;

    Shape source = meta_shape(view->x);
    for (int i = 0; i < target.rank; i++) {
        for (int j = 0; j < source.rank; j++)
            if (!dim_is_constant(target.dims[i]) && dim_identical(target.dims[i], source.dims[j]))
                target.dims[i] = source.dims[j] = DIM_ONE;
    }
    Dim dividend = dim_product(in->dims, source.dims, source.rank);
    Dim divisor = dim_product(in->dims, target.dims, target.rank);
    if (dim_exact_div(in->dims, dividend, divisor, size))
        return STATUS_OK;
    TRY(infer_require(in, REQUIRE_DIVISIBLE, dividend, divisor, "the input's elements and the target's other dims"));
    *size = dim_floor_div(in->dims, dividend, divisor);
    return STATUS_OK;
}

Status infer_reshape(Infer *in, const Op *op, Meta *out)
{
    Reshaping view = {.in = in, .x = in->inputs[RESHAPE_X], .zero = op->reshape.zero, .open_axis = -1};
    DimList entries;
    if (op->reshape.may_be_skipped && infer_is_proof(in))
        return STATUS_OK;
    if (!infer_elements(in, RESHAPE_SHAPE, &entries) || (in->node && !in->node->outputs[0]))
        return STATUS_OK;
    Shape shape = shape_unknown(entries.count);
    if (shape.rank > MAX_RANK)
        return infer_set_shape(in, out, &shape);
    if (view.x->ranked)
        view.count = infer_count(in, view.x);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (dim_is(entries.items[axis], -1) && view.open_axis >= 0)
            return REJECT(in, "the target has -1 more than once");
        if (dim_is(entries.items[axis], -1))
            view.open_axis = axis;
    }

    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = DIM_ONE;
        if (axis != view.open_axis)
            TRY(resolve_entry(&view, axis, entries.items[axis], &shape.dims[axis]));
        if (dim_is_unknown(shape.dims[axis]))
            shape.dims[axis] = infer_output_symbol(in, axis);
    }
    if (view.open_axis >= 0)
        TRY(solve_open_axis(&view, shape, &shape.dims[view.open_axis]));
    else if (view.x->ranked)
        TRY(infer_require(in, REQUIRE_EQUAL, view.count, dim_product(in->dims, shape.dims, shape.rank),
                          "the element counts of the input and the target"));
    return infer_set_shape(in, out, &shape);
}
