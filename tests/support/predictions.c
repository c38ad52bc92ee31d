#include "tests/support/predictions.h"

#include <inttypes.h>

typedef struct Audit {
    Arena *arena;
    const Analysis *analysis;
    int64_t *values; /* by symbol */
    int64_t checked;
    Diag finding; /* the first */
    Status status;
} Audit;

static Status check_dim(Audit *audit, Diag *diag, Dim dim, int64_t actual)
{
    const DimStore *dims = audit->analysis->dims;
    SymbolId symbol;
    /* A symbol of a body has another value on each trip. */
    if (dim_symbols(dim, &symbol, 1) == 1 && dim_identical(dim, dim_of_symbol(dims, symbol)) &&
        audit->values[symbol] == DIM_UNBOUND && dim_depth(dim) == 0) {
        audit->values[symbol] = actual;
        return STATUS_OK;
    }
    int64_t predicted;
    if (!dim_evaluate(dims, dim, audit->values, &predicted))
        return STATUS_OK;
    audit->checked++;
    if (predicted == actual)
        return STATUS_OK;
    Text text = {.arena = audit->arena};
    dim_print(&text, dims, dim);
    return FAIL(diag, STATUS_REJECTED, "%s is %" PRId64 ", but the run gave %" PRId64, text_string(&text), predicted,
                actual);
}

static Status check_tensor(Audit *audit, Diag *diag, const Meta *meta, const Tensor *tensor)
{
    if (meta->dtype != DTYPE_UNKNOWN && meta->dtype != tensor->dtype)
        return FAIL(diag, STATUS_REJECTED, "it is %s, not %s", dtype_name(tensor->dtype), dtype_name(meta->dtype));
    if (meta->ranked && meta->rank != tensor->rank)
        return FAIL(diag, STATUS_REJECTED, "it has %d axes, not %d", tensor->rank, meta->rank);
    for (int axis = 0; axis < meta->rank; axis++) {
        if (!dim_identical(meta->dims[axis], audit->analysis->varying))
            TRY_AT(diag, check_dim(audit, diag, meta->dims[axis], tensor->dims[axis]), "axis %d", axis);
        else if (meta->kind != TYPE_SEQUENCE)
            return FAIL(diag, STATUS_REJECTED, "axis %d varies, as only that of a sequence may", axis);
    }
    for (int i = 0; meta->contents && i < tensor_count(tensor); i++)
        TRY_AT(diag, check_dim(audit, diag, meta->contents[i], tensor_get_int(tensor, i)), "element %d", i);
    return STATUS_OK;
}

static Status check_datum(Audit *audit, Diag *diag, const Meta *meta, const Datum *datum)
{
    if (meta->kind == (datum->is_sequence ? TYPE_TENSOR : TYPE_SEQUENCE))
        return FAIL(diag, STATUS_REJECTED, "a tensor was taken for a sequence, or a sequence for a tensor");
    for (int64_t i = 0; i < datum->item_count; i++)
        TRY(check_tensor(audit, diag, meta, &datum->items[i]));
    return datum->is_sequence ? STATUS_OK : check_tensor(audit, diag, meta, &datum->tensor);
}

/* A finding counts only if the run goes on to succeed, so it does not stop the run. */
static void check_value(Audit *audit, const Value *value, const Datum *datum)
{
    if (!value || audit->status != STATUS_OK || (!datum->is_sequence && !tensor_is_present(&datum->tensor)))
        return;
    audit->status = check_datum(audit, &audit->finding, &value->meta, datum);
    if (audit->status != STATUS_OK)
        diag_locate(&audit->finding, "inference of '%s'", value->name);
}

static Status observe(void *context, const Node *node, Datum *outputs)
{
    Audit *audit = context;
    for (size_t i = 0; i < audit->analysis->rejections.count && audit->status == STATUS_OK; i++)
        if (audit->analysis->rejections.items[i].node == node)
            audit->status = FAIL(&audit->finding, STATUS_REJECTED, "'%s' ran, but inference says: %s", node_label(node),
                                 audit->analysis->rejections.items[i].reason);
    for (int i = 0; i < node->output_count; i++)
        check_value(audit, node->outputs[i], &outputs[i]);
    return STATUS_OK;
}

Status check_predictions(Arena *arena, Diag *diag, const Analysis *analysis, const Datum *inputs, bool *ran,
                         int64_t *checked)
{
    const Graph *graph = analysis->model->graph;
    int symbol_count = dim_symbol_count(analysis->dims);
    Audit audit = {arena, analysis, ARENA_ARRAY(arena, int64_t, symbol_count)};
    for (int i = 0; i < symbol_count; i++)
        audit.values[i] = DIM_UNBOUND;
    for (size_t i = 0; i < graph->inputs.count; i++)
        check_value(&audit, graph->inputs.items[i], &inputs[i]);

    ExecOptions options = {.max_bytes = 1 << 28, .hooks = {.observe = observe, .context = &audit}};
    Executor *executor = executor_create(arena, analysis->model, options);
    Datum *outputs = ARENA_ARRAY(arena, Datum, graph_output_count(graph));
    *ran = executor_run(executor, arena, diag, inputs, outputs) == STATUS_OK;
    if (!*ran)
        return STATUS_OK;
    *checked += audit.checked;
    *diag = audit.finding;
    return audit.status;
}
