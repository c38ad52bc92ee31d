/* The representation behind dim.h, shared by the files of src/dim. */
#ifndef REFOLD_DIM_STORE_H
#define REFOLD_DIM_STORE_H

#include "base/integers.h"
#include "base/limits.h"
#include "base/map.h"
#include "base/vector.h"
#include "dim/dim.h"

enum {
    MAX_DEGREE = MAX_RANK,    /* factors in one term */
    MAX_WEIGHT = 512,         /* atoms in one dim, written out in full; bounds every walk over it */
    EFFORT_PER_OPERATION = 8, /* see DimStore.effort */
};

typedef enum AtomKind {
    ATOM_SYMBOL,
    ATOM_DIV, /* floor(a / b) */
    ATOM_MIN,
    ATOM_MAX,
    ATOM_BROADCAST,
} AtomKind;

/* What an atom or a sum is made of. */
typedef struct Makeup {
    int weight, nesting;
    int scope;            /* of its innermost symbol */
    bool has_unnamed;     /* symbols */
    bool is_partial;      /* see dim_is_total() */
    uint64_t symbol_mask; /* bit (id % 64) of each symbol */
} Makeup;

typedef struct AtomFacts {
    bool replaced;
    bool exact; /* a division that leaves no remainder */
    Dim replacement;
} AtomFacts;

/* Each cached field is valid while the store has the version beside it. */
typedef struct Atom {
    AtomKind kind;
    uint32_t id;
    Dim a, b;
    Dim self;
    Makeup makeup;
    SymbolId symbol;
    const char *name;
    Bounds declared;
    AtomFacts facts;
    bool being_replaced;
    uint64_t bounds_version, simplified_version;
    Bounds bounds;
    Dim simplified;
} Atom;

/* A product of atoms, ordered by id. NULL is the empty product. */
typedef struct Monomial {
    const struct DimSum *alone; /* the sum of just this, once there is one */
    int degree;
    Atom *atoms[];
} Monomial;

typedef struct Term {
    int64_t coefficient;
    Monomial *monomial;
} Term;

typedef struct SumState {
    Bounds assumed; /* on primitive sums only */
    uint64_t bounds_version, by_terms_version, simplified_version;
    Bounds bounds, by_terms;
    Dim simplified;
} SumState;

/* Terms in graded lexicographic order. It is |scale| times |primitive|, whose coefficients share no factor and whose
 * first one is positive. */
typedef struct DimSum {
    uint32_t id;
    int count;
    int64_t scale;
    const struct DimSum *primitive;
    Makeup makeup;
    SumState *state;
    Term terms[];
} DimSum;

/* What to restore when a scope ends: the facts of |atom|, or else the bounds of |sum|. */
typedef struct Undo {
    Atom *atom;
    AtomFacts facts;
    SumState *sum;
    Bounds assumed;
} Undo;

typedef struct Scope {
    size_t undo_count;
    uint64_t version;
} Scope;

enum {
    VERSION_WITHOUT_FACTS = 1
};

struct DimStore {
    Arena *arena;
    Table atoms, monomials, sums, stand_ins;
    NameMap names;
    struct Answer *answers; /* see answer_cache.c */
    VECTOR(Atom *) symbols;
    VECTOR(Undo) undos;
    VECTOR(Scope) scopes;
    uint32_t next_id;
    uint64_t version, last_version;
    int replacement_depth;
    /* Steps that searches for proofs may still take. Each operation earns a few, so that the time stays linear in their
     * number however tangled the dims are; real models never run out. */
    int64_t effort;
    bool supposing;    /* inside dim_equal_given(), which does not nest */
    bool contradicted; /* a fact was dropped as false */
};

/* ---- polynomial.c: arithmetic on the spelling alone ----
 * A result past the limits is dim_invalid(), which these functions also accept and pass on. */

extern const DimSum dim_invalid_sum;

static inline Dim dim_invalid(void)
{
    return (Dim){.terms = &dim_invalid_sum};
}

static inline bool dim_is_valid(Dim dim)
{
    return dim.terms != &dim_invalid_sum;
}

Dim poly_add(DimStore *store, Dim a, Dim b);
Dim poly_sub(DimStore *store, Dim a, Dim b);
Dim poly_mul(DimStore *store, Dim a, Dim b);
Dim poly_scale(DimStore *store, Dim a, int64_t factor);
Dim poly_shift(Dim a, int64_t amount);
Dim poly_of_term(DimStore *store, Term term);

/* a / b where that is a polynomial, else invalid. */
Dim poly_divide(DimStore *store, Dim a, Dim b);

/* Finds dim = *cofactor * atom + *rest, where no term of |rest| has the factor |atom|. */
void poly_split(DimStore *store, Dim dim, const Atom *atom, Dim *cofactor, Dim *rest);

/* An atom that divides every term of |a| and of |b|, and is none of the first |skip| such; or NULL. */
Atom *poly_common_factor(Dim a, Dim b, int skip);

/* The atom that is all of |dim| but for its offset, or NULL. */
Atom *poly_lone_atom(Dim dim);

/* Whether |atom| occurs in |dim| at any depth. */
bool poly_mentions(Dim dim, const Atom *atom);

/* Interns the atom as given. */
Dim poly_atom(DimStore *store, AtomKind kind, Dim a, Dim b);
Dim poly_new_symbol(DimStore *store, const Atom *symbol);

static inline Makeup makeup_of(Dim dim)
{
    return dim.terms ? dim.terms->makeup : (Makeup){0};
}

/* Of both together. */
Makeup poly_makeup(Dim a, Dim b);

/* ---- bounds.c ---- */

#define NO_BOUNDS ((Bounds){INT64_MIN, INT64_MAX})

/* Of a dim as spelled. The first is quicker: it treats the terms as independent. */
Bounds bounds_by_terms(DimStore *store, Dim dim);
Bounds bounds_of(DimStore *store, Dim dim);
Bounds bounds_of_atom(DimStore *store, Atom *atom);

/* ---- simplify.c, divide.c, choose.c: operands have the facts applied, and a result may be invalid ---- */

/* The atom with these operands, or what the facts make of it. */
Dim simplified_atom(DimStore *store, AtomKind kind, Dim a, Dim b);
Dim build_floor_div(DimStore *store, Dim a, Dim b);
/* Respells a sum by x // 2m + (x + m) // 2m = x // m, where that makes it lighter. */
Dim join_halves(DimStore *store, Dim dim);
Dim build_extreme(DimStore *store, AtomKind kind, Dim a, Dim b);
Dim build_broadcast(DimStore *store, Dim a, Dim b);

/* ---- answer_cache.c ---- */

typedef enum QuestionKind {
    QUESTION_SUM,
    QUESTION_DIFFERENCE,
    QUESTION_PRODUCT,
    QUESTION_EQUAL,
    QUESTION_LESS_EQUAL,
    QUESTION_EQUAL_GIVEN, /* that |zero| is 0 */
} QuestionKind;

typedef struct Question {
    QuestionKind kind;
    Dim a, b, zero;
} Question;

/* The answer from when |question| was last asked under the same facts, or else that of |work_out|, which must leave
 * the facts as they are. A Truth is passed as a constant. */
Dim cached_answer(DimStore *store, const Question *question,
                  Dim (*work_out)(DimStore *store, const Question *question));

/* ---- store.c ---- */

/* Applies the facts to |result|. For an invalid one gives the symbol that always stands for that operation. */
Dim result_or_stand_in(DimStore *store, Dim result, char operation, Dim a, Dim b);

#endif
