/* Division and remainders. */
#include "dim/store.h"

/* The only term of |sum| that is a bare division by a positive constant, or NULL. */
static const Atom *nested_division(const DimSum *sum)
{
    const Atom *found = NULL;
    for (int i = 0; i < sum->count; i++) {
        const Term *term = &sum->terms[i];
        const Atom *atom = term->monomial->atoms[0];
        if (term->monomial->degree > 1 || atom->kind != ATOM_DIV || !dim_is_constant(atom->b))
            continue;
        if (found || term->coefficient != 1)
            return NULL;
        found = atom;
    }
    return found;
}

static Dim divide_by_constant(DimStore *store, Dim a, int64_t divisor);

/* No term of |a| is a multiple of |divisor|, and its offset lies in [0, divisor). */
static Dim divide_reduced(DimStore *store, Dim a, int64_t divisor)
{
    if (a.terms->scale < 0) /* -x // k = -((x + k - 1) // k) */
        return poly_scale(store, divide_by_constant(store, poly_sub(store, dim_constant(divisor - 1), a), divisor), -1);

    int64_t common = integer_gcd(a.terms->scale, divisor);
    if (common > 1) {
        Dim terms = poly_scale(store, (Dim){.terms = a.terms->primitive}, a.terms->scale / common);
        return divide_by_constant(store, poly_shift(terms, a.offset / common), divisor / common);
    }

    const Atom *inner = nested_division(a.terms);
    int64_t merged;
    if (inner && !__builtin_mul_overflow(inner->b.offset, divisor, &merged)) {
        /* (x // m + y) // k = (x + m * y) // (m * k) */
        Dim others = poly_scale(store, poly_sub(store, a, inner->self), inner->b.offset);
        return divide_by_constant(store, poly_add(store, inner->a, others), merged);
    }
    return simplified_atom(store, ATOM_DIV, a, dim_constant(divisor));
}

/* |divisor| is positive. */
static Dim divide_by_constant(DimStore *store, Dim a, int64_t divisor)
{
    if (!dim_is_valid(a))
        return a;
    int64_t remainder = a.offset % divisor;
    Dim whole = dim_constant(integer_floor_div(a.offset, divisor));
    Dim rest = dim_constant(remainder < 0 ? remainder + divisor : remainder);
    for (int i = 0; a.terms && i < a.terms->count; i++) {
        Term term = a.terms->terms[i];
        if (term.coefficient % divisor)
            rest = poly_add(store, rest, poly_of_term(store, term));
        else
            whole = poly_add(store, whole, poly_of_term(store, (Term){term.coefficient / divisor, term.monomial}));
    }
    if (!dim_is_valid(rest))
        return rest;
    return rest.terms ? poly_add(store, whole, divide_reduced(store, rest, divisor)) : whole;
}

Dim join_halves(DimStore *store, Dim dim)
{
    for (int i = 0; dim.terms && dim.terms->count > 1 && i < dim.terms->count; i++) {
        Term term = dim.terms->terms[i];
        const Atom *half = term.monomial->atoms[0];
        if (term.monomial->degree > 1 || half->kind != ATOM_DIV || !dim_is_constant(half->b) || half->b.offset % 2)
            continue;
        Dim whole = divide_by_constant(store, half->a, half->b.offset / 2);
        Dim other_half = divide_by_constant(store, poly_shift(half->a, half->b.offset / 2), half->b.offset);
        Dim zero = poly_sub(store, whole, poly_add(store, half->self, other_half));
        Dim joined = poly_add(store, dim, poly_scale(store, zero, term.coefficient));
        if (dim_is_valid(joined) && makeup_of(joined).weight < makeup_of(dim).weight)
            return joined;
    }
    return dim;
}

static int64_t common_divisor(Dim dim)
{
    return integer_gcd(dim.offset, dim.terms ? dim.terms->scale : 0);
}

Dim build_floor_div(DimStore *store, Dim a, Dim b)
{
    if (!dim_is_valid(a) || !dim_is_valid(b) || dim_is(b, 0))
        return dim_invalid();
    if (dim_is_constant(b) ? b.offset < 0 : bounds_of(store, b).high <= 0 && bounds_of(store, b).low < 0)
        return build_floor_div(store, poly_scale(store, a, -1), poly_scale(store, b, -1));
    if (dim_is_constant(b))
        return divide_by_constant(store, a, b.offset);

    Dim exact = poly_divide(store, a, b);
    if (dim_is_valid(exact))
        return exact;
    const Atom *factor = poly_common_factor(b, a, 0);
    Dim common = factor ? factor->self : dim_constant(integer_gcd(common_divisor(a), common_divisor(b)));
    if (!dim_is(common, 1))
        return build_floor_div(store, poly_divide(store, a, common), poly_divide(store, b, common));
    if (bounds_of(store, a).low >= 0 && bounds_of(store, poly_sub(store, b, a)).low > 0)
        return dim_constant(0);
    return simplified_atom(store, ATOM_DIV, a, b);
}

static bool constants_divide(Dim a, Dim b)
{
    return !a.terms && !b.terms && b.offset != 0 && (b.offset != -1 || a.offset != INT64_MIN);
}

Dim dim_floor_div(DimStore *store, Dim a, Dim b)
{
    if (constants_divide(a, b))
        return dim_constant(integer_floor_div(a.offset, b.offset));
    a = dim_simplify(store, a);
    b = dim_simplify(store, b);
    return result_or_stand_in(store, build_floor_div(store, a, b), '/', a, b);
}

Dim dim_trunc_div(DimStore *store, Dim a, Dim b)
{
    if (constants_divide(a, b))
        return dim_constant(a.offset / b.offset);
    Dim zero = dim_constant(0);
    Dim quotient;
    if (dim_exact_div(store, a, b, &quotient))
        return quotient;
    Bounds divisor = dim_bounds(store, b);
    if (divisor.low < 0 && divisor.high > 0)
        return result_or_stand_in(store, dim_invalid(), 't', dim_simplify(store, a), dim_simplify(store, b));

    Dim magnitude = divisor.low < 0 ? dim_sub(store, zero, b) : b;
    Dim above = dim_floor_div(store, dim_max(store, a, zero), magnitude);
    Dim below = dim_floor_div(store, dim_max(store, dim_sub(store, zero, a), zero), magnitude);
    return divisor.low < 0 ? dim_sub(store, below, above) : dim_sub(store, above, below);
}

Dim dim_floor_mod(DimStore *store, Dim a, Dim b)
{
    if (constants_divide(a, b)) {
        int64_t remainder = a.offset % b.offset;
        return dim_constant(remainder && (remainder < 0) != (b.offset < 0) ? remainder + b.offset : remainder);
    }
    return dim_sub(store, a, dim_mul(store, b, dim_floor_div(store, a, b)));
}

bool dim_exact_div(DimStore *store, Dim a, Dim b, Dim *quotient)
{
    if (!a.terms && !b.terms) {
        if (!constants_divide(a, b) || a.offset % b.offset)
            return false;
        *quotient = dim_constant(a.offset / b.offset);
        return true;
    }
    a = dim_simplify(store, a);
    b = dim_simplify(store, b);
    Dim found = poly_divide(store, a, b);
    if (!dim_is_valid(found) && dim_is_constant(b)) {
        found = build_floor_div(store, a, b);
        Dim product = poly_mul(store, found, b);
        if (!dim_is_valid(product) || dim_equal(store, product, a) != TRUTH_YES)
            return false;
    }
    if (dim_is_valid(found))
        *quotient = dim_simplify(store, found);
    return dim_is_valid(found);
}
