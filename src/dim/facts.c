/* What is assumed: bounds on sums, replacements of atoms and exact divisions, each undone when its scope ends. */
#include <stdlib.h>

#include "dim/store.h"

enum {
    PROPAGATION_DEPTH = 6, /* steps by which one fact is followed to its consequences */
    CASE_DEPTH = 3,        /* case distinctions within each other */
};

uint64_t dim_facts_version(const DimStore *store)
{
    return store->version;
}

int dim_scope_depth(const DimStore *store)
{
    return (int)store->scopes.count;
}

void dim_scope_enter(DimStore *store)
{
    VECTOR_PUSH(store->arena, &store->scopes, (Scope){store->undos.count, store->version});
}

void dim_scope_leave(DimStore *store)
{
    Scope scope = store->scopes.items[--store->scopes.count];
    while (store->undos.count > scope.undo_count) {
        const Undo *undo = &store->undos.items[--store->undos.count];
        if (undo->atom)
            undo->atom->facts = undo->facts;
        else
            undo->sum->assumed = undo->assumed;
    }
    store->version = scope.version;
}

static void begin_change(DimStore *store, Undo undo)
{
    if (store->scopes.count)
        VECTOR_PUSH(store->arena, &store->undos, undo);
    store->version = ++store->last_version;
}

static void set_facts(DimStore *store, Atom *atom, AtomFacts facts)
{
    begin_change(store, (Undo){.atom = atom, .facts = atom->facts});
    atom->facts = facts;
}

static void assume_nonnegative(DimStore *store, Dim dim, int depth);
static void assume_zero(DimStore *store, Dim dim, int depth);

static void assume_ordered(DimStore *store, Dim a, Dim b, int depth)
{
    assume_nonnegative(store, poly_sub(store, b, a), depth);
}

static void assume_within(DimStore *store, Dim dim, Bounds range, int depth)
{
    if (range.low != INT64_MIN)
        assume_ordered(store, dim_constant(range.low), dim, depth);
    if (range.high != INT64_MAX)
        assume_ordered(store, dim, dim_constant(range.high), depth);
}

/* ---- Equalities ---- */

/* Marks a // b as exact when |zero| is a multiple of its remainder. */
static bool learn_exact_division(DimStore *store, Dim zero)
{
    for (int i = 0; i < zero.terms->count; i++) {
        const Monomial *monomial = zero.terms->terms[i].monomial;
        for (int j = 0; j < monomial->degree; j++) {
            Atom *atom = monomial->atoms[j];
            if (atom->kind != ATOM_DIV || atom->facts.exact || atom->facts.replaced)
                continue;
            Dim remainder = poly_sub(store, atom->a, poly_mul(store, atom->b, atom->self));
            if (dim_is_constant(poly_divide(store, zero, remainder))) {
                set_facts(store, atom, (AtomFacts){.exact = true});
                return true;
            }
        }
    }
    return false;
}

static bool has_negative_part(Dim dim)
{
    for (int i = 0; dim.terms && i < dim.terms->count; i++)
        if (dim.terms->terms[i].coefficient < 0)
            return true;
    return dim.offset < 0;
}

/* One way to solve an equation: divisor * atom == value. */
typedef struct Solution {
    Atom *atom;
    int64_t divisor;
    Dim value;
    int64_t merit;
} Solution;

/* What is best got rid of, in order: an inner scope's symbols, unnamed ones, the whole rather than one of its parts,
 * compound atoms, and newer ones. Named symbols are never put in terms of unnamed ones. */
static Solution solve_for(DimStore *store, Dim zero, Term term)
{
    Atom *atom = term.monomial->atoms[0];
    Dim others = poly_sub(store, zero, poly_of_term(store, term));
    Solution solution = {atom, llabs(term.coefficient), poly_scale(store, others, term.coefficient < 0 ? 1 : -1), -1};
    bool unnamed = atom->makeup.has_unnamed;
    if (term.monomial->degree > 1 || atom->facts.replaced || !dim_is_valid(solution.value) ||
        poly_mentions(others, atom) || (!unnamed && makeup_of(others).has_unnamed) ||
        (solution.divisor > 1 && (!unnamed || atom->kind != ATOM_SYMBOL)))
        return solution;
    const bool virtues[] = {unnamed, solution.divisor == 1, !has_negative_part(solution.value),
                            atom->kind != ATOM_SYMBOL};
    solution.merit = atom->makeup.scope;
    for (size_t i = 0; i < COUNT_OF(virtues); i++)
        solution.merit = 2 * solution.merit + virtues[i];
    solution.merit = (solution.merit << 32) + atom->id;
    return solution;
}

