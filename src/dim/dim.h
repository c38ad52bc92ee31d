/* Symbolic integers: interned polynomials over atoms (symbol, floor division, min, max, broadcast).
 *
 * Every answer is proved for all values of the symbols that satisfy their bounds and the facts assumed so far;
 * what cannot be proved is TRUTH_UNKNOWN. Arithmetic that could overflow int64 coefficients, or that passes the
 * limits on terms and depth, gives a symbol about which nothing is known. Operations on constants touch no memory
 * and accept NULL for the store, unless they overflow or divide by zero. */
#ifndef REFOLD_DIM_DIM_H
#define REFOLD_DIM_DIM_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/text.h"

typedef struct DimStore DimStore;

/* |offset| plus an interned sum of terms. Two Dims with equal fields are equal, and a zeroed one is 0. */
typedef struct Dim {
    int64_t offset;
    const struct DimSum *terms;
} Dim;

typedef enum Truth {
    TRUTH_NO,
    TRUTH_YES,
    TRUTH_UNKNOWN
} Truth;

/* Inclusive; INT64_MIN and INT64_MAX stand for no bound. */
typedef struct Bounds {
    int64_t low, high;
} Bounds;

/* Symbols are numbered from 0 in order of creation. */
typedef int32_t SymbolId;

static inline Dim dim_constant(int64_t value)
{
    return (Dim){.offset = value};
}

/* These three look at the spelling alone; dim_simplify() first to apply the facts. */
static inline bool dim_is_constant(Dim dim)
{
    return !dim.terms;
}

static inline bool dim_is(Dim dim, int64_t value)
{
    return !dim.terms && dim.offset == value;
}

static inline bool dim_identical(Dim a, Dim b)
{
    return a.terms == b.terms && a.offset == b.offset;
}

DimStore *dim_store_create(Arena *arena);

/* A new symbol of the current scope. |name| is borrowed and only for printing; with NULL one is made up, and one
 * that is taken gets a suffix. Equalities get rid of unnamed symbols first. */
Dim dim_symbol(DimStore *store, const char *name, Bounds bounds);

/* Results have the facts applied. */
Dim dim_simplify(DimStore *store, Dim dim);
Dim dim_add(DimStore *store, Dim a, Dim b);
Dim dim_sub(DimStore *store, Dim a, Dim b);
Dim dim_mul(DimStore *store, Dim a, Dim b);
Dim dim_min(DimStore *store, Dim a, Dim b);
Dim dim_max(DimStore *store, Dim a, Dim b);
Dim dim_product(DimStore *store, const Dim *dims, int count);

/* These hold wherever |b| is not 0. */
Dim dim_floor_div(DimStore *store, Dim a, Dim b);
Dim dim_trunc_div(DimStore *store, Dim a, Dim b);
Dim dim_floor_mod(DimStore *store, Dim a, Dim b);

/* |b| where |a| is 1, else |a|. Holds wherever the two are equal or one of them is 1. */
Dim dim_broadcast(DimStore *store, Dim a, Dim b);

/* Finds a |quotient| with quotient * b == a for all sizes. */
bool dim_exact_div(DimStore *store, Dim a, Dim b, Dim *quotient);

Bounds dim_bounds(DimStore *store, Dim dim);
Truth dim_equal(DimStore *store, Dim a, Dim b);
Truth dim_less_equal(DimStore *store, Dim a, Dim b);

/* Whether a == b is proved wherever |dim| equals |value|; true also when it never does. */
bool dim_equal_given(DimStore *store, Dim dim, int64_t value, Dim a, Dim b);

/* Facts hold until their scope ends. Each is kept as far as it can be used; one that is provably false is dropped. */
void dim_assume_equal(DimStore *store, Dim a, Dim b);
void dim_assume_less_equal(DimStore *store, Dim a, Dim b);

/* Changes whenever the facts do. */
uint64_t dim_facts_version(const DimStore *store);

/* A scope is the body of an If or a Loop. Scopes nest; the outermost has depth 0 and never ends. */
void dim_scope_enter(DimStore *store);
void dim_scope_leave(DimStore *store);
int dim_scope_depth(const DimStore *store);

/* The depth of the innermost scope that made one of the symbols in |dim|. */
int dim_depth(Dim dim);

/* Whether |dim| has a value for all sizes. One with a broadcast, or a division by a symbol, may only be used where the
 * node that made it has run. */
bool dim_is_total(Dim dim);

int dim_symbol_count(const DimStore *store);
const char *dim_symbol_name(const DimStore *store, SymbolId symbol);
Dim dim_of_symbol(const DimStore *store, SymbolId symbol);

/* Lists the distinct symbols that |dim| is spelled with, up to |capacity|, and returns how many it listed. */
int dim_symbols(Dim dim, SymbolId *symbols, int capacity);

/* Whether |dim| is of low degree, with 32-bit coefficients, over symbols that were given a lower bound: the kind of
 * arithmetic on sizes that stays within int64 for tensors that exist. */
bool dim_is_moderate(Dim dim);

/* Evaluates |dim| as spelled, ignoring the facts. |values| has an entry for each symbol. False on meeting
 * DIM_UNBOUND, an overflow or a zero divisor. */
#define DIM_UNBOUND INT64_MIN
bool dim_evaluate(const DimStore *store, Dim dim, const int64_t *values, int64_t *result);

/* As "batch*seq", "past+seq" or "(height+1)//2". Different dims of one store never print alike. */
void dim_print(Text *text, const DimStore *store, Dim dim);

#endif
