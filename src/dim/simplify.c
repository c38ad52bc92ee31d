/* Applies the facts to a dim, and does the ring operations under them. */
#include "dim/store.h"

enum {
    MAX_REPLACEMENT_DEPTH = 64 /* replacements within replacements that are followed */
};

/* Facts that were learned under other spellings can lead back to an atom, which then stands for itself. */
static Dim apply_facts_of(DimStore *store, Atom *atom)
{
    if (atom->facts.replaced && !atom->being_replaced && store->replacement_depth < MAX_REPLACEMENT_DEPTH) {
        atom->being_replaced = true;
        store->replacement_depth++;
        Dim replacement = dim_simplify(store, atom->facts.replacement);
        store->replacement_depth--;
        atom->being_replaced = false;
        return replacement;
    }
    Bounds range = bounds_of_atom(store, atom);
    return range.low == range.high ? dim_constant(range.low) : atom->self;
}

Dim simplified_atom(DimStore *store, AtomKind kind, Dim a, Dim b)
{
    Dim dim = poly_atom(store, kind, a, b);
    return dim_is_valid(dim) ? apply_facts_of(store, poly_lone_atom(dim)) : dim;
}

static Dim rebuild(DimStore *store, const Atom *atom)
{
    Dim a = dim_simplify(store, atom->a);
    Dim b = dim_simplify(store, atom->b);
    if (atom->kind == ATOM_DIV)
        return build_floor_div(store, a, b);
    return atom->kind == ATOM_BROADCAST ? build_broadcast(store, a, b) : build_extreme(store, atom->kind, a, b);
}

static Dim simplify_atom(DimStore *store, Atom *atom)
{
    if (atom->simplified_version == store->version)
        return atom->simplified;
    Dim result = apply_facts_of(store, atom);
    if (atom->kind != ATOM_SYMBOL && !atom->facts.replaced && dim_identical(result, atom->self)) {
        atom->simplified = result; /* what a proof about the operands finds, should it come back here */
        atom->simplified_version = store->version;
        result = rebuild(store, atom);
    }
    atom->simplified = dim_is_valid(result) ? result : atom->self;
    atom->simplified_version = store->version;
    return atom->simplified;
}

static Dim simplify_term(DimStore *store, Term term)
{
    Dim product = dim_constant(term.coefficient);
    for (int i = 0; i < term.monomial->degree; i++)
        product = poly_mul(store, product, simplify_atom(store, term.monomial->atoms[i]));
    if (!product.terms || product.terms->count != 1)
        return product;
    Bounds range = bounds_by_terms(store, product);
    return range.low == range.high ? dim_constant(range.low) : product;
}

/* Turns one b * (a // b) into a, where that division is known to be exact. Invalid when there is none. */
static Dim undo_exact_division(DimStore *store, Dim dim)
{
    for (int i = 0; dim.terms && i < dim.terms->count; i++) {
        Term term = dim.terms->terms[i];
        for (int j = 0; j < term.monomial->degree; j++) {
            const Atom *atom = term.monomial->atoms[j];
            if (!atom->facts.exact)
                continue;
            Dim multiple = poly_mul(store, atom->b, atom->self);
            Dim cofactor = poly_divide(store, poly_of_term(store, term), multiple);
            if (dim_is_valid(cofactor))
                return poly_add(store, dim, poly_mul(store, cofactor, poly_sub(store, atom->a, multiple)));
        }
    }
    return dim_invalid();
}

static Dim simplify_sum(DimStore *store, const DimSum *sum)
{
    Dim total = dim_constant(0);
    for (int i = 0; i < sum->count; i++)
        total = poly_add(store, total, simplify_term(store, sum->terms[i]));
    for (int round = 0; round < MAX_DIM_TERMS; round++) {
        Dim undone = undo_exact_division(store, total);
        if (!dim_is_valid(undone))
            break;
        total = undone;
    }
    return total;
}

Dim dim_simplify(DimStore *store, Dim dim)
{
    if (!dim.terms || store->version == VERSION_WITHOUT_FACTS || !dim_is_valid(dim))
        return dim;
    SumState *state = dim.terms->state;
    if (state->simplified_version != store->version) {
        state->simplified = simplify_sum(store, dim.terms);
        state->simplified_version = store->version;
    }
    Dim result = poly_shift(state->simplified, dim.offset);
    return dim_is_valid(result) ? result : dim;
}

static Dim combine(DimStore *store, const Question *question)
{
    static const struct {
        Dim (*operate)(DimStore *store, Dim a, Dim b);
        char sign;
    } operations[] = {
        [QUESTION_SUM] = {poly_add, '+'},
        [QUESTION_DIFFERENCE] = {poly_sub, '-'},
        [QUESTION_PRODUCT] = {poly_mul, '*'},
    };
    Dim a = dim_simplify(store, question->a);
    Dim b = dim_simplify(store, question->b);
    Dim result = join_halves(store, operations[question->kind].operate(store, a, b));
    return result_or_stand_in(store, result, operations[question->kind].sign, a, b);
}

Dim dim_add(DimStore *store, Dim a, Dim b)
{
    int64_t sum;
    if (!a.terms && !b.terms && !__builtin_add_overflow(a.offset, b.offset, &sum))
        return dim_constant(sum);
    return cached_answer(store, &(Question){QUESTION_SUM, a, b}, combine);
}

Dim dim_sub(DimStore *store, Dim a, Dim b)
{
    int64_t difference;
    if (!a.terms && !b.terms && !__builtin_sub_overflow(a.offset, b.offset, &difference))
        return dim_constant(difference);
    return cached_answer(store, &(Question){QUESTION_DIFFERENCE, a, b}, combine);
}

Dim dim_mul(DimStore *store, Dim a, Dim b)
{
    int64_t product;
    if (!a.terms && !b.terms && !__builtin_mul_overflow(a.offset, b.offset, &product))
        return dim_constant(product);
    return cached_answer(store, &(Question){QUESTION_PRODUCT, a, b}, combine);
}

Dim dim_product(DimStore *store, const Dim *dims, int count)
{
    Dim product = dim_constant(1);
    for (int i = 0; i < count; i++)
        product = dim_mul(store, product, dims[i]);
    return product;
}