/* Uses an equation, whose coefficients share no factor, to get rid of one of its atoms. */
static void eliminate(DimStore *store, Dim zero, int depth)
{
    if (!zero.terms || learn_exact_division(store, zero))
        return;
    Solution best = {.merit = -1};
    for (int i = 0; i < zero.terms->count; i++) {
        Solution solution = solve_for(store, zero, zero.terms->terms[i]);
        if (solution.merit > best.merit)
            best = solution;
    }
    if (!best.atom)
        return;
    Dim replacement = build_floor_div(store, best.value, dim_constant(best.divisor));
    if (!dim_is_valid(replacement))
        return;
    Bounds range = bounds_of_atom(store, best.atom);
    set_facts(store, best.atom, (AtomFacts){.replaced = true, .replacement = replacement});
    assume_within(store, replacement, range, depth);
    assume_zero(store, poly_sub(store, best.value, poly_scale(store, replacement, best.divisor)), depth);
}

static Dim cancel_nonzero_factors(DimStore *store, Dim zero)
{
    for (int skip = 0;;) {
        Atom *factor = poly_common_factor(zero, zero, skip);
        if (!factor)
            return zero;
        Bounds range = bounds_of_atom(store, factor);
        if (range.low > 0 || range.high < 0)
            zero = poly_divide(store, zero, factor->self);
        else
            skip++;
    }
}

static void assume_zero(DimStore *store, Dim dim, int depth)
{
    dim = cancel_nonzero_factors(store, dim_simplify(store, dim));
    if (!dim_is_valid(dim))
        return;
    if (dim_equal(store, dim, dim_constant(0)) == TRUTH_NO)
        store->contradicted = true;
    else
        assume_within(store, dim, (Bounds){0, 0}, depth);
}

/* ---- Inequalities: each function draws the consequences of one form of "dim >= 0" ---- */

static void bound_factors(DimStore *store, Dim dim, int depth)
{
    Bounds product = bounds_by_terms(store, (Dim){.terms = dim.terms->primitive});
    const Monomial *monomial = dim.terms->terms[0].monomial;
    for (int i = 0; product.low > 0 && i < monomial->degree; i++)
        if (bounds_of_atom(store, monomial->atoms[i]).low >= 0)
            assume_within(store, monomial->atoms[i]->self, (Bounds){1, product.high}, depth);
}

static void bound_terms(DimStore *store, Dim dim, int depth)
{
    for (int i = 0; i < dim.terms->count; i++) {
        Dim term = poly_of_term(store, dim.terms->terms[i]);
        int64_t others = bounds_by_terms(store, poly_sub(store, dim, term)).high;
        /* Bounds that come only from the limit on sizes would chase each other for ever. */
        if (others < INT32_MAX / 2)
            assume_nonnegative(store, poly_shift(term, others), depth);
    }
}

/* factor * atom + rest >= 0, for a minimum or a maximum. */
static void bound_extreme(DimStore *store, const Atom *atom, int64_t factor, Dim rest, int depth)
{
    Dim with_a = poly_add(store, poly_scale(store, atom->a, factor), rest);
    Dim with_b = poly_add(store, poly_scale(store, atom->b, factor), rest);
    bool both = (atom->kind == ATOM_MIN) == (factor > 0);
    if (both || bounds_of(store, with_b).high < 0)
        assume_nonnegative(store, with_a, depth);
    if (both || bounds_of(store, with_a).high < 0)
        assume_nonnegative(store, with_b, depth);
}

static void bound_operands(DimStore *store, Atom *atom, int depth)
{
    Bounds range = bounds_of_atom(store, atom);
    if (atom->kind == ATOM_BROADCAST) {
        Bounds or_one = {range.low < 1 ? range.low : 1, range.high > 1 ? range.high : 1};
        assume_within(store, atom->a, or_one, depth);
        assume_within(store, atom->b, or_one, depth);
    } else if (atom->kind == ATOM_DIV && bounds_of(store, atom->b).low >= 1) {
        if (range.low != INT64_MIN)
            assume_ordered(store, poly_scale(store, atom->b, range.low), atom->a, depth);
        if (range.high != INT64_MAX)
            assume_ordered(store, poly_shift(atom->a, 1), poly_scale(store, atom->b, range.high + 1), depth);
    }
}

static void propagate(DimStore *store, Dim dim, int depth)
{
    const DimSum *sum = dim.terms;
    if (sum->count > 1)
        bound_terms(store, dim, depth);
    else if (sum->terms[0].monomial->degree > 1)
        bound_factors(store, dim, depth);
    else
        bound_operands(store, sum->terms[0].monomial->atoms[0], depth);
    for (int i = 0; i < sum->count; i++) {
        Term term = sum->terms[i];
        const Atom *atom = term.monomial->atoms[0];
        if (term.monomial->degree == 1 && (atom->kind == ATOM_MIN || atom->kind == ATOM_MAX))
            bound_extreme(store, atom, term.coefficient, poly_sub(store, dim, poly_of_term(store, term)), depth);
    }
}

