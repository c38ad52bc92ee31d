/* The steps from a fixed batch to a dynamic one, and where the model's outputs get their batch. */
#include <inttypes.h>

#include "rewrites/edit/batch/mapping.h"
#include "rewrites/edit/interface.h"

/* Where an output had the exported batch. */
typedef struct OutputPlace {
    int axis;      /* NO_AXIS when it showed none */
    int64_t outer; /* 0 when the batch is the innermost factor of that axis */
} OutputPlace;

typedef struct Repair {
    Fitting fitting;
    const BatchInputs *batch;
    OutputPlace *outputs;
} Repair;

static void note_name(void *context, Value *value)
{
    Fitting *fitting = context;
    name_map_set(fitting->arena, &fitting->names, value->name, value);
}

static bool is_unread(const Node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->use_count > 0)
            return false;
    return node->output_count > 0 && !node->has_effect;
}

/* Last node first, so that what only the unread nodes read goes too. */
static void remove_unread(Graph *graph)
{
    for (Node *node = graph->result->previous; node; node = node->previous) {
        if (is_unread(node))
            node_remove(node);
        for (int i = 0; node->graph && i < node->body_count && (node->op.kind == OP_IF || node->op.kind == OP_LOOP);
             i++)
            remove_unread(node->bodies[i]);
    }
}

static Mapping start_mapping(Repair *repair)
{
    Fitting *fitting = &repair->fitting;
    Graph *graph = fitting->model->graph;
    graph_walk_values(graph, note_name, fitting);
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
        for (int i = 0; i < node->body_count && (node->op.kind == OP_IF || node->op.kind == OP_LOOP); i++)
            find_calls(m, node->bodies[i], calls);
    }
}

/* Local functions, and composite operators that have no lane, give way to their bodies. */
static Status open_calls(Repair *repair, bool *opened)
{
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
        *opened = true;
    }
    if (composites.count) {
        Text types = {.arena = fitting->arena};
        print_node_types(&types, &composites);
        fitting_note(fitting, "these operators were replaced by simpler ones, to follow the batch: %s",
                     text_string(&types));
    }
    return *opened ? fit_operators(fitting) : STATUS_OK;
}

/* ---- Outputs ---- */

static bool is_input_place(const Repair *repair, int axis, int rank)
{
    const Values *inputs = &repair->fitting.model->graph->inputs;
    for (size_t i = 0; i < inputs->count; i++)
        if (repair->batch->axes[i] == axis && inputs->items[i]->meta.rank == rank)
            return true;
    return false;
}

/* One sample does not always show where its batch belongs. The rank stays, so that at the exported size the result can
 * stand in for the original. A state keeps the axis that an input has. Otherwise a dim of 1 gets it: the first axis,
 * the one where the batch is, or one between others. */
static Place choose_output_place(Mapping *m, const Repair *repair, const Batched *batched, const Shape *shape)
{
    Shape held = old_shape(m, batched->holder);
    int best = 0;
    int best_merit = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        Place place = {axis, DIM_ONE};
        Shape grown = new_shape(m, shape, place);
        int merit = axis < shape->rank - 1;
        if (same_dim(m, batched->before, elements_before(m, shape, place)))
            merit = 2;
        if (axis == 0)
            merit = 3;
        if (same_shape(m, &held, &grown) && is_input_place(repair, axis, shape->rank))
            merit = 4;
        if (is_one(m, shape->dims[axis]) && merit > best_merit) {
            best = axis;
            best_merit = merit;
        }
    }
    return (Place){shape->rank ? best : STACKED, DIM_ONE};
}

/* Such as a mask that was made for the batch. It follows the batch if all samples have the same part of it. */
static bool looks_batched(Mapping *m, Value *output, const Shape *shape)
{
    if (output->kind != VALUE_RESULT || !has_shape(output) || !shape->rank || !same_dim(m, shape->dims[0], m->from))
        return false;
    const Batched *first = is_shrinking(m) ? first_sample(m, output, DIM_ONE) : NULL;
    m->refusal = NULL;
    return is_shrinking(m) ? first && !first->strides : true;
}

