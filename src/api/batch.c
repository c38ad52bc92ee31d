#include "api/batch.h"

#include <inttypes.h>
#include <string.h>

#include "api/model.h"
#include "api/requests.h"
#include "infer/analysis.h"
#include "rewrites/edit/interface.h"

/* An input as it was before the options changed it. */
typedef struct FormerInput {
    const Value *value;
    const Declared *declared;
    int batch_axis;
    bool is_redeclared;
} FormerInput;

typedef VECTOR(FormerInput) FormerInputs;

static Status note_inputs(const Call *call, const Model *model, FormerInputs *formers)
{
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const Value *input = model->graph->inputs.items[i];
        FormerInput former = {input, input->declared, batch_usual_axis(input)};
        Declared requested;
        TRY(requests_input_shape(call, model, input->name, &requested));
        former.is_redeclared = requested.ranked;
        if (former.is_redeclared)
            former.batch_axis = batch_named_axis(&requested);
        VECTOR_PUSH(call->scratch, formers, former);
    }
    return STATUS_OK;
}

/* NULL for an input that the options made. */
static const FormerInput *former_of(const FormerInputs *formers, const Value *input, size_t index)
{
    if (index < formers->count && formers->items[index].value == input)
        return &formers->items[index];
    for (size_t i = 0; i < formers->count; i++)
        if (formers->items[i].value == input)
            return &formers->items[i];
    return NULL;
}

/* The size that the file gave a dim which --input-shape has made dynamic; else 0. */
static int64_t size_given_up(const FormerInput *former, int axis)
{
    if (!former || !former->is_redeclared || !former->declared || !former->declared->ranked ||
        former->value->declared->dims[axis].size >= 0)
        return 0;
    DeclaredDim dim = former->declared->dims[axis];
    return dim.size > 0 ? dim.size : dim.hint;
}

static Status fix_batch(const Call *call, Model *model, const FormerInputs *formers, BatchInputs *batch)
{
    const Values *inputs = &model->graph->inputs;
    batch->axes = ARENA_ARRAY(call->scratch, int, inputs->count);
    for (size_t i = 0; i < inputs->count; i++) {
        Value *input = inputs->items[i];
        const FormerInput *former = former_of(formers, input, i);
        int axis = batch->axes[i] = former ? former->batch_axis : batch_usual_axis(input);
        int64_t size = axis == NO_AXIS ? 0 : size_given_up(former, axis);
        if (size)
            interface_set_input_dim(model, input, axis, (DeclaredDim){.size = size});
    }
    TRY_AT(call->diag, batch_fix_inputs(call->diag, model, batch), "%s: --dynamic-batch", model->path);
    return STATUS_OK;
}

typedef struct FreedDim {
    const Value *input;
    int axis;
    bool looks_like_batch;
} FreedDim;

static Status refuse_baked_dim(const Call *call, const Model *model, FreedDim freed, const Node *node, int64_t size)
{
    const char *advice = "";
    if (freed.looks_like_batch && !call->options->dynamic_batch)
        advice = "; if that is the batch, --dynamic-batch repairs the graph";
    return FAIL(call->diag, STATUS_BAD_USAGE,
                "%s: --input-shape: axis %d of input '%s' cannot be dynamic: %s '%s' runs only where it is %" PRId64
                "%s",
                model->path, freed.axis, freed.input->name, node->type, node_label(node), size, advice);
}

/* By node id: a runtime may skip the others, so they prove nothing. */
static const bool *find_needed_nodes(Arena *arena, const Model *model)
{
    bool *needed = ARENA_ARRAY(arena, bool, model->node_count);
    const Graph *graph = model->graph;
    needed[graph->result->id] = true;
    for (const Node *node = graph->result->previous; node; node = node->previous)
        for (int i = 0; i < node->output_count; i++)
            for (const Use *use = node->outputs[i] ? node->outputs[i]->uses : NULL; use; use = use->next)
                needed[node->id] |= use->node->graph != graph || needed[use->node->id];
    return needed;
}

static Status check_freed_dims(const Call *call, Model *model, const FormerInputs *formers)
{
    VECTOR(FreedDim) freed = {0};
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const Value *input = model->graph->inputs.items[i];
        const FormerInput *former = former_of(formers, input, i);
        for (int axis = 0; former && former->is_redeclared && axis < input->declared->rank; axis++)
            if (size_given_up(former, axis))
                VECTOR_PUSH(call->scratch, &freed, (FreedDim){input, axis, axis == 0 || axis == former->batch_axis});
    }
    if (!freed.count)
        return STATUS_OK;
    const bool *needed = find_needed_nodes(call->scratch, model);
    Analysis *analysis = analysis_create(arena_create(model->arena), model,
                                         (AnalysisOptions){.ordinary_sizes = true, .learn_facts = true});
    FOR_EACH_NODE (node, model->graph) {
        if (needed[node->id])
            analysis_infer_node(analysis, node);
        for (size_t i = 0; i < freed.count; i++) {
            Dim dim = freed.items[i].input->meta.dims[freed.items[i].axis];
            Bounds bounds = dim_bounds(analysis->dims, dim);
            if (bounds.low == bounds.high || bounds.high == 1)
                return refuse_baked_dim(call, model, freed.items[i], node, bounds.high);
        }
    }
    return STATUS_OK;
}

Status take_with_batch(Call *call, bool will_save, Model **model)
{
    FormerInputs formers = {0};
    TRY(handle_read(call, call->model, model));
    TRY(note_inputs(call, *model, &formers));
    TRY(handle_take(call, call->model, model));
    if (call->options->dynamic_batch)
        TRY(fix_batch(call, *model, &formers, &call->batch));
    return will_save ? check_freed_dims(call, *model, &formers) : STATUS_OK;
}

void fix_batch_of_copy(const Call *call, Model *copy)
{
    const BatchInputs *batch = &call->batch;
    for (size_t i = 0; batch->axes && i < copy->graph->inputs.count; i++)
        if (batch->axes[i] != NO_AXIS)
            interface_set_input_dim(copy, copy->graph->inputs.items[i], batch->axes[i],
                                    (DeclaredDim){.size = batch->size});
}
