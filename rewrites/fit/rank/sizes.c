/* New nodes, and the sizes that the model computes as it runs. Most of those are never read or are folded away. */
#include "rewrites/fit/rank/lowering.h"

/* A format may be unable to write an operator anew, yet keep its record for other operands. */
static bool root_record_serves(const Lowering *l, const Op *op, Value *const *inputs, int input_count)
{
    const Node *root = l->root;
    if (!root->source || !target_keeps_records(l->fitting->model) || !op_equal(&root->op, op) ||
        root->input_count != input_count)
        return false;
    for (int i = 0; i < input_count; i++)
        if (!inputs[i] != !node_input(root, i) || (inputs[i] && node_input(root, i)->constant && !inputs[i]->constant))
            return false;
    return true;
}

bool can_emit(const Lowering *l, Op op, Value *const *inputs, int input_count)
{
    return target_spell(l->fitting->model, &(Proposal){&op, inputs, input_count, 1}) != NULL;
}

Node *emit_node(Lowering *l, Op op, Value *const *inputs, int input_count, int output_count)
{
    Node *node = node_create(l->root, &op, inputs, input_count, output_count);
    const char *type = target_spell(l->fitting->model, &(Proposal){&op, inputs, input_count, output_count});
    if (type) {
        node->type = type;
    } else if (output_count == l->root->output_count && root_record_serves(l, &op, inputs, input_count)) {
        node->type = l->root->type;
        node->source = l->root->source;
    } else {
        l->failed = true;
    }
    Namer namer = fitting_namer(l->fitting);
    for (int i = 0; i < output_count; i++)
        if (i == 0 || node_output(l->root, i))
            node_add_output(node, i, namer.next(namer.context))->created = true;
    analysis_infer_draft(l->fitting->analysis, node);
    return node;
}

Node *emit_like_root(Lowering *l, Op op, Value *const *inputs, int input_count)
{
    const Node *root = l->root;
    Value **operands = ARENA_ARRAY(l->arena, Value *, root->input_count);
    for (int i = 0; i < root->input_count; i++)
        operands[i] = i < input_count ? inputs[i] : node_input(root, i);
    Node *node = emit_node(l, op, operands, root->input_count, root->output_count);
    for (int i = 0; i < root->input_count; i++)
        l->failed |= operands[i] && operands[i]->meta.rank > l->max_rank;
    return node;
}

Value *emit_integers(Lowering *l, int rank, const int64_t *items, int count)
{
    Model *model = l->fitting->model;
    Value *value = graph_add_literal(l->root->graph, model_int_tensor(model, DTYPE_I64, rank, items, count));
    analysis_describe_constant(l->fitting->analysis, value);
    return value;
}

Value *declare_shape(Lowering *l, Value *value, const Sizes *sizes)
{
    Dim *dims = ARENA_ARRAY(l->fitting->analysis->arena, Dim, sizes->rank);
    for (int i = 0; i < sizes->rank; i++)
        dims[i] = sizes->of[i].dim;
    value->meta = (Meta){TYPE_TENSOR, value->meta.dtype, .ranked = true, .rank = sizes->rank, .dims = dims};
    return value;
}

bool known_integers(const Lowering *l, const Value *list, Integers *integers)
{
    int64_t count = list->meta.contents ? meta_constant_count(&list->meta) : -1;
    for (integers->count = 0; integers->count < count && integers->count < MAX_RANK; integers->count++) {
        Dim element = dim_simplify(l->dims, list->meta.contents[integers->count]);
        if (!dim_is_constant(element))
            return false;
        integers->items[integers->count] = element.offset;
    }
    return integers->count == count;
}

bool same_dim(const Lowering *l, Dim a, Dim b)
{
    return dim_identical(a, b) || dim_equal(l->dims, a, b) == TRUTH_YES;
}

Size fixed_size(int64_t length)
{
    return (Size){dim_constant(length), NULL};
}

static Value *vector_of(Lowering *l, Size size)
{
    l->failed |= !size.vector && !dim_is_constant(size.dim);
    return size.vector ? size.vector : emit_integers(l, 1, &size.dim.offset, 1);
}

static Dim unknown_dim(Lowering *l)
{
    return dim_symbol(l->dims, NULL, (Bounds){INT64_MIN, INT64_MAX});
}

static Value *emit_pick(Lowering *l, Value *vector, int64_t index)
{
    return EMIT(l, op_along(OP_GATHER, 0), vector, emit_integers(l, 1, &index, 1));
}

