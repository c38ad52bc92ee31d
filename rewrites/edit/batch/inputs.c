/* Finds the batch among a model's inputs, and the size that its graph was made for. */
#include <inttypes.h>
#include <string.h>

#include "infer/analysis.h"
#include "rewrites/edit/batch/batch.h"
#include "rewrites/edit/interface.h"

static int find_dim_named(const Declared *declared, const char *name)
{
    for (int axis = 0; declared && declared->ranked && axis < declared->rank; axis++)
        if (declared->dims[axis].name && strcmp(declared->dims[axis].name, name) == 0)
            return axis;
    return NO_AXIS;
}

int batch_named_axis(const Declared *declared)
{
    return find_dim_named(declared, BATCH_NAME);
}

int batch_usual_axis(const Value *input)
{
    const Declared *declared = input->declared;
    if (input->fallback || (declared && declared->ranked && declared->rank == 0))
        return NO_AXIS;
    int named = batch_named_axis(declared);
    return named == NO_AXIS ? 0 : named;
}

/* Takes the size and the name from the inputs that declare one. */
static Status read_declarations(Diag *diag, const Model *model, BatchInputs *batch)
{
    const Value *first = NULL;
    bool has_batch = false;
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const Value *input = model->graph->inputs.items[i];
        if (batch->axes[i] == NO_AXIS)
            continue;
        if (!input->declared || input->declared->kind != TYPE_TENSOR || !input->declared->ranked || input->fallback)
            return FAIL(diag, STATUS_BAD_USAGE,
                        "input '%s' needs to be a tensor without a default, and a shape, which --input-shape can give",
                        input->name);
        DeclaredDim dim = input->declared->dims[batch->axes[i]];
        int64_t size = dim.size > 0 ? dim.size : dim.hint;
        if (dim.size == 0)
            return FAIL(diag, STATUS_BAD_USAGE, "input '%s' has a batch of 0", input->name);
        if (size && first && size != batch->size)
            return FAIL(diag, STATUS_BAD_USAGE,
                        "input '%s' has a batch of %" PRId64 ", but '%s' one of %" PRId64
                        "; give --input-shape with the name '" BATCH_NAME "' on the right axis, or on none",
                        first->name, batch->size, input->name, size);
        if (size && !first) {
            first = input;
            batch->size = size;
        }
        batch->name = batch->name ? batch->name : dim.name;
        has_batch = true;
    }
    return has_batch ? STATUS_OK : FAIL(diag, STATUS_BAD_USAGE, "no input has a batch");
}

/* Whether |output| shows that the graph was made for a batch of 1, or for any. */
static bool suits_one_sample(DimStore *dims, const Value *output, Dim batch)
{
    const Meta *meta = &output->meta;
    bool suits = !meta->ranked || meta->rank == 0 || !dim_is_constant(dim_simplify(dims, meta->dims[0]));
    for (int axis = 0; axis < meta->rank && !suits; axis++)
        suits = dim_equal(dims, meta->dims[axis], dim_constant(1)) == TRUTH_YES ||
                dim_equal(dims, meta->dims[axis], batch) == TRUTH_YES;
    return suits;
}

/* For a batch that is declared dynamic: the only size at which the graph runs, or else 1. */
static Status derive_size(Diag *diag, Arena *scratch, Model *model, BatchInputs *batch)
{
    const Graph *graph = model->graph;
    Analysis *analysis = analysis_create(
        scratch, model, (AnalysisOptions){.trust_dim_names = true, .ordinary_sizes = true, .learn_facts = true});
    analysis_run(analysis);
    Dim size = dim_constant(1);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        if (batch->axes[i] == NO_AXIS)
            continue;
        size = dim_simplify(analysis->dims, graph->inputs.items[i]->meta.dims[batch->axes[i]]);
        if (dim_is_constant(size) && size.offset > 0) {
            batch->size = size.offset;
            return STATUS_OK;
        }
    }
    batch->size = 1;
    for (int i = 0; i < graph_output_count(graph); i++)
        if (suits_one_sample(analysis->dims, graph_output(graph, i), size))
            return STATUS_OK;
    return FAIL(diag, STATUS_BAD_USAGE,
                "the batch is declared dynamic, but no output follows it; say at which size the model was exported, "
                "with --dim or as a number in --input-shape");
}

Status batch_fix_inputs(Diag *diag, Model *model, BatchInputs *batch)
{
    batch->size = 0;
    batch->name = NULL;
    TRY(read_declarations(diag, model, batch));
    batch->name = batch->name ? batch->name : BATCH_NAME;
    if (!batch->size)
        TRY(derive_size(diag, arena_create(model->arena), model, batch));
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        Value *input = model->graph->inputs.items[i];
        if (batch->axes[i] != NO_AXIS)
            interface_set_input_dim(model, input, batch->axes[i], (DeclaredDim){.size = batch->size});
        if (find_dim_named(input->declared, batch->name) != NO_AXIS)
            return FAIL(diag, STATUS_BAD_USAGE, "input '%s' has a dim named '%s' that is not its batch", input->name,
                        batch->name);
    }
    return STATUS_OK;
}
