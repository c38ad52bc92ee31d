/* The operations that give one of their operands: min, max and broadcast. */
#include "dim/store.h"

enum {
    MAX_BROADCAST_OPERANDS = 8
};

typedef struct Operands {
    int count;
    Dim items[2 * MAX_BROADCAST_OPERANDS];
} Operands;

/* Lighter dims come first, then older ones, and constants last. */
static bool comes_before(Dim a, Dim b)
{
    if (a.terms == b.terms)
        return a.offset < b.offset;
    if (!a.terms || !b.terms)
        return a.terms != NULL;
    if (a.terms->makeup.weight != b.terms->makeup.weight)
        return a.terms->makeup.weight < b.terms->makeup.weight;
    return a.terms->id < b.terms->id;
}

/* Whether |a| is always as good as |b| for that minimum or maximum. */
static bool prevails(DimStore *store, AtomKind kind, Dim a, Dim b)
{
    return (kind == ATOM_MIN ? dim_less_equal(store, a, b) : dim_less_equal(store, b, a)) == TRUTH_YES;
}

/* min(min(x, y), other) is min(x, other) where |other| prevails over y. Invalid where it does not. */
static Dim absorb(DimStore *store, AtomKind kind, Dim nested, Dim other)
{
    const Atom *atom = poly_lone_atom(nested);
    if (!atom || atom->kind != kind)
        return dim_invalid();
    Dim x = poly_shift(atom->a, nested.offset);
    Dim y = poly_shift(atom->b, nested.offset);
    if (!dim_is_valid(x) || !dim_is_valid(y))
        return dim_invalid();
    if (prevails(store, kind, other, y))
        return build_extreme(store, kind, x, other);
    return prevails(store, kind, other, x) ? build_extreme(store, kind, y, other) : dim_invalid();
}

Dim build_extreme(DimStore *store, AtomKind kind, Dim a, Dim b)
{
    if (comes_before(b, a))
        return build_extreme(store, kind, b, a);
    if (prevails(store, kind, a, b))
        return a;
    if (prevails(store, kind, b, a))
        return b;
    if (a.terms->scale < 0 && (!b.terms || b.terms->scale < 0)) { /* max(-x, -y) is spelled -min(x, y) */
        Dim x = poly_scale(store, a, -1);
        Dim y = poly_scale(store, b, -1);
        if (dim_is_valid(x) && dim_is_valid(y))
            return poly_scale(store, build_extreme(store, kind == ATOM_MIN ? ATOM_MAX : ATOM_MIN, x, y), -1);
    }
    Dim absorbed = absorb(store, kind, a, b);
    if (!dim_is_valid(absorbed))
        absorbed = absorb(store, kind, b, a);
    if (dim_is_valid(absorbed))
        return absorbed;
    /* The offset stays outside, so that min(x + 1, 9) and min(x, 8) + 1 are spelled alike. */
    Dim offset = dim_constant(a.offset);
    return poly_add(store, simplified_atom(store, kind, (Dim){.terms = a.terms}, poly_sub(store, b, offset)), offset);
}

Dim dim_min(DimStore *store, Dim a, Dim b)
{
    if (!a.terms && !b.terms)
        return a.offset < b.offset ? a : b;
    a = dim_simplify(store, a);
    b = dim_simplify(store, b);
    return result_or_stand_in(store, build_extreme(store, ATOM_MIN, a, b), '<', a, b);
}

Dim dim_max(DimStore *store, Dim a, Dim b)
{
    if (!a.terms && !b.terms)
        return a.offset > b.offset ? a : b;
    a = dim_simplify(store, a);
    b = dim_simplify(store, b);
    return result_or_stand_in(store, build_extreme(store, ATOM_MAX, a, b), '>', a, b);
}

/* Keeps |list| in order and without repeats. */
static void gather_operands(Operands *list, Dim dim)
{
    const Atom *atom = poly_lone_atom(dim);
    if (atom && atom->kind == ATOM_BROADCAST && dim.offset == 0) {
        gather_operands(list, atom->a);
        gather_operands(list, atom->b);
        return;
    }
    for (int i = 0; i < list->count; i++)
        if (dim_identical(list->items[i], dim))
            return;
    int at = list->count++;
    for (; at > 0 && comes_before(dim, list->items[at - 1]); at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = dim;
}

/* Whether |a| is 1 only where |b| is, so that broadcasting it with |b| never changes it. */
static bool outweighs(DimStore *store, Dim a, Dim b)
{
    Dim one = dim_constant(1);
    if (dim_is(b, 1) || dim_equal(store, a, one) == TRUTH_NO)
        return true;
    bool related = a.terms && b.terms && (a.terms->makeup.symbol_mask & b.terms->makeup.symbol_mask);
    return related && dim_equal_given(store, a, 1, b, one);
}

static void drop_outweighed(DimStore *store, Operands *list)
{
    for (int i = list->count - 1; i >= 0; i--) {
        bool dropped = false;
        for (int j = 0; j < list->count && !dropped; j++)
            dropped = j != i && outweighs(store, list->items[j], list->items[i]);
        if (!dropped)
            continue;
        list->count--;
        for (int j = i; j < list->count; j++)
            list->items[j] = list->items[j + 1];
    }
}

Dim build_broadcast(DimStore *store, Dim a, Dim b)
{
    Operands list = {0};
    gather_operands(&list, a);
    gather_operands(&list, b);
    Dim last = list.items[list.count - 1];
    if (dim_is_constant(last) && last.offset != 1)
        return last;
    drop_outweighed(store, &list);
    if (list.count > MAX_BROADCAST_OPERANDS)
        return dim_invalid();
    Dim result = list.items[0];
    for (int i = 1; i < list.count; i++)
        result = poly_atom(store, ATOM_BROADCAST, result, list.items[i]);
    const Atom *atom = list.count > 1 ? poly_lone_atom(result) : NULL;
    return atom ? simplified_atom(store, ATOM_BROADCAST, atom->a, atom->b) : result;
}

Dim dim_broadcast(DimStore *store, Dim a, Dim b)
{
    a = dim_simplify(store, a);
    b = dim_simplify(store, b);
    if (dim_is(a, 1) || dim_identical(a, b))
        return b;
    if (dim_is(b, 1) || dim_is_constant(a))
        return a;
    return result_or_stand_in(store, build_broadcast(store, a, b), 'b', a, b);
}
