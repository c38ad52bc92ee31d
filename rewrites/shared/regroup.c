#include "rewrites/shared/regroup.h"

#include "rewrites/shared/match.h"

static bool cuts_match(Rewriter *rw, const Shape *from, int axis, const Shape *to, int cut)
{
    return dims_are_equal(rw, shape_span(rw, from, axis, from->rank), shape_span(rw, to, cut, to->rank)) &&
           dims_are_equal(rw, shape_span(rw, from, 0, axis), shape_span(rw, to, 0, cut));
}

/* With a dim of 0 all products agree and tell nothing. */
static bool is_always_empty(const Shape *shape)
{
    for (int i = 0; i < shape->rank; i++)
        if (dim_is(shape->dims[i], 0))
            return true;
    return false;
}

bool regroup_cut(Rewriter *rw, const Shape *from, int axis, const Shape *to, int *cut)
{
    for (*cut = to->rank; *cut >= 0 && !is_always_empty(from); --*cut)
        if (cuts_match(rw, from, axis, to, *cut))
            return true;
    return false;
}

bool regroup_axis(Rewriter *rw, const Shape *from, int axis, const Shape *to, int *found)
{
    for (*found = to->rank - 1; *found >= 0 && !is_always_empty(from); --*found)
        if (dims_are_equal(rw, from->dims[axis], to->dims[*found]) && cuts_match(rw, from, axis, to, *found) &&
            cuts_match(rw, from, axis + 1, to, *found + 1))
            return true;
    return false;
}

static void fill(Shape *found, const Shape *to, int begin, int end, bool whole)
{
    for (int i = begin; i < end; i++)
        found->dims[i] = whole ? to->dims[i] : dim_constant(1);
}

bool regroup_part(Rewriter *rw, const Shape *from, const Shape *part, const Shape *to, Shape *found)
{
    /* The axes form runs in which the part is whole, or is broadcast. Each run must be one of |to| as well. */
    found->rank = to->rank;
    int begin = 0;
    bool in_run = false;
    bool run_is_whole = true;
    for (int axis = 0; axis < from->rank; axis++) {
        bool whole = dims_are_equal(rw, part->dims[axis], from->dims[axis]);
        if (!whole && !dim_is_one(rw, part->dims[axis]))
            return false;
        if (dim_is_one(rw, from->dims[axis]))
            continue;
        if (in_run && whole != run_is_whole) {
            int cut = 0;
            if (!regroup_cut(rw, from, axis, to, &cut) || cut < begin)
                return false;
            fill(found, to, begin, cut, run_is_whole);
            begin = cut;
        }
        in_run = true;
        run_is_whole = whole;
    }
    fill(found, to, begin, to->rank, run_is_whole);
    return true;
}