static bool shrink_output(Mapping *m, Repair *repair, int index)
{
    Graph *graph = repair->fitting.model->graph;
    Value *output = graph_output(graph, index);
    const Batched *batched = batched_of(m, output);
    Shape shape = old_shape(m, output);
    Place place = {0, DIM_ONE};
    if (!batched && !looks_batched(m, output, &shape))
        return true;
    if ((batched && !find_place(m, &shape, batched->before, &place)) ||
        (!dim_is_constant(place.outer) &&
         !same_dim(m, dim_mul(m->dims, place.outer, m->from), shape.dims[place.axis]))) {
        m->node = output->producer;
        return refuse_batch(m, "the batch has no single place in its result");
    }
    repair->outputs[index] = (OutputPlace){place.axis, dim_is_constant(place.outer) ? place.outer.offset : 0};
    return map_output(m, graph, index, place);
}

static bool grow_output(Mapping *m, Repair *repair, int index)
{
    Graph *graph = repair->fitting.model->graph;
    Value *output = graph_output(graph, index);
    const Batched *batched = batched_of(m, output);
    Shape shape = old_shape(m, output);
    OutputPlace known = repair->outputs[index];
    Place place = {0, DIM_ONE};
    if (known.axis != NO_AXIS && known.axis < shape.rank)
        place = (Place){known.axis, known.outer ? dim_constant(known.outer) : shape.dims[known.axis]};
    else if (batched && output->kind == VALUE_INPUT)
        for (Shape held = old_shape(m, batched->holder); same_dim(m, held.dims[place.axis], shape.dims[place.axis]);)
            place.axis++;
    else if (batched)
        place = choose_output_place(m, repair, batched, &shape);
    else if (repair->batch->size > 1 || !looks_batched(m, output, &shape))
        return true;
    return map_output(m, graph, index, place);
}

static bool map_outputs(Mapping *m, Repair *repair)
{
    Graph *graph = repair->fitting.model->graph;
    const Value **old = ARENA_ARRAY(m->arena, const Value *, graph_output_count(graph));
    for (int i = 0; i < graph_output_count(graph); i++) {
        old[i] = graph_output(graph, i);
        int first = 0;
        while (old[first] != old[i])
            first++;
        m->node = graph->result;
        if (first < i)
            node_set_input(graph->result, i, graph_output(graph, first));
        else if (!(is_shrinking(m) ? shrink_output(m, repair, i) : grow_output(m, repair, i)))
            return false;
    }
    return true;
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
    if (!map_nodes(&m, model->graph) || !map_outputs(&m, repair))
        return report_refusal(&m);
    remove_unread(model->graph);
    return STATUS_OK;
}

static Status fold(Repair *repair, bool is_first)
{
    Fitting *fitting = &repair->fitting;
    PassOptions options = *fitting->folding;
    graph_walk_values(fitting->model->graph, note_name, fitting);
    if (is_first)
        return passes_run(fitting->result_arena, fitting->diag, fitting->model, &options, fitting->result);
    options.keep_nodes = (Strings){0};
    options.taken_names = &fitting->names;
    PassResult later;
    TRY(passes_run(fitting->result_arena, fitting->diag, fitting->model, &options, &later));
    pass_result_append(fitting->result_arena, fitting->result, &later, options.rules);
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
    bool opened = false;
    TRY(fold(repair, true));
    TRY(open_calls(repair, &opened));
    if (opened) {
        TRY(fold(repair, false));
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
    Repair repair = {{.arena = arena_create(model->arena),
                      .diag = diag,
                      .model = model,
                      .goal = &(FitOptions){0},
                      .folding = folding,
                      .result = result,
                      .result_arena = arena},
                     batch};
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
