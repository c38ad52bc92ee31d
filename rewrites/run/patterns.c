#include "rewrites/run/patterns.h"

#include "base/integers.h"
#include "rewrites/shared/match.h"

Node *specializable_producer(const Value *value, OpKind kind)
{
    Node *producer = value ? value->producer : NULL;
    return producer && node_may_be_specialized(producer) && producer->op.kind == kind ? producer : NULL;
}

Value *transposed_matrix(const Value *value)
{
    const Node *transpose = specializable_producer(value, OP_TRANSPOSE);
    if (!transpose || !has_rank_between(value, 2, 2))
        return NULL;
    IntList perm = transpose->op.transpose.perm;
    return perm.count == 0 || perm.items[0] == 1 ? node_input(transpose, 0) : NULL;
}

bool has_one_element(const Value *value)
{
    return value && meta_constant_count(&value->meta) == 1;
}

bool has_rank_between(const Value *value, int least, int most)
{
    return value && has_shape(value) && value->meta.rank >= least && value->meta.rank <= most;
}

Value *operand_other_than(const Node *node, const Value *operand)
{
    return node_input(node, node_input(node, 0) == operand ? 1 : 0);
}

bool proves_equal(const Specializer *s, Dim a, Dim b)
{
    return dim_equal(s->analysis->dims, a, b) == TRUTH_YES;
}

bool proves_all_equal(const Specializer *s, const Dim *a, const Dim *b, int count)
{
    for (int i = 0; i < count; i++)
        if (!proves_equal(s, a[i], b[i]))
            return false;
    return true;
}

int64_t fixed_length(const Specializer *s, Dim dim)
{
    dim = dim_simplify(s->analysis->dims, dim);
    return dim_is_constant(dim) ? larger(dim.offset, 0) : 0;
}

bool has_dims(const Specializer *s, const Value *value, const Shape *shape)
{
    return has_rank_between(value, shape->rank, shape->rank) &&
           proves_all_equal(s, value->meta.dims, shape->dims, shape->rank);
}
