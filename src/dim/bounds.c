/* Bounds and comparisons: interval arithmetic, sharpened by looking inside atoms. */
#include "base/integers.h"
#include "dim/store.h"

/* Bounds beyond this are loosened, so that two of them can be added. */
#define LARGEST_BOUND (INT64_MAX / 2)

enum {
    PROOF_BUDGET = 48 /* substitutions that the search for one bound may make */
};

static bool is_infinite(int64_t bound)
{
    return bound == INT64_MIN || bound == INT64_MAX;
}

static Bounds interval(int64_t low, int64_t high)
{
    return (Bounds){low < -LARGEST_BOUND ? INT64_MIN : smaller(low, LARGEST_BOUND),
                    high > LARGEST_BOUND ? INT64_MAX : larger(high, -LARGEST_BOUND)};
}

static Bounds intersect(Bounds a, Bounds b)
{
    return interval(larger(a.low, b.low), smaller(a.high, b.high));
}

static Bounds add_intervals(Bounds a, Bounds b)
{
    return interval(is_infinite(a.low) || is_infinite(b.low) ? INT64_MIN : a.low + b.low,
                    is_infinite(a.high) || is_infinite(b.high) ? INT64_MAX : a.high + b.high);
}

static int64_t multiply_bounds(int64_t a, int64_t b)
{
    int64_t product = 0;
    if (a && b && (is_infinite(a) || is_infinite(b) || __builtin_mul_overflow(a, b, &product)))
        return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
    return product;
}

static Bounds between(int64_t a, int64_t b)
{
    return (Bounds){smaller(a, b), larger(a, b)};
}

static Bounds multiply_intervals(Bounds a, Bounds b)
{
    Bounds with_low = between(multiply_bounds(a.low, b.low), multiply_bounds(a.low, b.high));
    Bounds with_high = between(multiply_bounds(a.high, b.low), multiply_bounds(a.high, b.high));
    return interval(smaller(with_low.low, with_high.low), larger(with_low.high, with_high.high));
}

static Bounds scale_interval(Bounds a, int64_t factor)
{
    return factor == 1 ? a : multiply_intervals(a, interval(factor, factor));
}

static int64_t divide_bounds(int64_t a, int64_t positive)
{
    return is_infinite(a) ? a : integer_floor_div(a, positive);
}

static Bounds divide_intervals(Bounds a, Bounds b)
{
    if (b.low < 0)
        return NO_BOUNDS;
    int64_t least = larger(b.low, 1);
    int64_t most = larger(b.high, 1);
    return interval(divide_bounds(a.low, a.low < 0 ? least : most), divide_bounds(a.high, a.high < 0 ? most : least));
}

static Bounds bounds_from_operands(DimStore *store, const Atom *atom)
{
    Bounds a = bounds_of(store, atom->a);
    Bounds b = bounds_of(store, atom->b);
    switch (atom->kind) {
    case ATOM_SYMBOL:
        return atom->declared;
    case ATOM_DIV:
        return divide_intervals(a, b);
    case ATOM_MIN:
        return (Bounds){smaller(a.low, b.low), smaller(a.high, b.high)};
    case ATOM_MAX:
        return (Bounds){larger(a.low, b.low), larger(a.high, b.high)};
    case ATOM_BROADCAST:
        return (Bounds){smaller(a.low, b.low), larger(a.high, b.high)};
    }
    return NO_BOUNDS;
}

Bounds bounds_of_atom(DimStore *store, Atom *atom)
{
    if (atom->bounds_version != store->version) {
        atom->bounds = intersect(bounds_from_operands(store, atom), atom->self.terms->state->assumed);
        atom->bounds_version = store->version;
    }
    return atom->bounds;
}

static Bounds bounds_of_monomial(DimStore *store, const Monomial *monomial)
{
    Bounds product = bounds_of_atom(store, monomial->atoms[0]);
    for (int i = 1; i < monomial->degree; i++)
        product = multiply_intervals(product, bounds_of_atom(store, monomial->atoms[i]));
    return monomial->alone ? intersect(product, monomial->alone->state->assumed) : product;
}

/* From the bounds of the primitive sum within |dim|. */
static Bounds scale_and_shift(Bounds primitive, Dim dim)
{
    Bounds scaled = scale_interval(primitive, dim.terms->scale);
    return dim.offset ? add_intervals(scaled, interval(dim.offset, dim.offset)) : scaled;
}

