/* Interning, and arithmetic that knows no facts. */
#include <string.h>

#include "dim/store.h"

/* A sum under construction, with room for terms that later cancel. */
typedef struct Accumulator {
    int64_t offset;
    int count;
    bool failed;
    Term terms[2 * MAX_DIM_TERMS];
} Accumulator;

typedef struct Factors {
    int degree;
    Atom *atoms[2 * MAX_DEGREE];
} Factors;

const DimSum dim_invalid_sum = {0};

static int term_count(Dim dim)
{
    return dim.terms ? dim.terms->count : 0;
}

/* The offset counts as the term after the last. */
static Term term_at(Dim dim, int index)
{
    return index < term_count(dim) ? dim.terms->terms[index] : (Term){dim.offset, NULL};
}

static int degree_of(const Monomial *monomial)
{
    return monomial ? monomial->degree : 0;
}

static bool has_factors(const void *item, const void *key)
{
    const Monomial *monomial = item;
    const Factors *factors = key;
    return monomial->degree == factors->degree &&
           memcmp(monomial->atoms, factors->atoms, (size_t)factors->degree * sizeof(Atom *)) == 0;
}

static Monomial *intern_monomial(DimStore *store, const Factors *factors)
{
    if (!factors->degree)
        return NULL;
    size_t size = (size_t)factors->degree * sizeof(Atom *);
    uint64_t hash = hash_bytes(0, factors->atoms, size);
    Monomial *monomial = table_find(&store->monomials, hash, has_factors, factors);
    if (!monomial) {
        monomial = arena_alloc(store->arena, 1, sizeof *monomial + size);
        monomial->degree = factors->degree;
        memcpy(monomial->atoms, factors->atoms, size);
        table_insert(store->arena, &store->monomials, hash, monomial);
    }
    return monomial;
}

static bool multiply_terms(DimStore *store, Term a, Term b, Term *product)
{
    if (__builtin_mul_overflow(a.coefficient, b.coefficient, &product->coefficient))
        return false;
    if (!a.monomial || !b.monomial) {
        product->monomial = a.monomial ? a.monomial : b.monomial;
        return true;
    }
    const Monomial *left = a.monomial;
    const Monomial *right = b.monomial;
    Factors factors = {0};
    for (int i = 0, j = 0; i < left->degree || j < right->degree;) {
        bool take_left = j == right->degree || (i < left->degree && left->atoms[i]->id < right->atoms[j]->id);
        factors.atoms[factors.degree++] = take_left ? left->atoms[i++] : right->atoms[j++];
    }
    if (factors.degree > MAX_DEGREE)
        return false;
    product->monomial = intern_monomial(store, &factors);
    return true;
}

static bool divide_terms(DimStore *store, Term a, Term b, Term *quotient)
{
    if (b.coefficient == 0 || (a.coefficient == INT64_MIN && b.coefficient == -1) || a.coefficient % b.coefficient)
        return false;
    Factors left_over = {0};
    int matched = 0;
    for (int i = 0; i < degree_of(a.monomial); i++) {
        if (matched < degree_of(b.monomial) && a.monomial->atoms[i] == b.monomial->atoms[matched])
            matched++;
        else
            left_over.atoms[left_over.degree++] = a.monomial->atoms[i];
    }
    if (matched < degree_of(b.monomial))
        return false;
    *quotient = (Term){a.coefficient / b.coefficient, intern_monomial(store, &left_over)};
    return true;
}

static bool comes_before(const Monomial *a, const Monomial *b)
{
    if (a->degree != b->degree)
        return a->degree > b->degree;
    for (int i = 0; i < a->degree; i++)
        if (a->atoms[i] != b->atoms[i])
            return a->atoms[i]->id < b->atoms[i]->id;
    return false;
}

static void start_sum(Accumulator *sum, bool valid)
{
    sum->offset = 0;
    sum->count = 0;
    sum->failed = !valid;
}

static void accumulate(Accumulator *sum, Term term)
{
    if (!term.monomial) {
        sum->failed |= __builtin_add_overflow(sum->offset, term.coefficient, &sum->offset);
        return;
    }
    int at = 0;
    while (at < sum->count && comes_before(sum->terms[at].monomial, term.monomial))
        at++;
    Term *place = &sum->terms[at];
    if (at < sum->count && place->monomial == term.monomial) {
        sum->failed |= __builtin_add_overflow(place->coefficient, term.coefficient, &place->coefficient);
    } else if (sum->count == COUNT_OF(sum->terms)) {
        sum->failed = true;
    } else {
        memmove(place + 1, place, (size_t)(sum->count++ - at) * sizeof *place);
        *place = term;
    }
}

