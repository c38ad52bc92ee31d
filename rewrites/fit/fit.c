#include "rewrites/fit/fit.h"

#include "rewrites/fit/fitting.h"

typedef struct Attribution {
    uint32_t first_node;
    const char *option;
} Attribution;

static void attribute_node(void *context, Node *node)
{
    const Attribution *attribution = context;
    if (node->id >= attribution->first_node)
        node->rule = attribution->option;
}

static bool gives_typed_tensors(const Node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        const Value *output = node->outputs[i];
        if (!output || output->meta.kind != TYPE_TENSOR || !dtype_is_computable(output->meta.dtype))
            return false;
    }
    return true;
}

/* Folding leaves a branch that always fails only in a pinned If, with all that hides its error from a runtime that
 * checks shapes on loading. Fitting may have replaced just that. No valid run takes the branch, so zeros will do. */
static void blank_failing_branches(void *context, Node *node)
{
    Fitting *fitting = context;
    if (node->op.kind != OP_IF || !node->pinned || !gives_typed_tensors(node))
        return;
    for (int i = 0; i < node->body_count; i++) {
        Graph *branch = node->bodies[i];
        if (!branch->never_runs)
            continue;
        graph_set_outputs(branch, NULL, 0);
        while (branch->result->previous)
            node_remove(branch->result->previous);
        Expander *e = expander_create(fitting->arena, branch, fitting_namer(fitting));
        Value **zeros = ARENA_ARRAY(fitting->arena, Value *, node->output_count);
        for (int k = 0; k < node->output_count; k++)
            zeros[k] = APPLY(e, PLAIN(OP_IDENTITY), literal_number(e, node->outputs[k]->meta.dtype, 0));
        graph_set_outputs(branch, zeros, node->output_count);
    }
}

static Status refuse_misfits(Fitting *fitting, const char *option)
{
    Nodes misfits = fitting_find_misfits(fitting);
    if (!misfits.count)
        return STATUS_OK;
    const Model *model = fitting->model;
    if (model->target.format != model->read_as.format)
        option = arena_printf(fitting->arena, "the converted model's %s", option);
    return FAIL(fitting->diag, STATUS_UNSUPPORTED, "%s: %s cannot hold these operators as they are used: %s",
                model->path, option, list_node_types(fitting->arena, &misfits));
}

/* A difference in what the pass made is blamed on |option|. */
static Status run_pass(Fitting *fitting, const char *option, Status (*pass)(Fitting *fitting))
{
    Model *model = fitting->model;
    Attribution attribution = {model->node_count, option};
    TRY(progress_step(fitting->folding->progress, fitting->diag, "fitting", 0, 0));
    TRY(pass(fitting));
    if (fitting->has_changed || model->node_count > attribution.first_node) {
        fitting->has_changed = false;
        model->rewritten = true;
        graph_walk(model->graph, blank_failing_branches, fitting);
        graph_walk(model->graph, attribute_node, &attribution);
        TRY(fitting_fold_again(fitting));
    }
    return refuse_misfits(fitting, option);
}

static Status run_opset_pass(Fitting *fitting)
{
    Status status = run_pass(fitting, "--opset", fit_opset);
    fitting->result->misses_opset = status == STATUS_UNSUPPORTED;
    return status;
}

/* The first fold already keeps to the opset, so that it makes nothing that would have to be taken apart again. It is
 * free to make tensors of any rank, since the later pass has less to do after it. */
static Status run_passes(Fitting *fitting)
{
    const FitOptions *goal = &fitting->goal;
    Model *model = fitting->model;
    if (goal->opset)
        TRY_AT(fitting->diag, target_set_opset(fitting->diag, model, goal->opset), "--opset");
    TRY(fitting_fold(fitting));
    if (goal->opset)
        TRY(run_opset_pass(fitting));
    if (goal->max_rank) {
        model->target.max_rank = goal->max_rank;
        TRY(run_pass(fitting, "--max-rank", fit_rank));
    }
    return STATUS_OK;
}

Status fold_and_fit(Arena *arena, Diag *diag, Model *model, const PassOptions *folding, const FitOptions *goal,
                    PassResult *result)
{
    if (!goal->opset && !goal->max_rank)
        return passes_run(arena, diag, model, folding, result);
    Fitting fitting = fitting_start(arena, diag, model, folding, result);
    fitting.goal = *goal;
    Status status = run_passes(&fitting);
    arena_destroy(fitting.arena);
    return status;
}