Bounds bounds_by_terms(DimStore *store, Dim dim)
{
    if (!dim_is_valid(dim))
        return NO_BOUNDS;
    if (!dim.terms)
        return interval(dim.offset, dim.offset);
    const DimSum *sum = dim.terms->primitive;
    SumState *state = sum->state;
    if (state->by_terms_version != store->version) {
        Bounds total = {0, 0};
        for (int i = 0; i < sum->count; i++) {
            const Term *term = &sum->terms[i];
            total = add_intervals(total, scale_interval(bounds_of_monomial(store, term->monomial), term->coefficient));
        }
        state->by_terms = intersect(total, state->assumed);
        state->by_terms_version = store->version;
    }
    return scale_and_shift(state->by_terms, dim);
}

/* A dim written as cofactor * atom + rest. */
typedef struct Expansion {
    Atom *atom;
    Dim cofactor, rest;
    int sign; /* of the cofactor: 1 or -1 where it is proved, with 0 on either side; else 0 */
} Expansion;

static int64_t lowest(DimStore *store, Dim dim, int budget);

static int64_t lowest_with(DimStore *store, const Expansion *parts, Dim value, int budget)
{
    return lowest(store, poly_add(store, poly_mul(store, parts->cofactor, value), parts->rest), budget);
}

/* b * (a // b) lies between a - (b - 1) and a. */
static int64_t lowest_through_division(DimStore *store, Expansion parts, int budget)
{
    const Atom *atom = parts.atom;
    int64_t scale = 1;
    if (bounds_of(store, atom->b).low < 0 || (!parts.sign && !atom->facts.exact))
        return INT64_MIN;
    if (dim_is_constant(atom->b)) {
        scale = atom->b.offset;
        parts.rest = poly_scale(store, parts.rest, scale);
    } else {
        Dim multiple = poly_divide(store, parts.cofactor, atom->b);
        if (!dim_is_valid(multiple))
            return parts.sign < 0 && bounds_of(store, atom->a).low >= 0 ? lowest_with(store, &parts, atom->a, budget)
                                                                        : INT64_MIN;
        parts.cofactor = multiple;
    }
    bool rounds_against_us = parts.sign > 0 && !atom->facts.exact;
    Dim numerator = rounds_against_us ? poly_shift(poly_sub(store, atom->a, atom->b), 1) : atom->a;
    int64_t scaled = lowest_with(store, &parts, numerator, budget);
    return is_infinite(scaled) ? INT64_MIN : -integer_floor_div(-scaled, scale);
}

/* The atom is one of its operands, so the worse case bounds it. Where it moves the dim away from both, so does the
 * better one. */
static int64_t lowest_through_choice(DimStore *store, const Expansion *parts, int budget)
{
    const Atom *atom = parts->atom;
    int64_t with_a = lowest_with(store, parts, atom->a, budget / 2);
    int64_t with_b = lowest_with(store, parts, atom->b, budget / 2);
    bool is_maximum = atom->kind == ATOM_MAX || (atom->kind == ATOM_BROADCAST && bounds_of(store, atom->a).low >= 1 &&
                                                 bounds_of(store, atom->b).low >= 1);
    bool either = (is_maximum && parts->sign > 0) || (atom->kind == ATOM_MIN && parts->sign < 0);
    return either ? larger(with_a, with_b) : smaller(with_a, with_b);
}

/* Choices whose cases must both be examined go first, since that loses nothing. Then atoms go from the outside in. */
static int64_t urgency(const Atom *atom, Term term)
{
    if (atom->kind == ATOM_SYMBOL)
        return term.monomial->degree > 1 ? (int64_t)atom->id : -1;
    bool lossless = atom->kind == (term.coefficient > 0 ? ATOM_MIN : ATOM_MAX);
    return ((int64_t)(lossless ? 2 : 1) << 32) + atom->id;
}

static Atom *atom_to_expand(const DimSum *sum)
{
    Atom *best = NULL;
    int64_t best_urgency = -1;
    for (int i = 0; i < sum->count; i++) {
        for (int j = 0; j < sum->terms[i].monomial->degree; j++) {
            Atom *atom = sum->terms[i].monomial->atoms[j];
            if (urgency(atom, sum->terms[i]) > best_urgency) {
                best = atom;
                best_urgency = urgency(atom, sum->terms[i]);
            }
        }
    }
    return best;
}

