/* A rotary embedding, which exporters spell with half a dozen nodes, as one that gives the same bits. */
#include "rewrites/run/building.h"
#include "rewrites/run/patterns.h"
#include "rewrites/shared/match.h"

/* A stretch of the last axis of |whole|. */
typedef struct Stretch {
    Value *whole;
    int64_t begin, length;
} Stretch;

typedef struct Rotation {
    Value *x, *cosines, *sines;
    int64_t pairs;
} Rotation;

/* Arithmetic must broadcast in the usual way. */
static Node *made_by(const Value *value, OpKind kind)
{
    Node *node = specializable_producer(value, kind);
    bool is_anchored = node && node_has_trait(node, OP_BROADCASTING) && node->op.broadcast.anchored;
    return is_anchored ? NULL : node;
}

/* -1 unless |value| is float32, and the dim is fixed. */
static int64_t last_dim(const Value *value)
{
    if (!value || !has_shape(value) || value->meta.rank == 0 || value->meta.dtype != DTYPE_F32)
        return -1;
    Dim dim = value->meta.dims[value->meta.rank - 1];
    return dim_is_constant(dim) ? dim.offset : -1;
}

static bool is_last_axis(const Value *value, int64_t axis)
{
    return axis == -1 || axis == value->meta.rank - 1;
}

static bool known_integer(const Value *value, int64_t *number)
{
    if (!has_one_element(value) || !value->meta.contents)
        return false;
    *number = value->meta.contents[0].offset;
    return dim_is_constant(value->meta.contents[0]);
}

static bool find_slice_begin(const Node *slice, int64_t *begin)
{
    int64_t axis = 0;
    int64_t step = 1;
    if (node_input(slice, SLICE_AXES) && !known_integer(node_input(slice, SLICE_AXES), &axis))
        return false;
    if (node_input(slice, SLICE_STEPS) && !known_integer(node_input(slice, SLICE_STEPS), &step))
        return false;
    return step == 1 && is_last_axis(node_input(slice, SLICE_X), axis) &&
           known_integer(node_input(slice, SLICE_STARTS), begin);
}

static bool find_split_begin(const Node *split, const Value *part, int64_t *begin)
{
    *begin = part == node_output(split, 0) ? 0 : last_dim(node_output(split, 0));
    return is_last_axis(part, split->op.split.axis) && (part == node_output(split, 0) || part == node_output(split, 1));
}

static bool find_stretch(const Value *value, Stretch *stretch)
{
    const Node *slice = made_by(value, OP_SLICE);
    const Node *cut = slice ? slice : made_by(value, OP_SPLIT);
    if (!cut)
        return false;
    *stretch = (Stretch){node_input(cut, 0), .length = last_dim(value)};
    if (stretch->length <= 0 || last_dim(stretch->whole) < 0 || value->meta.rank != stretch->whole->meta.rank)
        return false;
    return slice ? find_slice_begin(cut, &stretch->begin) : find_split_begin(cut, value, &stretch->begin);
}

/* Whether they are the first two stretches, of equal length, of one tensor. */
static bool find_halves(const Value *first, const Value *second, Rotation *rotation)
{
    Stretch front;
    Stretch back;
    if (!find_stretch(first, &front) || !find_stretch(second, &back))
        return false;
    rotation->x = front.whole;
    rotation->pairs = front.length;
    return back.whole == front.whole && back.length == front.length && front.begin == 0 && back.begin == front.length;
}

/* What |product| multiplies |factor| by, or NULL. */
static Value *other_factor(const Value *product, const Value *factor)
{
    const Node *node = made_by(product, OP_MUL);
    if (!node || (node_input(node, 0) != factor && node_input(node, 1) != factor))
        return NULL;
    return operand_other_than(node, factor);
}

static bool joins_two_on_last_axis(const Node *concat)
{
    return concat && concat->input_count == 2 && last_dim(node_output(concat, 0)) > 0 &&
           is_last_axis(node_output(concat, 0), concat->op.along.axis);
}

/* x * cos + Concat(-second, first) * sin, with |order| choosing among the orders of the operands. */
static bool match_swapped_halves(const Node *sum, int order, Rotation *rotation)
{
    const Node *turned = made_by(node_input(sum, order % 2), OP_MUL);
    const Node *concat = turned ? made_by(node_input(turned, order / 2), OP_CONCAT) : NULL;
    const Node *negation = joins_two_on_last_axis(concat) ? made_by(node_input(concat, 0), OP_NEG) : NULL;
    if (!negation || !find_halves(node_input(concat, 1), node_input(negation, 0), rotation))
        return false;
    rotation->sines = node_input(turned, 1 - order / 2);
    rotation->cosines = other_factor(node_input(sum, 1 - order % 2), rotation->x);
    int64_t width = 2 * rotation->pairs;
    return last_dim(rotation->x) == width && last_dim(rotation->cosines) == width && last_dim(rotation->sines) == width;
}

static bool is_sum_of_products(const Node *sum, const Value *a, const Value *b, const Value *c, const Value *d)
{
    for (int i = 0; i < 2; i++)
        if (other_factor(node_input(sum, i), a) == b && other_factor(node_input(sum, 1 - i), c) == d)
            return true;
    return false;
}

/* Concat(first * cos - second * sin, second * cos + first * sin), with |order| as above. */
static bool match_joined_halves(const Node *concat, int order, Rotation *rotation)
{
    const Node *difference = made_by(node_input(concat, 0), OP_SUB);
    const Node *sum = made_by(node_input(concat, 1), OP_ADD);
    const Node *kept = difference ? made_by(node_input(difference, 0), OP_MUL) : NULL;
    const Node *turned = difference ? made_by(node_input(difference, 1), OP_MUL) : NULL;
    if (!sum || !kept || !turned)
        return false;
    const Value *first = node_input(kept, order % 2);
    const Value *second = node_input(turned, order / 2);
    rotation->cosines = node_input(kept, 1 - order % 2);
    rotation->sines = node_input(turned, 1 - order / 2);
    return find_halves(first, second, rotation) && last_dim(rotation->cosines) == rotation->pairs &&
           last_dim(rotation->sines) == rotation->pairs &&
           is_sum_of_products(sum, second, rotation->cosines, first, rotation->sines);
}

static bool match_rotation(const Node *node, Rotation *rotation)
{
    enum {
        ORDERS = 4
    };
    const Value *result = node_output(node, 0);
    for (int order = 0; order < ORDERS; order++) {
        if (made_by(result, OP_ADD) && match_swapped_halves(node, order, rotation))
            return true;
        if (joins_two_on_last_axis(made_by(result, OP_CONCAT)) && match_joined_halves(node, order, rotation))
            return true;
    }
    return false;
}

static void join_rotation(void *specializer, Node *node)
{
    Specializer *s = specializer;
    Rotation rotation;
    if (!match_rotation(node, &rotation))
        return;
    Op op = {OP_ROTATE_HALVES, .rotate_halves = {rotation.pairs}};
    Value *operands[] = {rotation.x, rotation.cosines, rotation.sines};
    replace_by(s, node, &op, operands, COUNT_OF(operands));
}

void join_rotations(Specializer *s)
{
    if (s->is_on_cpu)
        graph_walk(s->model->graph, join_rotation, s);
}
