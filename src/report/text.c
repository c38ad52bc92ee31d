/* Reports for a terminal. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "report/digest.h"

enum {
    LINE_WIDTH = 100,
    MAX_TRIALS_SHOWN = 4,
    LABEL_WIDTH = 12,
    MIN_NAME_WIDTH = 18,
    MAX_NAME_WIDTH = 40, /* a longer name pushes its own row aside */
};

/* The numbers are ANSI's. */
typedef enum Style {
    PLAIN = 0,
    BOLD = 1,
    FAINT = 2,
    RED = 31,
    GREEN = 32,
    YELLOW = 33,
} Style;

typedef struct Screen {
    Text *text;
    Arena *scratch;
    bool color;
} Screen;

/* All text passes through here, so that nothing from a model can act on the terminal. */
static void show(const Screen *screen, Style style, const char *string)
{
    bool styled = screen->color && style != PLAIN;
    if (styled)
        text_printf(screen->text, "\033[%dm", style);
    text_append_escaped(screen->text, string);
    if (styled)
        text_append(screen->text, "\033[0m");
}

static void end_line(const Screen *screen)
{
    text_append(screen->text, "\n");
}

#define SHOW(screen, style, ...) show(screen, style, arena_printf((screen)->scratch, __VA_ARGS__))
#define SHOW_LINE(screen, style, ...) (SHOW(screen, style, __VA_ARGS__), end_line(screen))

static void show_heading(const Screen *screen, const char *heading)
{
    end_line(screen);
    show(screen, BOLD, heading);
    end_line(screen);
}

static void show_fact(const Screen *screen, const char *label, const char *text)
{
    SHOW_LINE(screen, PLAIN, "  %-*s%s", LABEL_WIDTH, label, text);
}

/* Indented, with commas, on as many lines as it takes. */
static void show_wrapped(const Screen *screen, const Strings *items)
{
    size_t column = 0;
    for (size_t i = 0; i < items->count; i++) {
        size_t length = strlen(items->items[i]) + 2;
        if (column && column + length > LINE_WIDTH) {
            end_line(screen);
            column = 0;
        }
        SHOW(screen, PLAIN, "%s%s%s", column ? " " : "  ", items->items[i], i + 1 < items->count ? "," : "");
        column += length;
    }
    end_line(screen);
}

static int widen(int width, const char *name)
{
    int length = (int)strnlen(name, MAX_NAME_WIDTH);
    return length > width ? length : width;
}

static void show_change(const Screen *screen, int width, const char *name, const char *before, const char *after,
                        const char *change)
{
    SHOW(screen, PLAIN, "  %-*s %11s %11s", width, name, before, after);
    if (*change)
        SHOW(screen, *change == '-' ? GREEN : YELLOW, " %7s", change);
    end_line(screen);
}

static void show_count_change(const Screen *screen, int width, const CountChange *row)
{
    Arena *scratch = screen->scratch;
    show_change(screen, width, row->name, arena_printf(scratch, "%" PRId64, row->before),
                arena_printf(scratch, "%" PRId64, row->after), phrase_change(scratch, row->before, row->after));
}

static void show_counts(const Screen *screen, const Report *report)
{
    Arena *scratch = screen->scratch;
    CountChanges operators = digest_operators(scratch, report), totals = digest_totals(scratch, report);
    int width = MIN_NAME_WIDTH;
    for (size_t i = 0; i < operators.count; i++)
        width = widen(width, operators.items[i].name);

    end_line(screen);
    SHOW_LINE(screen, BOLD, "%-*s %11s %11s", width + 2, "Operators", "before", "after");
    int64_t unchanged = 0;
    for (size_t i = 0; i < operators.count; i++) {
        if (operators.items[i].before == operators.items[i].after)
            unchanged += operators.items[i].before;
        else
            show_count_change(screen, width, &operators.items[i]);
    }
    if (unchanged)
        show_count_change(screen, width, &(CountChange){"all others", unchanged, unchanged});
    show_heading(screen, "Totals");
    for (size_t i = 0; i < totals.count; i++)
        show_count_change(screen, width, &totals.items[i]);
    int64_t before = report->first.bytes, after = report->second.bytes;
    show_change(screen, width, "File size", phrase_bytes(scratch, before), phrase_bytes(scratch, after),
                phrase_change(scratch, before, after));
}

