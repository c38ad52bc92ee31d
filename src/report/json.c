/* Reports as JSON. docs/json.md describes the fields, which scripts rely on: add to them, and change none. */
#include <math.h>

#include "report/digest.h"
#include "report/json_text.h"

enum {
    SIGNIFICANT_DIGITS = 9
};

/* The tree is built from the root down, so that the root owns each value before anything else is allocated. */
typedef struct Writer {
    Arena *scratch;
    Text escaped;
    bool out_of_memory;
} Writer;

/* An object or an array being filled. */
typedef struct Place {
    Writer *writer;
    json_t *json;
} Place;

/* |key| is NULL in an array. Takes |value|, which is NULL when jansson had no memory for it. */
static Place put(Place place, const char *key, json_t *value)
{
    bool failed = key ? json_object_set_new(place.json, key, value) : json_array_append_new(place.json, value);
    place.writer->out_of_memory |= failed;
    return (Place){place.writer, failed ? NULL : value};
}

/* JSON holds only valid UTF-8, which a model's names need not be. */
static const char *escape(Writer *writer, const char *string)
{
    writer->escaped.length = 0;
    text_append_escaped(&writer->escaped, string);
    return *string ? text_string(&writer->escaped) : "";
}

static void put_string(Place place, const char *key, const char *string)
{
    put(place, key, string ? json_string(escape(place.writer, string)) : json_null());
}

static void put_integer(Place place, const char *key, int64_t number)
{
    put(place, key, json_integer(number));
}

static void put_real(Place place, const char *key, double number)
{
    put(place, key, isfinite(number) ? json_real(number) : json_null());
}

static void put_strings(Place place, const char *key, const Strings *strings)
{
    Place array = put(place, key, json_array());
    for (size_t i = 0; i < strings->count; i++)
        put_string(array, NULL, strings->items[i]);
}

static void put_model(Place place, const char *key, const ModelSummary *model)
{
    Place object = put(place, key, json_object());
    put_string(object, "path", model->path);
    put_string(object, "format", model->format);
    put_string(object, "description", model->description);
    put_integer(object, "bytes", model->bytes);
    put_integer(object, "nodes", model->census.nodes);
    put_integer(object, "views", model->census.views);
    put_integer(object, "shape_nodes", model->census.shape_nodes);
    Place operators = put(object, "operators", json_object());
    for (size_t i = 0; i < model->census.operators.count; i++) {
        const OpCount *count = &model->census.operators.items[i];
        put_integer(operators, escape(place.writer, count->type), count->count);
    }
}

static void put_placement(Place object, const BackendReport *backend)
{
    put_string(object, "device", backend->kind);
    put_string(object, "device_name", backend->name);
    put_integer(object, "device_nodes", backend->device_nodes);
    put_integer(object, "fallback_nodes", backend->fallback_nodes);
    put_strings(object, "fallback_types", &backend->fallback_types);
}

static void put_difference(Place place, const VerifyResult *result)
{
    if (result->verdict != VERDICT_DIFFERENT) {
        put(place, "difference", json_null());
        return;
    }
    Place object = put(place, "difference", json_object());
    put_string(object, "detail", result->difference.detail);
    put_string(object, "value", result->difference.value);
    put_string(object, "rule", result->difference.rule);
    put_string(object, "inputs", result->difference.inputs);
    put_string(object, "device_name", result->difference.backend);
}

static void put_verification(Place place, const VerifyResult *result)
{
    Place object = put(place, "verification", json_object());
    put_string(object, "status", verdict_name(result->verdict));
    put_string(object, "reason", result->reason);
    put_difference(object, result);
    Place backends = put(object, "backends", json_array());
    for (size_t i = 0; i < result->backends.count; i++) {
        const BackendReport *backend = &result->backends.items[i];
        Place entry = put(backends, NULL, json_object());
        put_placement(entry, backend);
        put_integer(entry, "trials", backend->trials);
        put(entry, "identical", json_boolean(backend->identical));
        put(entry, "compared_outputs", json_boolean(backend->compared_outputs));
        put_real(entry, "max_error", backend->compared_outputs ? backend->max_error : NAN);
    }
    put_strings(object, "sizes", &result->trials);
    put_integer(object, "changed_nodes", result->changed_nodes);
    put_integer(object, "changed_nodes_run", result->changed_nodes_run);
    put_integer(object, "changed_nodes_unreachable", result->changed_nodes_unreachable);
    put_strings(object, "stand_ins", &result->stand_ins);
    put_strings(object, "notes", &result->notes);
}

