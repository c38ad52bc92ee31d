/* The store and its symbols. */
#include "dim/store.h"

#include <stdlib.h>

/* The symbol for an operation whose result is past the limits. */
typedef struct StandIn {
    char operation;
    Dim a, b;
    Dim symbol;
} StandIn;

enum {
    INITIAL_EFFORT = 200000,
};

DimStore *dim_store_create(Arena *arena)
{
    DimStore *store = ARENA_NEW(arena, DimStore);
    store->arena = arena;
    store->effort = INITIAL_EFFORT;
    store->version = store->last_version = VERSION_WITHOUT_FACTS;
    return store;
}

static const char *claim_name(DimStore *store, const char *wanted, SymbolId symbol)
{
    const char *name = wanted ? wanted : arena_printf(store->arena, "dim__%d", symbol);
    while (name_map_get(&store->names, name))
        name = arena_printf(store->arena, "%s_%d", name, symbol);
    name_map_set(store->arena, &store->names, name, store);
    return name;
}

static Dim add_symbol(DimStore *store, const char *name, Bounds bounds, int scope)
{
    SymbolId id = dim_symbol_count(store);
    Atom symbol = {
        .kind = ATOM_SYMBOL,
        .symbol = id,
        .name = claim_name(store, name, id),
        .declared = bounds,
        .makeup = {.weight = 1, .scope = scope, .has_unnamed = !name, .symbol_mask = (uint64_t)1 << (id % 64)},
    };
    return poly_new_symbol(store, &symbol);
}

Dim dim_symbol(DimStore *store, const char *name, Bounds bounds)
{
    return add_symbol(store, name, bounds, dim_scope_depth(store));
}

static bool stands_for(const void *item, const void *key)
{
    const StandIn *found = item;
    const StandIn *wanted = key;
    return found->operation == wanted->operation && dim_identical(found->a, wanted->a) &&
           dim_identical(found->b, wanted->b);
}

Dim result_or_stand_in(DimStore *store, Dim result, char operation, Dim a, Dim b)
{
    store->effort += EFFORT_PER_OPERATION;
    if (dim_is_valid(result))
        return dim_simplify(store, result);
    StandIn wanted = {operation, a, b};
    uint64_t hash = hash_bytes(hash_bytes((uint64_t)operation, &a, sizeof a), &b, sizeof b);
    StandIn *found = table_find(&store->stand_ins, hash, stands_for, &wanted);
    if (!found) {
        wanted.symbol = add_symbol(store, NULL, NO_BOUNDS, poly_makeup(a, b).scope);
        found = arena_copy(store->arena, &wanted, sizeof wanted);
        table_insert(store->arena, &store->stand_ins, hash, found);
    }
    return dim_simplify(store, found->symbol);
}

int dim_depth(Dim dim)
{
    return makeup_of(dim).scope;
}

bool dim_is_total(Dim dim)
{
    return !makeup_of(dim).is_partial;
}

int dim_symbol_count(const DimStore *store)
{
    return (int)store->symbols.count;
}

const char *dim_symbol_name(const DimStore *store, SymbolId symbol)
{
    return store->symbols.items[symbol]->name;
}

Dim dim_of_symbol(const DimStore *store, SymbolId symbol)
{
    return store->symbols.items[symbol]->self;
}

typedef struct SymbolList {
    SymbolId *items;
    int count, capacity;
} SymbolList;

static void list_once(SymbolList *list, SymbolId symbol)
{
    for (int i = 0; i < list->count; i++)
        if (list->items[i] == symbol)
            return;
    if (list->count < list->capacity)
        list->items[list->count++] = symbol;
}

static void list_symbols(SymbolList *list, Dim dim)
{
    for (int i = 0; dim.terms && i < dim.terms->count; i++) {
        const Monomial *monomial = dim.terms->terms[i].monomial;
        for (int j = 0; j < monomial->degree; j++) {
            const Atom *atom = monomial->atoms[j];
            if (atom->kind == ATOM_SYMBOL)
                list_once(list, atom->symbol);
            list_symbols(list, atom->a);
            list_symbols(list, atom->b);
        }
    }
}

int dim_symbols(Dim dim, SymbolId *symbols, int capacity)
{
    SymbolList list = {.capacity = capacity};
    list.items = symbols;
    list_symbols(&list, dim);
    return list.count;
}

bool dim_is_moderate(Dim dim)
{
    enum {
        HIGHEST_DEGREE = 5
    };
    for (int i = 0; dim.terms && i < dim.terms->count; i++) {
        const Term *term = &dim.terms->terms[i];
        if (llabs(term->coefficient) > INT32_MAX || term->monomial->degree > HIGHEST_DEGREE)
            return false;
        for (int j = 0; j < term->monomial->degree; j++) {
            const Atom *atom = term->monomial->atoms[j];
            if (atom->declared.low == INT64_MIN || !dim_is_moderate(atom->a) || !dim_is_moderate(atom->b))
                return false;
        }
    }
    return dim.offset >= INT32_MIN && dim.offset <= INT32_MAX;
}

static bool evaluate_atom(const DimStore *store, const Atom *atom, const int64_t *values, int64_t *result)
{
    int64_t a, b;
    if (!dim_evaluate(store, atom->a, values, &a) || !dim_evaluate(store, atom->b, values, &b))
        return false;
    switch (atom->kind) {
    case ATOM_SYMBOL:
        *result = values[atom->symbol];
        return *result != DIM_UNBOUND;
    case ATOM_DIV:
        if (b == 0 || (a == INT64_MIN && b == -1))
            return false;
        *result = integer_floor_div(a, b);
        return true;
    case ATOM_MIN:
        *result = a < b ? a : b;
        return true;
    case ATOM_MAX:
        *result = a > b ? a : b;
        return true;
    case ATOM_BROADCAST:
        *result = a == 1 ? b : a;
        return true;
    }
    return false;
}

bool dim_evaluate(const DimStore *store, Dim dim, const int64_t *values, int64_t *result)
{
    int64_t total = dim.offset;
    for (int i = 0; dim.terms && i < dim.terms->count; i++) {
        const Term *term = &dim.terms->terms[i];
        int64_t product = term->coefficient;
        for (int j = 0; j < term->monomial->degree; j++) {
            int64_t factor;
            if (!evaluate_atom(store, term->monomial->atoms[j], values, &factor) ||
                __builtin_mul_overflow(product, factor, &product))
                return false;
        }
        if (__builtin_add_overflow(total, product, &total))
            return false;
    }
    *result = total;
    return true;
}