static int64_t lowest(DimStore *store, Dim dim, int budget)
{
    int64_t best = bounds_by_terms(store, dim).low;
    if (budget <= 0 || !dim.terms || dim.terms->count < 2)
        return best;
    Expansion parts = {.atom = atom_to_expand(dim.terms)};
    if (!parts.atom || store->effort <= 0)
        return best;
    store->effort--;
    poly_split(store, dim, parts.atom, &parts.cofactor, &parts.rest);
    if (lowest(store, parts.cofactor, budget / 4) >= 0)
        parts.sign = 1;
    else if (lowest(store, poly_scale(store, parts.cofactor, -1), budget / 4) >= 0)
        parts.sign = -1;

    Bounds range = bounds_of_atom(store, parts.atom);
    int64_t end = parts.sign > 0 ? range.low : range.high;
    if (parts.sign && !is_infinite(end))
        best = larger(best, lowest_with(store, &parts, dim_constant(end), budget / 3));
    if (parts.atom->kind == ATOM_DIV)
        return larger(best, lowest_through_division(store, parts, budget * 2 / 3));
    if (parts.atom->kind != ATOM_SYMBOL)
        return larger(best, lowest_through_choice(store, &parts, budget));
    return best;
}

Bounds bounds_of(DimStore *store, Dim dim)
{
    if (!dim.terms || dim.terms->count < 2)
        return bounds_by_terms(store, dim);
    Dim primitive = {.terms = dim.terms->primitive};
    SumState *state = primitive.terms->state;
    if (state->bounds_version != store->version) {
        int64_t negated = lowest(store, poly_scale(store, primitive, -1), PROOF_BUDGET);
        state->bounds = interval(lowest(store, primitive, PROOF_BUDGET), is_infinite(negated) ? INT64_MAX : -negated);
        state->bounds_version = store->version;
    }
    return scale_and_shift(state->bounds, dim);
}

Bounds dim_bounds(DimStore *store, Dim dim)
{
    dim = dim_simplify(store, dim);
    return dim.terms ? bounds_of(store, dim) : (Bounds){dim.offset, dim.offset};
}

static Truth decide_less_equal(DimStore *store, Dim a, Dim b)
{
    Bounds left = dim_bounds(store, a);
    Bounds right = dim_bounds(store, b);
    if (left.high <= right.low && left.high != INT64_MAX && right.low != INT64_MIN)
        return TRUTH_YES;
    if (left.low > right.high)
        return TRUTH_NO;
    Dim difference = poly_sub(store, b, a);
    if (!dim_is_valid(difference))
        return TRUTH_UNKNOWN;
    Bounds range = dim_bounds(store, difference);
    if (range.high < 0)
        return TRUTH_NO;
    return range.low >= 0 ? TRUTH_YES : TRUTH_UNKNOWN;
}

static Truth decide_equal(DimStore *store, Dim a, Dim b)
{
    Dim difference = poly_sub(store, a, b);
    if (!dim_is_valid(difference))
        return TRUTH_UNKNOWN;
    difference = dim_simplify(store, difference);
    Bounds range = bounds_of(store, difference);
    if (range.low == 0 && range.high == 0)
        return TRUTH_YES;
    bool never_zero = difference.terms && integer_gcd(difference.offset, difference.terms->scale) !=
                                              integer_gcd(0, difference.terms->scale);
    return range.low > 0 || range.high < 0 || never_zero ? TRUTH_NO : TRUTH_UNKNOWN;
}

static Dim compare(DimStore *store, const Question *question)
{
    if (question->kind == QUESTION_EQUAL)
        return dim_constant(decide_equal(store, question->a, question->b));
    return dim_constant(decide_less_equal(store, question->a, question->b));
}

Truth dim_less_equal(DimStore *store, Dim a, Dim b)
{
    if (a.terms == b.terms)
        return a.offset <= b.offset ? TRUTH_YES : TRUTH_NO;
    return (Truth)cached_answer(store, &(Question){QUESTION_LESS_EQUAL, a, b}, compare).offset;
}

Truth dim_equal(DimStore *store, Dim a, Dim b)
{
    if (a.terms == b.terms)
        return a.offset == b.offset ? TRUTH_YES : TRUTH_NO;
    return (Truth)cached_answer(store, &(Question){QUESTION_EQUAL, a, b}, compare).offset;
}
