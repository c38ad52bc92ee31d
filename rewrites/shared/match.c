#include "rewrites/shared/match.h"

#include <math.h>
#include <string.h>

enum {
    LONGEST_FILL_CHAIN = 8
};

bool constant_integers(const Value *value, Integers *integers)
{
    const Tensor *tensor = value ? value->constant : NULL;
    if (!tensor || !dtype_is_integer(tensor->dtype) || tensor_count(tensor) > (int64_t)COUNT_OF(integers->items))
        return false;
    integers->count = (int)tensor_count(tensor);
    for (int i = 0; i < integers->count; i++)
        integers->items[i] = tensor_get_int(tensor, i);
    return true;
}

Integers integers_below(int64_t count)
{
    Integers integers = {0};
    for (; integers.count < count && integers.count < MAX_RANK; integers.count++)
        integers.items[integers.count] = integers.count;
    return integers;
}

bool constant_number(const Value *value, double *number)
{
    const Tensor *tensor = value ? value->constant : NULL;
    if (!tensor || !dtype_is_computable(tensor->dtype) || tensor_count(tensor) != 1)
        return false;
    *number = tensor_get_float(tensor, 0);
    return true;
}

bool is_float_constant(const Value *value)
{
    return value && value->constant && dtype_is_float(value->constant->dtype);
}

bool operand_is_given(const Value *operand)
{
    return operand && meta_constant_count(&operand->meta) != 0;
}

bool resolve_axis(int64_t *axis, int rank)
{
    if (*axis < -rank || *axis >= rank)
        return false;
    *axis += *axis < 0 ? rank : 0;
    return true;
}

bool has_shape(const Value *value)
{
    return value && value->meta.kind == TYPE_TENSOR && value->meta.ranked;
}

Shape shape_of(Rewriter *rw, const Value *value)
{
    Shape shape = meta_shape(&value->meta);
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = dim_simplify(rewriter_dims(rw), shape.dims[i]);
    return shape;
}

bool dims_are_equal(Rewriter *rw, Dim a, Dim b)
{
    return dim_identical(a, b) || dim_equal(rewriter_dims(rw), a, b) == TRUTH_YES;
}

bool dim_is_one(Rewriter *rw, Dim dim)
{
    return dims_are_equal(rw, dim, dim_constant(1));
}

bool dim_is_at_least(Rewriter *rw, Dim dim, int64_t least)
{
    return dim_less_equal(rewriter_dims(rw), dim_constant(least), dim) == TRUTH_YES;
}

bool shapes_are_equal(Rewriter *rw, const Shape *a, const Shape *b)
{
    if (a->rank != b->rank)
        return false;
    for (int i = 0; i < a->rank; i++)
        if (!dims_are_equal(rw, a->dims[i], b->dims[i]))
            return false;
    return true;
}

bool have_same_shape(Rewriter *rw, const Value *a, const Value *b)
{
    if (!has_shape(a) || !has_shape(b))
        return false;
    Shape first = meta_shape(&a->meta);
    Shape second = meta_shape(&b->meta);
    return shapes_are_equal(rw, &first, &second);
}

Dim shape_span(Rewriter *rw, const Shape *shape, int begin, int end)
{
    return dim_product(rewriter_dims(rw), shape->dims + begin, end - begin);
}

static Shape placed_among_ones(const Shape *shape, int first, int rank)
{
    Shape placed = {.rank = rank};
    for (int i = 0; i < rank; i++)
        placed.dims[i] = i >= first && i - first < shape->rank ? shape->dims[i - first] : dim_constant(1);
    return placed;
}

Shape shape_extended(const Shape *shape, int rank)
{
    return placed_among_ones(shape, rank - shape->rank, rank);
}

bool extends_to(Rewriter *rw, const Value *value, const Shape *to)
{
    if (!has_shape(value) || value->meta.rank > to->rank)
        return false;
    Shape shape = meta_shape(&value->meta);
    shape = shape_extended(&shape, to->rank);
    return shapes_are_equal(rw, &shape, to);
}