static void accumulate_product(DimStore *store, Accumulator *sum, Dim dim, Term factor)
{
    for (int i = 0; factor.coefficient && !sum->failed && i <= term_count(dim); i++) {
        Term product;
        if (multiply_terms(store, term_at(dim, i), factor, &product))
            accumulate(sum, product);
        else
            sum->failed = true;
    }
}

static void merge_makeup(Makeup *into, Makeup part)
{
    into->weight += part.weight;
    into->nesting = part.nesting > into->nesting ? part.nesting : into->nesting;
    into->scope = part.scope > into->scope ? part.scope : into->scope;
    into->has_unnamed |= part.has_unnamed;
    into->is_partial |= part.is_partial;
    into->symbol_mask |= part.symbol_mask;
}

Makeup poly_makeup(Dim a, Dim b)
{
    Makeup makeup = makeup_of(a);
    merge_makeup(&makeup, makeup_of(b));
    return makeup;
}

static bool has_terms(const void *item, const void *key)
{
    const DimSum *sum = item;
    const Accumulator *wanted = key;
    return sum->count == wanted->count && memcmp(sum->terms, wanted->terms, (size_t)sum->count * sizeof(Term)) == 0;
}

/* Spoils |terms|. */
static const DimSum *intern_sum(DimStore *store, Accumulator *terms)
{
    size_t size = (size_t)terms->count * sizeof(Term);
    uint64_t hash = hash_bytes(0, terms->terms, size);
    DimSum *sum = table_find(&store->sums, hash, has_terms, terms);
    if (sum)
        return sum;

    Makeup makeup = {0};
    int64_t divisor = 0;
    for (int i = 0; i < terms->count; i++) {
        divisor = integer_gcd(divisor, terms->terms[i].coefficient);
        for (int j = 0; j < terms->terms[i].monomial->degree; j++)
            merge_makeup(&makeup, terms->terms[i].monomial->atoms[j]->makeup);
    }
    if (makeup.weight > MAX_WEIGHT || divisor == 0)
        return &dim_invalid_sum;

    sum = arena_alloc(store->arena, 1, sizeof *sum + size);
    memcpy(sum->terms, terms->terms, size);
    sum->id = store->next_id++;
    sum->count = terms->count;
    sum->scale = sum->terms[0].coefficient < 0 ? -divisor : divisor;
    sum->makeup = makeup;
    sum->state = ARENA_NEW(store->arena, SumState);
    sum->state->assumed = NO_BOUNDS;
    table_insert(store->arena, &store->sums, hash, sum);

    for (int i = 0; i < terms->count; i++)
        terms->terms[i].coefficient /= sum->scale;
    sum->primitive = sum->scale == 1 ? sum : intern_sum(store, terms);
    if (sum->count == 1 && sum->scale == 1)
        sum->terms[0].monomial->alone = sum;
    return sum;
}

static Dim finish_sum(DimStore *store, Accumulator *sum)
{
    int kept = 0;
    for (int i = 0; i < sum->count; i++) {
        sum->failed |= sum->terms[i].coefficient == INT64_MIN; /* so that every coefficient can be negated */
        if (sum->terms[i].coefficient)
            sum->terms[kept++] = sum->terms[i];
    }
    sum->count = kept;
    if (sum->failed || kept > MAX_DIM_TERMS)
        return dim_invalid();
    return (Dim){sum->offset, kept ? intern_sum(store, sum) : NULL};
}

Dim poly_shift(Dim a, int64_t amount)
{
    return __builtin_add_overflow(a.offset, amount, &a.offset) ? dim_invalid() : a;
}

static Dim add_multiple(DimStore *store, Dim a, Dim b, Term factor)
{
    Accumulator sum;
    start_sum(&sum, dim_is_valid(a) && dim_is_valid(b));
    accumulate_product(store, &sum, a, (Term){1, NULL});
    accumulate_product(store, &sum, b, factor);
    return finish_sum(store, &sum);
}

Dim poly_add(DimStore *store, Dim a, Dim b)
{
    if (!a.terms || !b.terms)
        return a.terms ? poly_shift(a, b.offset) : poly_shift(b, a.offset);
    return add_multiple(store, a, b, (Term){1, NULL});
}

Dim poly_sub(DimStore *store, Dim a, Dim b)
{
    if (b.terms && (a.terms != b.terms || !dim_is_valid(b)))
        return add_multiple(store, a, b, (Term){-1, NULL});
    Dim difference = {.terms = b.terms ? NULL : a.terms};
    return __builtin_sub_overflow(a.offset, b.offset, &difference.offset) ? dim_invalid() : difference;
}

Dim poly_scale(DimStore *store, Dim a, int64_t factor)
{
    return factor == 1 ? a : add_multiple(store, dim_constant(0), a, (Term){factor, NULL});
}

