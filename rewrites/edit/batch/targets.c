/* Computes at run time what an old Reshape made of its target, whose entries may be 0 or -1. */
#include "rewrites/edit/batch/mapping.h"

/* An old Reshape, one of whose dims is being computed from the sources that came before it. */
typedef struct OldView {
    ReshapeZero zero;
    Value *target;
    Shape from, to;
    size_t sources;
} OldView;

typedef struct Factors {
    int count;
    Value *items[MAX_RANK];
} Factors;

static Value *put_number(Mapping *m, int64_t number)
{
    return put_integers(m, &number, 1);
}

/* NULL, and no refusal, where the format cannot compare: another source may still have the size. */
static Value *put_where_equal(Mapping *m, Value *tested, int64_t number, Value *instead, Value *otherwise)
{
    Value *compared = put_number(m, number);
    if (!tested || !can_put(m, PLAIN(OP_EQUAL), OPERANDS(tested, compared)))
        return NULL;
    Value *is_equal = put_node(m, PLAIN(OP_EQUAL), OPERANDS(tested, compared));
    return put_node(m, PLAIN(OP_WHERE), OPERANDS(is_equal, instead, otherwise));
}

/* Max is what inference follows best, but old opsets have none of integers. */
static Value *put_one_for_zero(Mapping *m, Value *size)
{
    Value *one = put_number(m, 1);
    if (size && can_put(m, PLAIN(OP_MAX), OPERANDS(size, one)))
        return put_node(m, PLAIN(OP_MAX), OPERANDS(size, one));
    return put_where_equal(m, size, 0, one, size);
}

static Value *put_product(Mapping *m, const Factors *factors)
{
    Value *product = put_number(m, 1);
    for (int i = 0; i < factors->count; i++)
        product = put_node(m, PLAIN(OP_MUL), OPERANDS(product, factors->items[i]));
    return product;
}

static Value *put_product_without_zeros(Mapping *m, Factors factors)
{
    for (int i = 0; i < factors.count; i++)
        factors.items[i] = put_one_for_zero(m, factors.items[i]);
    return put_product(m, &factors);
}

static Dim target_entry(const Mapping *m, const OldView *view, int axis)
{
    const Dim *contents = view->target->meta.contents;
    return contents ? dim_simplify(m->dims, contents[axis]) : DIM_UNKNOWN;
}

static bool entry_may_be(const Mapping *m, const OldView *view, int axis, int64_t number)
{
    Dim entry = target_entry(m, view, axis);
    return dim_identical(entry, DIM_UNKNOWN) || dim_equal(m->dims, entry, dim_constant(number)) != TRUTH_NO;
}

static Value *put_given_entry(Mapping *m, const OldView *view, int axis)
{
    return put_cast(m, put_entry(m, view->target, axis), DTYPE_I64);
}

/* The dim that an entry of the target gives, unless it is -1. */
static Value *resolve_zero(Mapping *m, const OldView *view, int axis)
{
    Value *given = put_given_entry(m, view, axis);
    if (view->zero == ZERO_IS_LITERAL || axis >= view->from.rank || !entry_may_be(m, view, axis, 0))
        return given;
    if (view->zero != ZERO_COPIES)
        return NULL;
    return put_where_equal(m, given, 0, put_size_from(m, view->from.dims[axis], view->sources), given);
}

/* What runtimes divide beside a literal 0: the operand's dims that are not 0. Elsewhere it is all of its elements. */
static Value *put_dividend_beside_zeros(Mapping *m, const Factors *from, const Factors *others)
{
    Value *positive_if_empty = put_node(m, PLAIN(OP_SUB), OPERANDS(put_number(m, 1), put_product(m, others)));
    Value *if_empty = put_node(m, PLAIN(OP_MUL), OPERANDS(put_product_without_zeros(m, *from), positive_if_empty));
    return put_node(m, PLAIN(OP_MAX), OPERANDS(put_product(m, from), if_empty));
}

/* The dim that a -1 at |open| gives. It is computed also where that entry is no -1, and never divides by 0. */
static Value *resolve_open(Mapping *m, const OldView *view, int open)
{
    bool is_always_open = dim_is(target_entry(m, view, open), -1);
    Factors from = {0};
    for (int axis = 0; axis < view->from.rank; axis++)
        from.items[from.count++] = put_size_from(m, view->from.dims[axis], view->sources);
    Factors others = {0};
    for (int axis = 0; axis < view->to.rank; axis++)
        if (axis != open)
            others.items[others.count++] =
                is_always_open ? put_size_from(m, view->to.dims[axis], view->sources) : resolve_zero(m, view, axis);
    Shape beside = view->to;
    beside.dims[open] = DIM_ONE;
    Dim divisor = multiply_dims(m, &beside, 0, beside.rank);
    bool tolerates_zero = view->zero != ZERO_COPIES && dim_less_equal(m->dims, DIM_ONE, divisor) != TRUTH_YES;
    if (is_always_open && !tolerates_zero)
        return put_node(m, PLAIN(OP_DIV), OPERANDS(put_product(m, &from), put_product(m, &others)));
    Dim count = multiply_dims(m, &view->from, 0, view->from.rank);
    Value *dividend = NULL;
    if (!tolerates_zero)
        dividend = put_product(m, &from);
    else if (dim_equal_given(m->dims, count, 0, divisor, DIM_ZERO))
        dividend = put_product_without_zeros(m, from);
    else
        dividend = put_dividend_beside_zeros(m, &from, &others);
    return put_node(m, PLAIN(OP_DIV), OPERANDS(dividend, put_product_without_zeros(m, others)));
}

Value *put_reshaped_dim(Mapping *m, const Node *node, int axis, size_t sources)
{
    OldView view = {node->op.reshape.zero, node_input(node, RESHAPE_SHAPE), old_shape(m, node_input(node, RESHAPE_X)),
                    old_shape(m, node->outputs[0]), sources};
    if (view.target->meta.rank != 1)
        return NULL;
    Dim entry = target_entry(m, &view, axis);
    if (dim_is(entry, -1))
        return resolve_open(m, &view, axis);
    if (view.target->meta.contents && same_dim(m, entry, view.to.dims[axis]))
        return put_given_entry(m, &view, axis);
    Value *size = resolve_zero(m, &view, axis);
    if (!size || !entry_may_be(m, &view, axis, -1))
        return size;
    return put_where_equal(m, put_given_entry(m, &view, axis), -1, resolve_open(m, &view, axis), size);
}
