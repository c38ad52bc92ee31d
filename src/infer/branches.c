/* If: what holds whichever branch is taken, and which branches can be taken at all. */
#include "infer/control.h"

enum {
    LOOKAHEAD_NODES = 1000,       /* inferred after one branch, to see whether its results can be used */
    ALL_LOOKAHEAD_NODES = 200000, /* in one analysis */
};

typedef struct Branch {
    bool runs;
    Meta *results;
} Branch;

/* Infers a branch under its condition. Each of |merged|, if given, is weakened to cover the branch's result. */
static Branch infer_branch(Infer *in, int index, Dim condition, Meta *merged)
{
    Graph *body = in->node->bodies[index];
    Dim wanted = dim_constant(index == 0);
    bool known = !dim_is_unknown(condition);
    bool never_taken = known && dim_equal(in->dims, condition, wanted) == TRUTH_NO;
    dim_scope_enter(in->dims);
    if (known && in->analysis->options.learn_facts)
        dim_assume_equal(in->dims, condition, wanted);
    in->analysis->state->muted += never_taken;
    Branch branch = {infer_body(in->analysis, body) && !never_taken, ARENA_ARRAY(in->scratch, Meta, in->output_count)};
    in->analysis->state->muted -= never_taken;
    for (int i = 0; i < in->output_count; i++) {
        branch.results[i] = *body_result(in, body, i);
        branch.results[i].constant = NULL;
        if (merged)
            cover(in, &merged[i], &branch.results[i]);
    }
    dim_scope_leave(in->dims);
    return branch;
}

static bool ranks_differ(const Infer *in, const Branch *a, const Branch *b)
{
    for (int i = 0; i < in->output_count; i++)
        if (a->results[i].ranked && b->results[i].ranked && a->results[i].rank != b->results[i].rank)
            return true;
    return false;
}

/* Whether a later node of the same graph must fail when the If takes that branch. Changes no meta. */
static bool fails_afterwards(Infer *in, const Branch *branch, Dim condition, Dim wanted)
{
    Analysis *analysis = in->analysis;
    AnalysisState *state = analysis->state;
    bool outer_failed = state->failed;
    bool fails = false;
    state->looking_ahead = true;
    state->guesses++;
    state->muted++;
    dim_scope_enter(in->dims);
    dim_assume_equal(in->dims, condition, wanted);
    for (int i = 0; i < in->output_count; i++)
        if (in->node->outputs[i])
            value_set_meta(analysis, in->node->outputs[i], branch->results[i]);
    int64_t last = state->nodes_looked_at + LOOKAHEAD_NODES;
    for (Node *node = in->node->next; node->next && !fails && state->nodes_looked_at < last; node = node->next)
        fails = !analysis_infer_node(analysis, node);
    dim_scope_leave(in->dims);
    restore_metas(analysis);
    state->muted--;
    state->guesses--;
    state->looking_ahead = false;
    state->failed = outer_failed;
    return fails;
}

/* Exporters turn "squeeze if this dim is 1" into an If, though what follows often takes only one of the two ranks. */
static void rule_out_unusable_branch(Infer *in, Dim condition, Branch *then_branch, Branch *else_branch)
{
    const AnalysisState *state = in->analysis->state;
    if (dim_is_unknown(condition) || state->guesses || state->nodes_looked_at >= ALL_LOOKAHEAD_NODES ||
        !ranks_differ(in, then_branch, else_branch))
        return;
    bool then_fails = fails_afterwards(in, then_branch, condition, DIM_ONE);
    bool else_fails = fails_afterwards(in, else_branch, condition, DIM_ZERO);
    if (then_fails != else_fails)
        (then_fails ? then_branch : else_branch)->runs = false;
}

Status infer_if(Infer *in, Meta *out)
{
    if (in->node->body_count != 2 || !infer_input(in, IF_CONDITION) || in->node->bodies[0]->inputs.count ||
        in->node->bodies[1]->inputs.count)
        return infer_unknown_bodies(in);
    Dim condition = in->inputs[IF_CONDITION]->dtype == DTYPE_BOOL ? scalar_operand(in, IF_CONDITION) : DIM_UNKNOWN;
    Branch then_branch = infer_branch(in, 0, condition, NULL);
    for (int i = 0; i < in->output_count; i++)
        out[i] = then_branch.results[i];
    Branch else_branch = infer_branch(in, 1, condition, out);
    if (then_branch.runs && else_branch.runs)
        rule_out_unusable_branch(in, condition, &then_branch, &else_branch);
    if (then_branch.runs && else_branch.runs)
        return STATUS_OK;
    if (!then_branch.runs && !else_branch.runs)
        return REJECT(in, "no branch that it can take can run");
    for (int i = 0; i < in->output_count; i++)
        out[i] = (then_branch.runs ? then_branch : else_branch).results[i];
    if (dim_is_unknown(condition))
        return STATUS_OK;
    return infer_require(in, REQUIRE_EQUAL, condition, dim_constant(then_branch.runs),
                         "the condition and the only branch that can run");
}