Dim poly_mul(DimStore *store, Dim a, Dim b)
{
    if (!a.terms || !b.terms)
        return a.terms ? poly_scale(store, a, b.offset) : poly_scale(store, b, a.offset);
    Accumulator sum;
    start_sum(&sum, dim_is_valid(a) && dim_is_valid(b));
    for (int i = 0; i <= term_count(b); i++)
        accumulate_product(store, &sum, a, term_at(b, i));
    return finish_sum(store, &sum);
}

Dim poly_of_term(DimStore *store, Term term)
{
    return add_multiple(store, dim_constant(0), dim_constant(1), term);
}

Dim poly_divide(DimStore *store, Dim a, Dim b)
{
    Accumulator quotient;
    start_sum(&quotient, dim_is_valid(b));
    while (!quotient.failed && !dim_is(a, 0)) {
        Term step;
        if (!dim_is_valid(a) || !divide_terms(store, term_at(a, 0), term_at(b, 0), &step) ||
            step.coefficient == INT64_MIN)
            return dim_invalid();
        accumulate(&quotient, step);
        a = add_multiple(store, a, b, (Term){-step.coefficient, step.monomial});
    }
    return finish_sum(store, &quotient);
}

void poly_split(DimStore *store, Dim dim, const Atom *atom, Dim *cofactor, Dim *rest)
{
    Accumulator with, without;
    start_sum(&with, dim_is_valid(dim));
    start_sum(&without, dim_is_valid(dim));
    for (int i = 0; i <= term_count(dim); i++) {
        Term quotient;
        if (divide_terms(store, term_at(dim, i), term_at(atom->self, 0), &quotient))
            accumulate(&with, quotient);
        else
            accumulate(&without, term_at(dim, i));
    }
    *cofactor = finish_sum(store, &with);
    *rest = finish_sum(store, &without);
}

static bool divides_every_term(const Atom *atom, Dim dim)
{
    for (int i = 0; i < term_count(dim); i++) {
        const Monomial *monomial = dim.terms->terms[i].monomial;
        bool found = false;
        for (int j = 0; j < monomial->degree; j++)
            found |= monomial->atoms[j] == atom;
        if (!found)
            return false;
    }
    return dim.offset == 0;
}

Atom *poly_common_factor(Dim a, Dim b, int skip)
{
    const Monomial *first = term_at(a, 0).monomial;
    for (int i = 0; i < degree_of(first); i++)
        if (divides_every_term(first->atoms[i], a) && divides_every_term(first->atoms[i], b) && skip-- == 0)
            return first->atoms[i];
    return NULL;
}

Atom *poly_lone_atom(Dim dim)
{
    Term term = term_at(dim, 0);
    return term_count(dim) == 1 && term.coefficient == 1 && term.monomial->degree == 1 ? term.monomial->atoms[0] : NULL;
}

bool poly_mentions(Dim dim, const Atom *atom)
{
    for (int i = 0; i < term_count(dim); i++) {
        const Monomial *monomial = dim.terms->terms[i].monomial;
        for (int j = 0; j < monomial->degree; j++) {
            const Atom *factor = monomial->atoms[j];
            if (factor == atom || poly_mentions(factor->a, atom) || poly_mentions(factor->b, atom))
                return true;
        }
    }
    return false;
}

static Atom *add_atom(DimStore *store, const Atom *model)
{
    Atom *atom = arena_copy(store->arena, model, sizeof *model);
    atom->id = store->next_id++;
    Factors alone = {1, {atom}};
    atom->self = poly_of_term(store, (Term){1, intern_monomial(store, &alone)});
    return atom;
}

Dim poly_new_symbol(DimStore *store, const Atom *symbol)
{
    Atom *atom = add_atom(store, symbol);
    VECTOR_PUSH(store->arena, &store->symbols, atom);
    return atom->self;
}

static bool has_operands(const void *item, const void *key)
{
    const Atom *atom = item;
    const Atom *wanted = key;
    return atom->kind == wanted->kind && dim_identical(atom->a, wanted->a) && dim_identical(atom->b, wanted->b);
}

Dim poly_atom(DimStore *store, AtomKind kind, Dim a, Dim b)
{
    Atom wanted = {.kind = kind, .a = a, .b = b, .makeup = poly_makeup(a, b)};
    if (!dim_is_valid(a) || !dim_is_valid(b) || ++wanted.makeup.weight > MAX_WEIGHT ||
        ++wanted.makeup.nesting > MAX_DIM_DEPTH)
        return dim_invalid();
    wanted.makeup.is_partial |= kind == ATOM_BROADCAST || (kind == ATOM_DIV && !dim_is_constant(b));
    uint64_t hash = hash_bytes(hash_bytes(kind, &a, sizeof a), &b, sizeof b);
    Atom *atom = table_find(&store->atoms, hash, has_operands, &wanted);
    if (!atom) {
        atom = add_atom(store, &wanted);
        table_insert(store->arena, &store->atoms, hash, atom);
    }
    return atom->self;
}