static void show_rules_fired(const Screen *screen, const PassResult *passes)
{
    Strings items = {0};
    for (size_t i = 0; i < passes->fired.count; i++) {
        const RuleCount *fired = &passes->fired.items[i];
        VECTOR_PUSH(screen->scratch, &items, arena_printf(screen->scratch, "%s %" PRId64, fired->rule, fired->count));
    }
    if (!items.count)
        VECTOR_PUSH(screen->scratch, &items, "none fired");
    show_heading(screen, "Rules");
    show_wrapped(screen, &items);
    const char *assumption = phrase_assumption(screen->scratch, passes);
    if (assumption)
        show_fact(screen, "Assumed", assumption);
}

static void show_conversions(const Screen *screen, const Report *report)
{
    const char *conversion = phrase_conversion(screen->scratch, report);
    const Strings *notes = &report->passes.fitting_notes;
    if (conversion || notes->count)
        show_heading(screen, "Conversions");
    if (conversion)
        SHOW_LINE(screen, PLAIN, "  %s", conversion);
    for (size_t i = 0; i < notes->count; i++)
        SHOW_LINE(screen, PLAIN, "  %s", notes->items[i]);
}

static void show_remainders(const Screen *screen, const PassResult *passes)
{
    RemainderGroups groups = digest_remainders(screen->scratch, passes->remainders.items, passes->remainders.count);
    if (!groups.count)
        show_heading(screen, "No view or Shape stayed");
    for (size_t i = 0; i < groups.count; i++) {
        const RemainderGroup *group = groups.items[i];
        end_line(screen);
        SHOW(screen, BOLD, "%zu %s stayed: ", group->nodes.count, group->type);
        SHOW_LINE(screen, PLAIN, "%s", group->reason);
        show_wrapped(screen, &group->nodes);
    }
}

static void show_verification(const Screen *screen, const VerifyResult *result)
{
    static const Style styles[] = {
        [VERDICT_SKIPPED] = YELLOW, [VERDICT_VERIFIED] = GREEN, [VERDICT_PARTIAL] = YELLOW,
        [VERDICT_UNVERIFIED] = RED, [VERDICT_DIFFERENT] = RED,
    };
    end_line(screen);
    show(screen, BOLD, "Verification: ");
    SHOW_LINE(screen, styles[result->verdict], "%s", verdict_name(result->verdict));
    Facts facts = digest_verification(screen->scratch, result, MAX_TRIALS_SHOWN);
    for (size_t i = 0; i < facts.count; i++)
        show_fact(screen, facts.items[i].label, facts.items[i].text);
}

static void show_model(const Screen *screen, const ModelSummary *model)
{
    show(screen, BOLD, model->path);
    SHOW_LINE(screen, PLAIN, " (%s; %" PRId64 " node%s, %s)", model->description, model->census.nodes,
              plural(model->census.nodes), phrase_bytes(screen->scratch, model->bytes));
}

static void show_optimize(const Screen *screen, const Report *report)
{
    show_model(screen, &report->first);
    show_conversions(screen, report);
    show_counts(screen, report);
    show_rules_fired(screen, &report->passes);
    if (report->explains)
        show_remainders(screen, &report->passes);
    show_verification(screen, &report->verification);
    end_line(screen);
    const char *rule = report->verification.difference.rule;
    if (report->saved)
        SHOW_LINE(screen, BOLD, "Saved %s", report->second.path);
    else if (rule && rule[0] != '-') /* fitting goes by the name of its option */
        SHOW_LINE(screen, RED, "Nothing was saved. Try --skip-rules %s", rule);
    else
        SHOW_LINE(screen, RED, "Nothing was saved.");
    for (size_t i = 0; i < report->unused_files.count; i++)
        SHOW_LINE(screen, PLAIN, "It no longer uses %s; delete that unless another model does",
                  report->unused_files.items[i]);
}

static void show_verify(const Screen *screen, const Report *report)
{
    show_model(screen, &report->first);
    show_model(screen, &report->second);
    show_verification(screen, &report->verification);
}