bool aligned_operand_shape(Rewriter *rw, const Node *node, int index, Shape *shape)
{
    const Value *operand = node_input(node, index);
    const Value *result = node_output(node, 0);
    if (!has_shape(operand) || !has_shape(result) || operand->meta.rank > result->meta.rank)
        return false;
    Shape own = shape_of(rw, operand);
    int rank = result->meta.rank;
    int64_t first = rank - own.rank;
    if (node_has_trait(node, OP_BROADCASTING) && node->op.broadcast.anchored && first > 0) {
        if (node->op.broadcast.axis < 0 || node->op.broadcast.axis > first)
            return false;
        first = node->op.broadcast.axis;
    }
    *shape = placed_among_ones(&own, (int)first, rank);
    return true;
}

Node *producer_of_kind(const Value *value, OpKind kind)
{
    Node *node = producer_of(value);
    return node && node->op.kind == kind ? node : NULL;
}

Node *sole_producer_of_kind(const Value *value, OpKind kind)
{
    Node *node = sole_producer(value);
    return node && node->op.kind == kind ? node : NULL;
}

Node *producer_behind_view(const Value *value)
{
    Node *node = producer_of(value);
    return node && node_has_trait(node, OP_VIEW) ? producer_of(node_input(node, 0)) : node;
}

static bool is_uniform(const Tensor *tensor)
{
    size_t size = (size_t)dtype_size(tensor->dtype);
    if (!dtype_is_computable(tensor->dtype) || tensor_count(tensor) == 0)
        return false;
    return memcmp(tensor->data, (const char *)tensor->data + size, tensor_bytes(tensor) - size) == 0;
}

/* The operand from which every element of the node's result is copied, or -1. */
static int copied_operand(const Node *node)
{
    if (node->op.kind == OP_CONSTANT_OF_SHAPE)
        return FILL_VALUE;
    return node_has_trait(node, OP_VIEW | OP_COPIES_ONE) ? 0 : -1;
}

const Tensor *uniform_fill(const Value *value)
{
    for (int steps = 0; value && steps < LONGEST_FILL_CHAIN; steps++) {
        if (value->constant)
            return is_uniform(value->constant) ? value->constant : NULL;
        const Node *node = producer_of(value);
        value = node && copied_operand(node) >= 0 ? node_input(node, copied_operand(node)) : NULL;
    }
    return NULL;
}

bool is_filled_with(const Value *value, double number)
{
    /* The first element settles most constants, before the rest is read. */
    const Tensor *fill = value ? value->constant : NULL;
    if (fill && dtype_is_computable(fill->dtype) && tensor_count(fill) > 0 && tensor_get_float(fill, 0) != number)
        return false;
    fill = uniform_fill(value);
    return fill && tensor_get_float(fill, 0) == number;
}

Value **copy_operands(Rewriter *rw, const Node *node, int extra)
{
    Value **operands = ARENA_ARRAY(rewriter_scratch(rw), Value *, node->input_count + extra);
    for (int i = 0; i < node->input_count; i++)
        operands[i] = node_input(node, i);
    return operands;
}

Value *draft_successor(Rewriter *rw, const Op *op, Value *const *inputs, int input_count, Node *ancestor)
{
    const Node *node = draft_node(rw, op, inputs, input_count, 1, ancestor);
    return node ? node->outputs[0] : NULL;
}

Outcome replace_with_node(Rewriter *rw, Node *root, const Op *op, Value *const *inputs, int input_count)
{
    const Node *node = draft_node(rw, op, inputs, input_count, root->output_count, root);
    if (!node)
        return decline(rw, "the format cannot express the result");
    return replace_values(rw, root->outputs, node->outputs, root->output_count, DEMAND_NOTHING);
}
