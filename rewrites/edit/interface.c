#include "rewrites/edit/interface.h"

#include <inttypes.h>
#include <string.h>

#include "rewrites/edit/dim_formula.h"

/* The input's declaration, as a copy that may be changed. */
static Declared *redeclare(Model *model, Value *input, int rank)
{
    Declared *declared = ARENA_NEW(model->arena, Declared);
    if (input->declared)
        *declared = *input->declared;
    DeclaredDim *dims = ARENA_ARRAY(model->arena, DeclaredDim, rank);
    for (int i = 0; i < rank; i++)
        dims[i] = declared->ranked ? declared->dims[i] : (DeclaredDim){.size = -1};
    declared->ranked = true;
    declared->rank = rank;
    declared->dims = dims;
    input->declared = declared;
    model->rewritten = true;
    return declared;
}

static Value *find_input(const Graph *graph, const char *name)
{
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (strcmp(graph->inputs.items[i]->name, name) == 0)
            return graph->inputs.items[i];
    return NULL;
}

Status interface_set_input_shape(Diag *diag, Model *model, const char *name, const DeclaredDim *dims, int rank)
{
    Value *input = find_input(model->graph, name);
    if (!input)
        return FAIL(diag, STATUS_BAD_USAGE, "%s: there is no input named '%s'", model->path, name);
    if (input->declared && input->declared->kind != TYPE_TENSOR)
        return FAIL(diag, STATUS_BAD_USAGE, "%s: input '%s' is not a tensor", model->path, name);
    if (input->declared && input->declared->ranked && input->declared->rank != rank)
        return FAIL(diag, STATUS_BAD_USAGE, "%s: input '%s' has %d dims, not %d", model->path, name,
                    input->declared->rank, rank);
    if (rank > MAX_RANK)
        return FAIL(diag, STATUS_BAD_USAGE, "%s: input '%s' cannot have more than %d dims", model->path, name,
                    MAX_RANK);

    Declared *declared = redeclare(model, input, rank);
    for (int i = 0; i < rank; i++) {
        if (dims[i].size < 0 && !dims[i].name && declared->dims[i].size < 0)
            continue;
        const char *dim_name = dims[i].name ? arena_strdup(model->arena, dims[i].name) : NULL;
        declared->dims[i] = (DeclaredDim){.size = dims[i].size, .name = dim_name};
    }
    return STATUS_OK;
}

void interface_set_input_dim(Model *model, Value *input, int axis, DeclaredDim dim)
{
    redeclare(model, input, input->declared->rank)->dims[axis] = dim;
}

Status interface_set_dim(Diag *diag, Model *model, const char *name, int64_t size)
{
    if (size < 0)
        return FAIL(diag, STATUS_BAD_USAGE, "dim '%s' cannot have the size %" PRId64, name, size);
    bool found = false;
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        Value *input = model->graph->inputs.items[i];
        for (int axis = 0; input->declared && input->declared->ranked && axis < input->declared->rank; axis++) {
            const char *dim_name = input->declared->dims[axis].name;
            if (!dim_name || strcmp(dim_name, name) != 0)
                continue;
            interface_set_input_dim(model, input, axis, (DeclaredDim){.size = size});
            found = true;
        }
    }
    if (!found)
        return FAIL(diag, STATUS_BAD_USAGE, "%s: no input has a dim named '%s'", model->path, name);
    return STATUS_OK;
}

void interface_set_derived_dims(Model *model, const NameMap *sizes)
{
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        Value *input = model->graph->inputs.items[i];
        for (int axis = 0; input->declared && input->declared->ranked && axis < input->declared->rank; axis++) {
            const char *formula = input->declared->dims[axis].name;
            int64_t size;
            if (formula && dim_formula_evaluate(formula, sizes, &size))
                interface_set_input_dim(model, input, axis, (DeclaredDim){.size = size});
        }
    }
}

Status interface_settle(Diag *diag, Model *model)
{
    const Format *format = model->target.format;
    if (format->adopt_interface)
        TRY_AT(diag, format->adopt_interface(diag, model), "%s", model->path);
    return STATUS_OK;
}