static void show_finding(const Screen *screen, const Finding *finding)
{
    static const Style styles[] = {[SEVERITY_NOTE] = BOLD, [SEVERITY_WARNING] = YELLOW, [SEVERITY_ERROR] = RED};
    end_line(screen);
    SHOW(screen, styles[finding->severity], "%s: ", severity_name(finding->severity));
    show(screen, PLAIN, finding->message);
    SHOW_LINE(screen, FAINT, " [%s]", finding->kind);
    SHOW(screen, PLAIN, "  at %s '%s'", finding->type, finding->node);
    if (finding->count > 1)
        SHOW(screen, PLAIN, " and %" PRId64 " more", finding->count - 1);
    end_line(screen);
    if (finding->failing)
        SHOW_LINE(screen, PLAIN, "  fails with %s", finding->failing);
}

static void show_check(const Screen *screen, const Report *report)
{
    const CheckResult *check = &report->check;
    show_model(screen, &report->first);
    for (size_t i = 0; i < check->findings.count; i++)
        show_finding(screen, &check->findings.items[i]);
    end_line(screen);
    SHOW_LINE(screen, check->errors ? RED : GREEN,
              "%" PRId64 " of %" PRId64 " view%s proved valid; %" PRId64 " error%s, %" PRId64 " warning%s, %" PRId64
              " note%s",
              check->proved_views, check->views, plural(check->views), check->errors, plural(check->errors),
              check->warnings, plural(check->warnings), check->notes, plural(check->notes));
}

/* The sizes that a Paddle file states without holding its inputs to them. */
static void print_hints(Text *text, const Declared *type)
{
    bool has_hint = false;
    for (int i = 0; i < type->rank; i++)
        has_hint |= type->dims[i].hint > 0;
    if (!has_hint)
        return;
    DeclaredDim *dims = arena_copy(text->arena, type->dims, (size_t)type->rank * sizeof *dims);
    for (int i = 0; i < type->rank; i++)
        if (dims[i].hint > 0)
            dims[i].size = dims[i].hint;
    text_append(text, ", declared as ");
    declared_print(text, &(Declared){type->kind, type->dtype, true, type->rank, dims});
}

static void show_ports(const Screen *screen, const char *heading, const Ports *ports)
{
    int width = MIN_NAME_WIDTH;
    for (size_t i = 0; i < ports->count; i++)
        width = widen(width, ports->items[i].name);
    show_heading(screen, heading);
    for (size_t i = 0; i < ports->count; i++) {
        const Port *port = &ports->items[i];
        Text type = {.arena = screen->scratch};
        declared_print(&type, &port->type);
        print_hints(&type, &port->type);
        SHOW_LINE(screen, PLAIN, "  %-*s  %s%s", width, port->name, text_string(&type),
                  port->has_default ? ", has a default" : "");
    }
}

static void show_inspect(const Screen *screen, const Report *report)
{
    const Census *census = &report->first.census;
    show_model(screen, &report->first);
    show_ports(screen, "Inputs", &report->inspection.inputs);
    show_ports(screen, "Outputs", &report->inspection.outputs);
    int width = MIN_NAME_WIDTH;
    for (size_t i = 0; i < census->operators.count; i++)
        width = widen(width, census->operators.items[i].type);
    end_line(screen);
    show(screen, BOLD, "Operators");
    SHOW_LINE(screen, PLAIN, " (%" PRId64 " view%s, %" PRId64 " of shape arithmetic)", census->views,
              plural(census->views), census->shape_nodes);
    for (size_t i = 0; i < census->operators.count; i++)
        SHOW_LINE(screen, PLAIN, "  %-*s %7" PRId64, width, census->operators.items[i].type,
                  census->operators.items[i].count);
    if (report->inspection.graph) {
        show_heading(screen, "Graph");
        text_append(screen->text, report->inspection.graph);
    }
}

static void print_spread(Text *line, const Tensor *tensor)
{
    double min = INFINITY, max = -INFINITY, sum = 0;
    int64_t count = tensor_count(tensor), finite = 0;
    for (int64_t i = 0; i < count; i++) {
        double element = tensor_get_float(tensor, i);
        if (!isfinite(element))
            continue;
        min = fmin(min, element);
        max = fmax(max, element);
        sum += element;
        finite++;
    }
    if (finite)
        text_printf(line, ", from %.6g to %.6g, mean %.6g", min, max, sum / (double)finite);
    if (finite < count)
        text_printf(line, ", %" PRId64 " not finite", count - finite);
}

