/* The steps from a fixed batch to a dynamic one. */
#include <inttypes.h>

#include "rewrites/edit/batch/mapping.h"
#include "rewrites/edit/interface.h"

typedef struct Repair {
    Fitting fitting;
    const BatchInputs *batch;
    OutputPlace *outputs;
} Repair;

/* The batch is followed into the bodies of If and Loop only. */
static int mapped_body_count(const Node *node)
{
    return node->op.kind == OP_IF || node->op.kind == OP_LOOP ? node->body_count : 0;
}

/* Last node first, so that what only the unread nodes read goes too. */
static void remove_unread(Graph *graph)
{
    for (Node *node = graph->result->previous; node; node = node->previous) {
        if (node->output_count > 0 && !node->has_effect && !node_is_read(node)) {
            node_remove(node);
            continue;
        }
        for (int i = 0; i < mapped_body_count(node); i++)
            remove_unread(node->bodies[i]);
    }
}

static Mapping start_mapping(Repair *repair)
{
    Fitting *fitting = &repair->fitting;
    Graph *graph = fitting->model->graph;
    fitting_reserve_names(fitting);
    remove_unread(graph);
    Analysis *analysis = fitting_analyze(fitting);
    analysis_run(analysis); /* again, with the facts that later nodes gave */
    Mapping m = {fitting, analysis->arena, analysis, analysis->dims, DIM_ONE, DIM_ONE, graph->first};
    for (size_t i = 0; i < graph->inputs.count; i++)
        mapped_value(&m, graph->inputs.items[i])->varies = repair->batch->axes[i] != NO_AXIS;
    mark_varying(&m, graph);
    return m;
}

/* ---- Calls ---- */

/* The body of a composite operator is no help where not even the ranks are known. */
static bool is_best_left_whole(Mapping *m, Node *call)
{
    Lane lane;
    for (int i = 0; i < call->input_count && !call->op.call.may_inline; i++)
        if (value_varies(m, node_input(call, i)) && !has_shape(node_input(call, i)))
            return true;
    m->node = call;
    for (int number = 0; number < MAX_RANK; number++)
        if (find_call_lane(m, call, number, &lane))
            return true;
    return false;
}

static void find_calls(Mapping *m, Graph *graph, Nodes *calls)
{
    FOR_EACH_NODE (node, graph) {
        if (node->op.kind == OP_CALL && reads_varying(m, node) && !is_best_left_whole(m, node))
            VECTOR_PUSH(m->arena, calls, node);
        for (int i = 0; i < mapped_body_count(node); i++)
            find_calls(m, node->bodies[i], calls);
    }
}

/* Local functions, and composite operators that have no lane, give way to their bodies. Says whether any did. */
static bool open_calls(Repair *repair)
{
    bool opened = false;
    Fitting *fitting = &repair->fitting;
    Nodes composites = {0};
    for (;;) {
        Mapping m = start_mapping(repair);
        Nodes calls = {0};
        find_calls(&m, fitting->model->graph, &calls);
        if (!calls.count)
            break;
        for (size_t i = 0; i < calls.count; i++) {
            if (!calls.items[i]->op.call.may_inline)
                VECTOR_PUSH(fitting->arena, &composites, calls.items[i]);
            fitting_expand(fitting, calls.items[i]);
        }
        opened = true;
    }
    if (composites.count)
        fitting_note(fitting, "these operators were replaced by simpler ones, to follow the batch: %s",
                     list_node_types(fitting->arena, &composites));
    return opened;
}

/* ---- The steps ---- */

static Status report_refusal(const Mapping *m)
{
    const Node *node = m->refused;
    const char *place = node ? arena_printf(m->arena, "%s '%s'", node->type, node_label(node)) : "an output";
    const char *size =
        is_shrinking(m) ? arena_printf(m->arena, " (the inputs give a batch of %" PRId64 ")", m->from.offset) : "";
    return FAIL(m->fitting->diag, STATUS_UNSUPPORTED, "%s: " BATCH_OPTION ": %s: %s%s", m->fitting->model->path, place,
                m->refusal, size);
}

/* Maps the model from a batch of |from| to the one that |to| declares. */
static Status map_model(Repair *repair, int64_t from, DeclaredDim to)
{
    Model *model = repair->fitting.model;
    const Values *inputs = &model->graph->inputs;
    TRY(progress_step(repair->fitting.folding->progress, repair->fitting.diag, "fitting", 0, 0));
    Mapping m = start_mapping(repair);
    m.prefers_front = repair->batch->size == 1;
    m.from = dim_constant(from);
    m.to = to.name ? dim_symbol(m.dims, to.name, (Bounds){1, INT32_MAX}) : dim_constant(to.size);
    for (size_t i = 0; i < inputs->count; i++) {
        int axis = repair->batch->axes[i];
        if (axis == NO_AXIS) {
            offer_sizes(&m, inputs->items[i]);
            continue;
        }
        map_input(&m, inputs->items[i], (Place){axis, DIM_ONE});
        interface_set_input_dim(model, inputs->items[i], axis, to);
    }
    if (!map_nodes(&m, model->graph) || !map_model_outputs(&m, repair->batch, repair->outputs))
        return report_refusal(&m);
    remove_unread(model->graph);
    return STATUS_OK;
}

static Status refuse_misfits(Fitting *fitting)
{
    Nodes misfits = fitting_find_misfits(fitting);
    if (!misfits.count)
        return STATUS_OK;
    return FAIL(fitting->diag, STATUS_UNSUPPORTED,
                "%s: " BATCH_OPTION ": %s '%s': the batch leads through it, but the model's format or opset lacks it",
                fitting->model->path, misfits.items[0]->type, node_label(misfits.items[0]));
}

static Status run_steps(Repair *repair)
{
    const BatchInputs *batch = repair->batch;
    TRY(fitting_fold(&repair->fitting));
    if (open_calls(repair)) {
        fit_operators(&repair->fitting);
        TRY(fitting_fold_again(&repair->fitting));
        TRY(refuse_misfits(&repair->fitting));
    }
    /* A fold in between would take the dims of 1 away that show where the export had its batch. */
    if (batch->size > 1)
        TRY(map_model(repair, batch->size, (DeclaredDim){.size = 1}));
    TRY(map_model(repair, 1, (DeclaredDim){.size = -1, .name = batch->name}));
    repair->fitting.model->batch_name = batch->name;
    return STATUS_OK;
}

Status batch_make_dynamic(Arena *arena, Diag *diag, Model *model, const BatchInputs *batch, const PassOptions *folding,
                          PassResult *result)
{
    Repair repair = {fitting_start(arena, diag, model, folding, result), batch};
    repair.outputs = ARENA_ARRAY(repair.fitting.arena, OutputPlace, graph_output_count(model->graph));
    for (int i = 0; i < graph_output_count(model->graph); i++)
        repair.outputs[i].axis = NO_AXIS;
    Status status = run_steps(&repair);
    arena_destroy(repair.fitting.arena);
    return status;
}

void batch_add_result(Arena *arena, PassResult *result, const PassResult *earlier, RuleList rules)
{
    PassResult added = *earlier;
    added.remainders = result->remainders;
    pass_result_append(arena, result, &added, rules);
    result->converted |= earlier->converted;
    for (size_t i = 0; i < earlier->unmatched_when_empty.count; i++)
        VECTOR_PUSH(arena, &result->unmatched_when_empty, earlier->unmatched_when_empty.items[i]);
    for (size_t i = 0; i < earlier->fitting_notes.count; i++)
        VECTOR_PUSH(arena, &result->fitting_notes, earlier->fitting_notes.items[i]);
}