static void put_remainders(Place list, const Remainder *remainders, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        Place entry = put(list, NULL, json_object());
        put_string(entry, "node", remainders[i].node);
        put_string(entry, "type", remainders[i].type);
        put_string(entry, "reason", remainders[i].reason);
    }
}

static void put_optimize(Place root, const Report *report)
{
    const PassResult *passes = &report->passes;
    put_model(root, "before", &report->first);
    put_model(root, "after", &report->second);
    Place rules = put(root, "rules", json_object());
    for (size_t i = 0; i < passes->fired.count; i++)
        put_integer(rules, passes->fired.items[i].rule, passes->fired.items[i].count);
    put(root, "exact", json_boolean(!passes->changed_rounding && !passes->rounded_constants && !passes->converted));
    put_strings(root, "fitting", &passes->fitting_notes);
    put_remainders(put(root, "unconverted", json_array()), passes->unconverted.items, passes->unconverted.count);
    put_strings(root, "assumed_names", &passes->assumed_names);
    put_verification(root, &report->verification);
    put(root, "saved", json_boolean(report->saved));
    put_strings(root, "unused_files", &report->unused_files);
    Place remaining = put(root, "remaining", report->explains ? json_array() : json_null());
    put_remainders(remaining, passes->remainders.items, report->explains ? passes->remainders.count : 0);
}

static void put_verify(Place root, const Report *report)
{
    put_model(root, "first", &report->first);
    put_model(root, "second", &report->second);
    put_verification(root, &report->verification);
}

static void put_check(Place root, const Report *report)
{
    const CheckResult *check = &report->check;
    put_model(root, "model", &report->first);
    put_integer(root, "views", check->views);
    put_integer(root, "proved_views", check->proved_views);
    put_integer(root, "errors", check->errors);
    put_integer(root, "warnings", check->warnings);
    Place findings = put(root, "findings", json_array());
    for (size_t i = 0; i < check->findings.count; i++) {
        const Finding *finding = &check->findings.items[i];
        Place entry = put(findings, NULL, json_object());
        put_string(entry, "severity", severity_name(finding->severity));
        put_string(entry, "kind", finding->kind);
        put_string(entry, "node", finding->node);
        put_string(entry, "type", finding->type);
        put_string(entry, "message", finding->message);
        put_string(entry, "fails_with", finding->failing);
        put_integer(entry, "count", finding->count);
    }
}

static void put_ports(Place place, const char *key, const Ports *ports)
{
    Place array = put(place, key, json_array());
    for (size_t i = 0; i < ports->count; i++) {
        const Port *port = &ports->items[i];
        Place entry = put(array, NULL, json_object());
        put_string(entry, "name", port->name);
        put_string(entry, "dtype", dtype_name(port->type.dtype));
        Place shape = put(entry, "shape", port->type.ranked ? json_array() : json_null());
        for (int axis = 0; axis < port->type.rank; axis++) {
            const DeclaredDim *dim = &port->type.dims[axis];
            if (dim->size >= 0)
                put_integer(shape, NULL, dim->size);
            else
                put_string(shape, NULL, dim->name);
        }
        put(entry, "sequence", json_boolean(port->type.kind == TYPE_SEQUENCE));
        put(entry, "has_default", json_boolean(port->has_default));
    }
}

