/* The calls that only look: inspect, check, and the lists of devices and rules. */
#include "api/describe.h"

#include "api/model.h"
#include "check/check.h"
#include "formats/onnx/parameters.h"
#include "graph/print.h"
#include "infer/analysis.h"
#include "kernels/opencl/opencl.h"
#include "rewrites/fold/rules.h"

ModelSummary describe_model(const Call *call, const Model *model)
{
    return (ModelSummary){
        .path = arena_strdup(call->results, model->path),
        .format = model->target.format->name,
        .description = arena_strdup(call->results, model->description),
        .bytes = model->file_bytes,
        .census = census_take(call->results, model),
    };
}

static Declared copy_declared(Arena *arena, const Declared *declared)
{
    if (!declared)
        return (Declared){0};
    Declared copy = *declared;
    copy.digests = NULL;
    if (declared->element)
        copy.element = arena_copy(arena, (Declared[]){copy_declared(arena, declared->element)}, sizeof copy);
    copy.rank = copy.ranked ? copy.rank : 0;
    copy.dims = arena_copy(arena, copy.dims, (size_t)copy.rank * sizeof *copy.dims);
    for (int i = 0; i < copy.rank; i++)
        if (copy.dims[i].name)
            copy.dims[i].name = arena_strdup(arena, copy.dims[i].name);
    return copy;
}

/* What inference proved, which a file's own word for an output may contradict. */
static Declared output_type(Arena *arena, const DimStore *store, const Value *output)
{
    const Meta *meta = &output->meta;
    if (!meta->ranked)
        return copy_declared(arena, output->declared);
    Declared type = {meta->kind, meta->dtype, true, meta->rank, ARENA_ARRAY(arena, DeclaredDim, meta->rank)};
    for (int i = 0; i < meta->rank; i++) {
        if (dim_is_constant(meta->dims[i])) {
            type.dims[i].size = meta->dims[i].offset;
            continue;
        }
        Text name = {.arena = arena};
        dim_print(&name, store, meta->dims[i]);
        type.dims[i] = (DeclaredDim){.size = -1, .name = text_string(&name)};
    }
    return type;
}

static void describe_interface(Arena *arena, const Graph *graph, const DimStore *store, InspectReport *report)
{
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const Value *input = graph->inputs.items[i];
        Port port = {arena_strdup(arena, input->name), copy_declared(arena, input->declared), input->fallback != NULL};
        VECTOR_PUSH(arena, &report->inputs, port);
    }
    for (int i = 0; i < graph_output_count(graph); i++) {
        const Value *output = graph_output(graph, i);
        Port port = {arena_strdup(arena, output->name), output_type(arena, store, output)};
        VECTOR_PUSH(arena, &report->outputs, port);
    }
}

static Status inspect(Call *call)
{
    Model *model;
    TRY(handle_take(call, call->model, &model));
    AnalysisOptions options = {.strict = call->options->strict,
                               .trust_dim_names = !call->options->strict || call->options->trust_dim_names,
                               .ordinary_sizes = !call->options->strict,
                               .learn_facts = true};
    Analysis *analysis = analysis_create(call->scratch, model, options);
    analysis_run(analysis);

    call->report->kind = REPORT_INSPECT;
    call->report->first = describe_model(call, model);
    describe_interface(call->results, model->graph, analysis->dims, &call->report->inspection);
    if (call->options->graph) {
        Text text = {.arena = call->results};
        graph_print(&text, model->graph, (PrintOptions){.dims = analysis->dims, .defaults = onnx_default_op});
        call->report->inspection.graph = text_string(&text);
    }
    return STATUS_OK;
}

refold_status refold_inspect(refold_model *model, refold_report **report)
{
    return call_run((Call){model->context, model}, inspect, report);
}

static Status check(Call *call)
{
    Model *model;
    TRY(options_check_fail_on(call->options, call->diag, FAIL_ON_WARNING));
    TRY(handle_take(call, call->model, &model));
    CheckResult *result = &call->report->check;
    call->report->kind = REPORT_CHECK;
    call->report->first = describe_model(call, model);
    check_model(call->results, model, (CheckOptions){call->options->strict, call->options->trust_dim_names}, result);
    if (result->errors || (result->warnings && call->options->fail_on & FAIL_ON_WARNING)) {
        const Finding *first = &result->findings.items[0];
        call->finding = REFOLD_INVALID;
        diag_set(call->diag, "%s: %s '%s': %s", model->path, first->type, first->node, first->message);
    }
    return STATUS_OK;
}

refold_status refold_check(refold_model *model, refold_report **report)
{
    return call_run((Call){model->context, model}, check, report);
}

static Status list_devices(Call *call)
{
    DeviceList devices = opencl_devices(call->results);
    if (devices.failure)
        return FAIL(call->diag, STATUS_DEVICE, "%s", devices.failure);
    call->report->kind = REPORT_DEVICES;
    for (size_t i = 0; i < devices.count; i++) {
        const DeviceInfo *info = &devices.items[i];
        DeviceRow row = {info->name, info->platform, info->driver, info->type, info->compute_units, info->memory_bytes};
        VECTOR_PUSH(call->results, &call->report->devices, row);
    }
    return STATUS_OK;
}

refold_status refold_list_devices(refold_context *context, refold_report **report)
{
    return call_run((Call){context}, list_devices, report);
}

void describe_rules(const Call *call, RuleList rules)
{
    for (int i = 0; i < rules.count; i++) {
        const Rule *rule = rules.items[i];
        VECTOR_PUSH(call->results, &call->report->rules, (RuleRow){rule->name, rule->summary, !rule->changes_rounding});
    }
}

static Status list_rules(Call *call)
{
    call->report->kind = REPORT_RULES;
    describe_rules(call, rules_all());
    return STATUS_OK;
}

refold_status refold_list_rules(refold_context *context, refold_report **report)
{
    return call_run((Call){context}, list_rules, report);
}
