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
static Status run_pass(Fitting *fitting, const char *option, int value, Status (*pass)(Fitting *fitting))
{
    Model *model = fitting->model;
    Attribution attribution = {model->node_count, option};
    TRY(progress_step(fitting->folding->progress, fitting->diag, "fitting", 0, 0));
    TRY(pass(fitting));
    if (fitting->has_changed || model->node_count > attribution.first_node) {
        fitting->has_changed = false;
        model->rewritten = true;
        blank_failing_bodies(fitting);
        graph_walk(model->graph, attribute_node, &attribution);
        TRY(fitting_fold_again(fitting));
    }
    return refuse_misfits(fitting, arena_printf(fitting->arena, "%s %d", option, value));
}

static Status run_opset_pass(Fitting *fitting)
{
    Status status = run_pass(fitting, "--opset", fitting->goal.opset, fit_opset);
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
        TRY(run_pass(fitting, "--max-rank", goal->max_rank, fit_rank));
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