static void assume_nonnegative(DimStore *store, Dim dim, int depth)
{
    if (depth <= 0)
        return;
    dim = dim_simplify(store, dim);
    if (!dim_is_valid(dim) || dim.offset == INT64_MIN)
        return;
    Bounds range = bounds_of(store, dim);
    store->contradicted |= range.high < 0;
    if (!dim.terms || range.low >= 0 || range.high < 0)
        return;

    Dim primitive = {.terms = dim.terms->primitive};
    SumState *state = primitive.terms->state;
    Bounds known = bounds_of(store, primitive);
    int64_t slack = integer_floor_div(dim.offset, llabs(dim.terms->scale));
    if (slack > INT64_MAX / 4 || slack < INT64_MIN / 4)
        return;
    if (dim.terms->scale > 0)
        known.low = -slack;
    else
        known.high = slack;
    begin_change(store, (Undo){.sum = state, .assumed = state->assumed});
    state->assumed = known;

    propagate(store, dim, depth - 1);
    Dim equation = poly_shift(primitive, known.low == known.high ? -known.low : 0);
    if (known.low == known.high && primitive.terms->count > 1 && dim_identical(dim_simplify(store, equation), equation))
        eliminate(store, equation, depth - 1);
}

void dim_assume_equal(DimStore *store, Dim a, Dim b)
{
    if (a.terms != b.terms)
        assume_zero(store, poly_sub(store, a, b), PROPAGATION_DEPTH);
}

void dim_assume_less_equal(DimStore *store, Dim a, Dim b)
{
    if (a.terms != b.terms)
        assume_ordered(store, a, b, PROPAGATION_DEPTH);
}

/* ---- Suppositions ---- */

static bool follows_from_zero(DimStore *store, Dim zero, Dim a, Dim b, int depth);

/* A product is 0 where one of its factors is, and a choice has the value of one of its operands. */
static bool follows_by_cases(DimStore *store, Dim zero, Dim a, Dim b, int depth)
{
    const Atom *factor = poly_common_factor(zero, zero, 0);
    Dim cofactor = factor ? poly_divide(store, zero, factor->self) : dim_constant(1);
    if (factor && !dim_is(cofactor, 1))
        return follows_from_zero(store, factor->self, a, b, depth) && follows_from_zero(store, cofactor, a, b, depth);
    const Atom *choice = poly_lone_atom(zero);
    return choice && choice->kind != ATOM_SYMBOL && choice->kind != ATOM_DIV && depth > 0 &&
           follows_from_zero(store, poly_shift(choice->a, zero.offset), a, b, depth - 1) &&
           follows_from_zero(store, poly_shift(choice->b, zero.offset), a, b, depth - 1);
}

static bool follows_from_zero(DimStore *store, Dim zero, Dim a, Dim b, int depth)
{
    if (!dim_is_valid(zero))
        return false;
    dim_scope_enter(store);
    store->contradicted = false;
    assume_zero(store, zero, PROPAGATION_DEPTH);
    bool follows = store->contradicted || dim_equal(store, a, b) == TRUTH_YES;
    dim_scope_leave(store);
    return follows || follows_by_cases(store, zero, a, b, depth);
}

static Dim suppose(DimStore *store, const Question *question)
{
    Dim zero = question->zero;
    Dim a = question->a;
    Dim b = question->b;
    Dim primitive = zero.terms && zero.offset == 0 && dim_is_valid(zero) ? (Dim){.terms = zero.terms->primitive} : zero;
    if (dim_is_valid(poly_divide(store, dim_simplify(store, poly_sub(store, a, b)), primitive)))
        return dim_constant(TRUTH_YES);
    if (store->supposing || store->effort <= 0)
        return dim_constant(TRUTH_UNKNOWN);
    store->effort -= poly_makeup(zero, a).weight + makeup_of(b).weight;
    bool contradicted = store->contradicted;
    store->supposing = true;
    bool follows = follows_from_zero(store, zero, a, b, CASE_DEPTH);
    store->supposing = false;
    store->contradicted = contradicted;
    return dim_constant(follows ? TRUTH_YES : TRUTH_UNKNOWN);
}

bool dim_equal_given(DimStore *store, Dim dim, int64_t value, Dim a, Dim b)
{
    if (dim_equal(store, dim, dim_constant(value)) == TRUTH_NO || dim_equal(store, a, b) == TRUTH_YES)
        return true;
    if (dim_is_constant(dim))
        return false;
    Dim zero = dim_simplify(store, poly_sub(store, dim, dim_constant(value)));
    return dim_is(cached_answer(store, &(Question){QUESTION_EQUAL_GIVEN, a, b, zero}, suppose), TRUTH_YES);
}