Size measure_axis(Lowering *l, Value *tensor, int axis)
{
    Dim dim = dim_simplify(l->dims, tensor->meta.dims[axis]);
    if (dim_is_constant(dim))
        return fixed_size(dim.offset);
    return (Size){dim, emit_pick(l, EMIT(l, op_shape(0, INT64_MAX), tensor), axis)};
}

Size vector_element(Lowering *l, Value *vector, int index)
{
    Dim dim = vector->meta.contents ? dim_simplify(l->dims, vector->meta.contents[index]) : unknown_dim(l);
    if (dim_is_constant(dim))
        return fixed_size(dim.offset);
    Value *element = NULL;
    if (vector->producer && vector->producer->op.kind == OP_PACK) {
        element = emit_view(l, node_input(vector->producer, index), &(Sizes){1, {fixed_size(1)}});
    } else {
        element = emit_pick(l, vector, index);
    }
    return (Size){dim, element->meta.dtype == DTYPE_I64 ? element : EMIT(l, op_cast(DTYPE_I64), element)};
}

static Size computed_size(Lowering *l, Dim dim, OpKind kind, Size a, Size b)
{
    if (dim_is_constant(dim))
        return fixed_size(dim.offset);
    return (Size){dim, EMIT(l, PLAIN(kind), vector_of(l, a), vector_of(l, b))};
}

Size size_add(Lowering *l, Size a, Size b)
{
    if (dim_is(a.dim, 0) || dim_is(b.dim, 0))
        return dim_is(a.dim, 0) ? b : a;
    return computed_size(l, dim_add(l->dims, a.dim, b.dim), OP_ADD, a, b);
}

Size size_sub(Lowering *l, Size a, Size b)
{
    return computed_size(l, dim_sub(l->dims, a.dim, b.dim), OP_SUB, a, b);
}

Size size_mul(Lowering *l, Size a, Size b)
{
    if (dim_is(a.dim, 1) || dim_is(b.dim, 1))
        return dim_is(a.dim, 1) ? b : a;
    return computed_size(l, dim_mul(l->dims, a.dim, b.dim), OP_MUL, a, b);
}

Size size_div(Lowering *l, Size a, Size b)
{
    return dim_is(b.dim, 1) ? a : computed_size(l, dim_trunc_div(l->dims, a.dim, b.dim), OP_DIV, a, b);
}

Size size_product(Lowering *l, const Sizes *sizes, int begin, int end)
{
    Size fixed = fixed_size(1);
    Size dynamic = fixed_size(1);
    for (int i = begin; i < end; i++) {
        Size *product = dim_is_constant(sizes->of[i].dim) ? &fixed : &dynamic;
        *product = size_mul(l, *product, sizes->of[i]);
    }
    return size_mul(l, dynamic, fixed);
}

/* Casts and arithmetic, since not every target has a comparison and a Where for integers. */
Size size_choose(Lowering *l, Size test, Size if_zero, Size otherwise)
{
    Truth is_zero = dim_equal(l->dims, test.dim, dim_constant(0));
    if (is_zero == TRUTH_YES)
        return if_zero;
    if (is_zero == TRUTH_NO || dim_equal_given(l->dims, test.dim, 0, if_zero.dim, otherwise.dim))
        return otherwise;
    Value *flag = EMIT(l, op_cast(DTYPE_I64), EMIT(l, op_cast(DTYPE_BOOL), test.vector));
    Size is_other = {dim_symbol(l->dims, NULL, (Bounds){0, 1}), flag};
    return size_add(l, if_zero, size_mul(l, is_other, size_sub(l, otherwise, if_zero)));
}

Value *emit_sizes(Lowering *l, const Size *sizes, int count)
{
    Value **parts = ARENA_ARRAY(l->arena, Value *, count + 1);
    int64_t *constants = ARENA_ARRAY(l->arena, int64_t, count);
    int part_count = 0;
    for (int i = 0; i < count || part_count == 0;) {
        int run = 0;
        for (; i < count && dim_is_constant(sizes[i].dim); i++)
            constants[run++] = sizes[i].dim.offset;
        parts[part_count++] = run || i == count ? emit_integers(l, 1, constants, run) : vector_of(l, sizes[i++]);
    }
    return part_count == 1 ? parts[0] : emit_node(l, op_along(OP_CONCAT, 0), parts, part_count, 1)->outputs[0];
}

void sizes_push(Sizes *sizes, Size size)
{
    sizes->of[sizes->rank++] = size;
}

void sizes_append(Sizes *sizes, const Sizes *more, int begin, int end)
{
    for (int i = begin; i < end; i++)
        sizes_push(sizes, more->of[i]);
}