static void put_inspect(Place root, const Report *report)
{
    put_model(root, "model", &report->first);
    put_ports(root, "inputs", &report->inspection.inputs);
    put_ports(root, "outputs", &report->inspection.outputs);
    put(root, "graph", report->inspection.graph ? json_string(report->inspection.graph) : json_null());
}

static Place put_run_value(Place array, const RunValue *value)
{
    Place entry = put(array, NULL, json_object());
    put_string(entry, "name", value->name);
    put_string(entry, "dtype", dtype_name(value->tensor.dtype));
    Place shape = put(entry, "shape", json_array());
    for (int axis = 0; axis < value->tensor.rank; axis++)
        put_integer(shape, NULL, value->tensor.dims[axis]);
    return entry;
}

static void put_run(Place root, const Report *report)
{
    const RunReport *run = &report->run;
    put_placement(root, &run->backend);
    Place inputs = put(root, "inputs", json_array());
    for (size_t i = 0; i < run->inputs.count; i++)
        put(put_run_value(inputs, &run->inputs.items[i]), "seeded", json_boolean(run->inputs.items[i].seeded));
    Place outputs = put(root, "outputs", json_array());
    for (size_t i = 0; i < run->outputs.count; i++)
        put_string(put_run_value(outputs, &run->outputs.items[i]), "file", run->outputs.items[i].file);
    put_real(root, "first_ms", run->first_ms);
    put_real(root, "median_ms", run->repeat ? run->median_ms : NAN);
    put_real(root, "min_ms", run->repeat ? run->min_ms : NAN);
    Place profile = put(root, "profile", run->profiled ? json_array() : json_null());
    for (size_t i = 0; i < run->profile.count; i++) {
        Place entry = put(profile, NULL, json_object());
        put_string(entry, "type", run->profile.items[i].type);
        put_integer(entry, "calls", run->profile.items[i].calls);
        put_real(entry, "ms", run->profile.items[i].ms);
    }
}

static void put_devices(Place root, const Report *report)
{
    Place devices = put(root, "devices", json_array());
    for (size_t i = 0; i < report->devices.count; i++) {
        const DeviceRow *device = &report->devices.items[i];
        Place entry = put(devices, NULL, json_object());
        put_string(entry, "device", arena_printf(root.writer->scratch, "opencl:%zu", i));
        put_string(entry, "name", device->name);
        put_string(entry, "type", device->type);
        put_string(entry, "platform", device->platform);
        put_string(entry, "driver", device->driver);
        put_integer(entry, "compute_units", device->compute_units);
        put_integer(entry, "memory_bytes", device->memory_bytes);
    }
}

static void put_rules(Place root, const Report *report)
{
    Place rules = put(root, "rules", json_array());
    for (size_t i = 0; i < report->rules.count; i++) {
        Place entry = put(rules, NULL, json_object());
        put_string(entry, "name", report->rules.items[i].name);
        put_string(entry, "summary", report->rules.items[i].summary);
        put(entry, "exact", json_boolean(report->rules.items[i].exact));
    }
}

Status report_print_json(Text *text, Diag *diag, const Report *report)
{
    static void (*const views[])(Place root, const Report *report) = {
        [REPORT_OPTIMIZE] = put_optimize, [REPORT_VERIFY] = put_verify, [REPORT_CHECK] = put_check,
        [REPORT_INSPECT] = put_inspect,   [REPORT_RUN] = put_run,       [REPORT_DEVICES] = put_devices,
        [REPORT_RULES] = put_rules,
    };
    Arena *scratch = arena_create(text->arena);
    Writer writer = {scratch, {.arena = scratch}};
    json_t *root = json_owned_by(scratch, json_object());
    views[report->kind]((Place){&writer, root}, report);

    size_t flags = JSON_INDENT(2) | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS);
    bool is_complete = !writer.out_of_memory && text_append_json(text, scratch, root, flags);
    if (is_complete)
        text_append(text, "\n");
    arena_destroy(scratch);
    return is_complete ? STATUS_OK : FAIL(diag, STATUS_NO_MEMORY, "out of memory");
}