static void show_run_values(const Screen *screen, const char *heading, const RunValues *values)
{
    int width = MIN_NAME_WIDTH;
    for (size_t i = 0; i < values->count; i++)
        width = widen(width, values->items[i].name);
    show_heading(screen, heading);
    for (size_t i = 0; i < values->count; i++) {
        const RunValue *value = &values->items[i];
        Text line = {.arena = screen->scratch};
        tensor_print_type(&line, &value->tensor);
        if (value->seeded)
            text_append(&line, ", seeded");
        if (value->tensor.data && dtype_is_computable(value->tensor.dtype))
            print_spread(&line, &value->tensor);
        if (value->file)
            text_printf(&line, " -> %s", value->file);
        SHOW_LINE(screen, PLAIN, "  %-*s  %s", width, value->name, text_string(&line));
    }
}

static void show_profile(const Screen *screen, const RunReport *run)
{
    int width = MIN_NAME_WIDTH;
    double total = 0;
    for (size_t i = 0; i < run->profile.count; i++) {
        width = widen(width, run->profile.items[i].type);
        total += run->profile.items[i].ms;
    }
    end_line(screen);
    SHOW_LINE(screen, BOLD, "%-*s %7s %11s %7s", width + 2, "Profile", "calls", "ms", "share");
    for (size_t i = 0; i < run->profile.count; i++) {
        const ProfileRow *row = &run->profile.items[i];
        SHOW_LINE(screen, PLAIN, "  %-*s %7" PRId64 " %11.3f %6.1f%%", width, row->type, row->calls, row->ms,
                  total > 0 ? 100 * row->ms / total : 0);
    }
}

static void show_run(const Screen *screen, const Report *report)
{
    const RunReport *run = &report->run;
    show(screen, BOLD, report->first.path);
    SHOW_LINE(screen, PLAIN, " on %s", phrase_device(screen->scratch, &run->backend));
    if (strcmp(run->backend.kind, "cpu") != 0)
        SHOW_LINE(screen, PLAIN, "  %s", phrase_placement(screen->scratch, &run->backend));
    show_run_values(screen, "Inputs", &run->inputs);
    show_run_values(screen, "Outputs", &run->outputs);
    if (run->profile.count)
        show_profile(screen, run);
    end_line(screen);
    SHOW_LINE(screen, PLAIN, "First run, with planning: %.3f ms", run->first_ms);
    if (run->repeat)
        SHOW_LINE(screen, BOLD, "Median of %d more: %.3f ms (fastest %.3f ms)", run->repeat, run->median_ms,
                  run->min_ms);
}

static void show_devices(const Screen *screen, const Report *report)
{
    if (!report->devices.count)
        SHOW_LINE(screen, PLAIN, "No OpenCL device was found. Install your GPU's OpenCL driver, or pocl-opencl-icd.");
    for (size_t i = 0; i < report->devices.count; i++) {
        const DeviceRow *device = &report->devices.items[i];
        SHOW(screen, BOLD, "opencl:%zu", i);
        SHOW_LINE(screen, PLAIN, "  %s (%s, %d compute units, %s; %s, driver %s)", device->name, device->type,
                  device->compute_units, phrase_bytes(screen->scratch, device->memory_bytes), device->platform,
                  device->driver);
    }
}

static void show_rules(const Screen *screen, const Report *report)
{
    int width = MIN_NAME_WIDTH;
    for (size_t i = 0; i < report->rules.count; i++)
        width = widen(width, report->rules.items[i].name);
    for (size_t i = 0; i < report->rules.count; i++) {
        const RuleRow *rule = &report->rules.items[i];
        SHOW(screen, BOLD, "%-*s", width, rule->name);
        SHOW_LINE(screen, PLAIN, "  %s%s", rule->summary, rule->exact ? "" : " (off with --exact)");
    }
}

void report_print_text(Text *text, const Report *report, bool color)
{
    static void (*const views[])(const Screen *screen, const Report *report) = {
        [REPORT_OPTIMIZE] = show_optimize, [REPORT_VERIFY] = show_verify, [REPORT_CHECK] = show_check,
        [REPORT_INSPECT] = show_inspect,   [REPORT_RUN] = show_run,       [REPORT_DEVICES] = show_devices,
        [REPORT_RULES] = show_rules,
    };
    Screen screen = {text, arena_create(text->arena), color};
    views[report->kind](&screen, report);
    arena_destroy(screen.scratch);
}
