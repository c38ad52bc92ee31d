/* Conditions on sizes: what nodes require, and what leads into the branches of an If. */
#ifndef REFOLD_INPUTS_CONDITIONS_H
#define REFOLD_INPUTS_CONDITIONS_H

#include "base/map.h"
#include "infer/analysis.h"

typedef struct Test {
    RequirementKind kind;
    bool negated;
    Dim a, b;
} Test;

/* A list of tests that all hold. NULL is the empty one. */
typedef struct Clause {
    Test test;
    const struct Clause *rest;
} Clause;

/* |node| needs |test| wherever |guard| holds. */
typedef struct Constraint {
    Test test;
    const Clause *guard;
    const Node *node;
} Constraint;

/* Each list is in the graph's order and has no repeats. */
typedef struct Conditions {
    VECTOR(Constraint) constraints;
    VECTOR(const Clause *) goals; /* each leads into a branch, or gives a comparison of sizes one of its results */
    VECTOR(Dim) target_entries;   /* of Reshapes, where they are computed and a 0 is no size */
} Conditions;

/* |analysis| has run and recorded its requirements. Those in a body whose way in is unknown are left out. */
Conditions conditions_collect(Arena *arena, const Analysis *analysis);

/* A clause that is enough for |graph| to be entered. False when none is known, or the graph is never entered. */
bool conditions_entry(Arena *arena, DimStore *dims, const Graph *graph, const Clause **entry);

/* Whether the metas prove that |graph| is, or lies in, a branch that is never taken. */
bool graph_is_dead(DimStore *dims, const Graph *graph);

const Clause *clause_add(Arena *arena, Test test, const Clause *rest);

/* |symbols| is as for dim_evaluate(). */
Truth test_evaluate(const DimStore *dims, const Test *test, const int64_t *symbols);
bool clause_holds(const DimStore *dims, const Clause *clause, const int64_t *symbols);

uint64_t dim_hash(uint64_t hash, Dim dim);
uint64_t clause_hash(uint64_t hash, const Clause *clause);

/* Adds |hash| to a set of hashes, and tells whether it is new there. */
bool hash_is_new(Arena *arena, Table *seen, uint64_t hash);

#endif
