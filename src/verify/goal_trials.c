/* Trials that enter each branch, and give each comparison of sizes both results. |home| is the space that has these
 * goals, which may be the second model's. */
#include "verify/trial_kinds.h"

enum {
    MAX_GOAL_TRIALS = 32
};

static bool is_goal_met(const TrialPlan *plan, const InputSpace *home, const Clause *goal, Sizes scratch)
{
    for (size_t i = 0; i < plan->search->anchors.count; i++) {
        const int64_t *sizes = plan->search->anchors.items[i];
        if (home != plan->space) {
            space_transfer(plan->space, sizes, home, scratch);
            sizes = scratch;
        }
        space_bind(home, sizes);
        if (clause_holds(home->analysis->dims, goal, home->symbols))
            return true;
    }
    return false;
}

/* An input such as a sample rate is there to be set, so some sizes must suit each of its values. */
static Effort effort_for(const InputSpace *home, const Clause *goal)
{
    int a = space_unknown_of(home, goal->test.a);
    int b = space_unknown_of(home, goal->test.b);
    bool tests_element =
        (a >= 0 && home->unknowns.items[a].is_element) || (b >= 0 && home->unknowns.items[b].is_element);
    return tests_element ? EFFORT_FULL : EFFORT_BRIEF;
}

static bool pursue_goal(TrialPlan *plan, const InputSpace *home, const Clause *goal, Wish wish, Effort effort)
{
    if (home == plan->space) {
        wish.goal = goal;
        return search_pursue(plan->search, wish, effort);
    }
    Wish theirs = wish_uniform(plan->arena, home, 2);
    theirs.goal = goal;
    space_transfer(plan->space, wish.sizes, home, theirs.sizes);
    Sizes found = solver_solve(plan->arena, home, theirs);
    if (found)
        space_transfer(home, found, plan->space, wish.sizes);
    return found && search_pursue(plan->search, wish, effort);
}

void pursue_goals(TrialPlan *plan, const InputSpace *home)
{
    Arena *arena = plan->arena;
    SizeSearch *search = plan->search;
    Sizes scratch = ARENA_ARRAY(arena, int64_t, home->unknowns.count);
    int pursued = 0;
    for (size_t i = 0; i < home->conditions.goals.count; i++) {
        const Clause *goal = home->conditions.goals.items[i];
        if (is_goal_met(plan, home, goal, scratch))
            continue;
        if (pursued++ == MAX_GOAL_TRIALS)
            return;
        size_t known = search->anchors.count;
        if (!pursue_goal(plan, home, goal, wish_near(arena, plan->space, plan->anchor), EFFORT_NONE))
            pursue_goal(plan, home, goal, wish_uniform(arena, plan->space, 2), effort_for(home, goal));
        if (search->anchors.count > known)
            VECTOR_PUSH(arena, &plan->branches, search->anchors.items[known]);
    }
}

static bool has_changed_decision(const Pairing *pairing, const Graph *graph)
{
    FOR_EACH_NODE (node, graph) {
        if (pairing->kinships[node->id] == KIN_CHANGED &&
            (node->op.kind == OP_IF || node_has_trait(node, OP_PREDICATE)))
            return true;
        for (int i = 0; i < node->body_count; i++)
            if (has_changed_decision(pairing, node->bodies[i]))
                return true;
    }
    return false;
}

/* The second model may single out sizes that mean nothing to the first. */
void pursue_goals_of_second(TrialPlan *plan)
{
    Model *second = plan->second;
    if (search_is_done(plan->search) || !has_changed_decision(plan->search->comparer->pairing, second->graph))
        return;
    Arena *scratch = arena_create(plan->arena);
    pursue_goals(plan, space_create(scratch, second, plan->space->options));
    arena_destroy(scratch);
}
