#include "report/digest.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"

static int largest_reduction_first(const void *a, const void *b)
{
    const CountChange *first = a, *second = b;
    int64_t lead = (first->before - first->after) - (second->before - second->after);
    if (!lead)
        lead = first->before - second->before;
    if (!lead)
        return strcmp(first->name, second->name);
    return lead > 0 ? -1 : 1;
}

CountChanges digest_operators(Arena *arena, const Report *report)
{
    const Census *before = &report->first.census, *after = &report->second.census;
    CountChanges changes = {0};
    size_t i = 0, j = 0;
    while (i < before->operators.count || j < after->operators.count) {
        int order = i < before->operators.count ? -1 : 1;
        if (i < before->operators.count && j < after->operators.count)
            order = strcmp(before->operators.items[i].type, after->operators.items[j].type);
        CountChange change = {order <= 0 ? before->operators.items[i].type : after->operators.items[j].type};
        if (order <= 0)
            change.before = before->operators.items[i++].count;
        if (order >= 0)
            change.after = after->operators.items[j++].count;
        VECTOR_PUSH(arena, &changes, change);
    }
    if (changes.count)
        qsort(changes.items, changes.count, sizeof(CountChange), largest_reduction_first);
    return changes;
}

CountChanges digest_totals(Arena *arena, const Report *report)
{
    const Census *before = &report->first.census, *after = &report->second.census;
    CountChanges totals = {0};
    VECTOR_PUSH(arena, &totals, (CountChange){"Nodes", before->nodes, after->nodes});
    VECTOR_PUSH(arena, &totals, (CountChange){"Views", before->views, after->views});
    VECTOR_PUSH(arena, &totals, (CountChange){"Shape arithmetic", before->shape_nodes, after->shape_nodes});
    return totals;
}

RemainderGroups digest_remainders(Arena *arena, const Remainder *remainders, size_t count)
{
    RemainderGroups groups = {0};
    NameMap by_key = {0};
    for (size_t i = 0; i < count; i++) {
        const Remainder *remainder = &remainders[i];
        const char *key = arena_printf(arena, "%s\n%s", remainder->type, remainder->reason);
        RemainderGroup *group = name_map_get(&by_key, key);
        if (!group) {
            group = arena_copy(arena, &(RemainderGroup){remainder->type, remainder->reason}, sizeof *group);
            name_map_set(arena, &by_key, key, group);
            VECTOR_PUSH(arena, &groups, group);
        }
        VECTOR_PUSH(arena, &group->nodes, remainder->node);
    }
    return groups;
}

const char *verdict_name(Verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_SKIPPED] = "skipped",       [VERDICT_VERIFIED] = "verified",   [VERDICT_PARTIAL] = "partial",
        [VERDICT_UNVERIFIED] = "unverified", [VERDICT_DIFFERENT] = "different",
    };
    return names[verdict];
}

const char *severity_name(Severity severity)
{
    static const char *const names[] = {
        [SEVERITY_NOTE] = "note", [SEVERITY_WARNING] = "warning", [SEVERITY_ERROR] = "error"};
    return names[severity];
}

const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static const char *phrase_list(Arena *arena, const Strings *items, const char *separator)
{
    Text text = {.arena = arena};
    for (size_t i = 0; i < items->count; i++)
        text_printf(&text, "%s%s", i ? separator : "", items->items[i]);
    return text_string(&text);
}

const char *phrase_bytes(Arena *arena, int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1024;
    return arena_printf(arena, "%.*f %s", unit > 0, amount, units[unit]);
}

const char *phrase_change(Arena *arena, int64_t before, int64_t after)
{
    if (before == after)
        return "";
    if (!before)
        return "new";
    double percent = 100 * (double)(after - before) / (double)before;
    if (after && percent < -99)
        percent = -99; /* only what is gone entirely shows -100% */
    return fabs(percent) < 0.05 ? "" : arena_printf(arena, "%+.*f%%", fabs(percent) < 1, percent);
}

const char *phrase_device(Arena *arena, const BackendReport *backend)
{
    return strcmp(backend->kind, "cpu") == 0 ? "CPU" : arena_printf(arena, "OpenCL (%s)", backend->name);
}

const char *phrase_placement(Arena *arena, const BackendReport *backend)
{
    Text text = {.arena = arena};
    text_printf(&text, "%" PRId64 " node%s ran on the device, ", backend->device_nodes, plural(backend->device_nodes));
    if (backend->fallback_nodes)
        text_printf(&text, "%" PRId64 " fell back to the CPU (%s)", backend->fallback_nodes,
                    phrase_list(arena, &backend->fallback_types, ", "));
    else
        text_append(&text, "none fell back to the CPU");
    return text_string(&text);
}

const char *phrase_conversion(Arena *arena, const Report *report)
{
    const char *before = report->first.description, *after = report->second.description;
    return after && strcmp(before, after) != 0 ? arena_printf(arena, "%s became %s", before, after) : NULL;
}

const char *phrase_assumption(Arena *arena, const PassResult *passes)
{
    if (!passes->assumed_names.count)
        return NULL;
    return arena_printf(arena, "input dims that share the name '%s' are equal",
                        phrase_list(arena, &passes->assumed_names, "' or '"));
}

static void add_fact(Arena *arena, Facts *facts, const char *label, const char *text)
{
    if (text && *text)
        VECTOR_PUSH(arena, facts, (Fact){label, text});
}

/* What was compared, and how well it agreed. */
static const char *phrase_agreement(Arena *arena, const BackendReport *backend)
{
    const char *sets = arena_printf(arena, "on %" PRId64 " set%s of inputs", backend->trials, plural(backend->trials));
    if (!backend->compared_outputs)
        return arena_printf(arena, "no output was reached; the values on the way were %s %s",
                            backend->identical ? "bit for bit the same" : "within the tolerance", sets);
    if (backend->identical)
        return arena_printf(arena, "bit for bit the same %s", sets);
    if (backend->max_error == 0)
        return arena_printf(arena, "the same outputs %s, though not the same values inside", sets);
    if (isinf(backend->max_error))
        return arena_printf(arena, "equal but for rounding %s, with some outputs finite in one model only", sets);
    return arena_printf(arena, "equal within %.1e of the outputs' scale %s", backend->max_error, sets);
}

static void add_backend(Arena *arena, Facts *facts, const BackendReport *backend)
{
    bool is_cpu = strcmp(backend->kind, "cpu") == 0;
    if (!is_cpu)
        add_fact(arena, facts, "OpenCL", backend->name);
    if (backend->trials)
        add_fact(arena, facts, is_cpu ? "CPU" : "", phrase_agreement(arena, backend));
    if (!is_cpu)
        add_fact(arena, facts, "", phrase_placement(arena, backend));
}

static const char *phrase_coverage(Arena *arena, const VerifyResult *result)
{
    Text text = {.arena = arena};
    text_printf(&text, "%" PRId64 " of %" PRId64 " changed node%s ran", result->changed_nodes_run,
                result->changed_nodes, plural(result->changed_nodes));
    if (result->changed_nodes_unreachable)
        text_printf(&text, "; no valid input reaches %" PRId64, result->changed_nodes_unreachable);
    return text_string(&text);
}

Facts digest_verification(Arena *arena, const VerifyResult *result, size_t max_trials)
{
    Facts facts = {0};
    for (size_t i = 0; i < result->reason_lines.count; i++)
        add_fact(arena, &facts, i ? "" : "Reason", result->reason_lines.items[i]);
    if (result->verdict == VERDICT_DIFFERENT) {
        add_fact(arena, &facts, "Difference", result->difference.detail);
        add_fact(arena, &facts, "Inputs", result->difference.inputs);
        add_fact(arena, &facts, "Device", result->difference.backend);
        add_fact(arena, &facts, "Rule", result->difference.rule);
    } else if (result->verdict == VERDICT_VERIFIED || result->verdict == VERDICT_PARTIAL) {
        for (size_t i = 0; i < result->backends.count; i++)
            add_backend(arena, &facts, &result->backends.items[i]);
        for (size_t i = 0; i < result->trials.count && i < max_trials; i++)
            add_fact(arena, &facts, i ? "" : "Sizes", result->trials.items[i]);
        if (result->trials.count > max_trials)
            add_fact(arena, &facts, "", arena_printf(arena, "and %zu more", result->trials.count - max_trials));
        if (result->changed_nodes)
            add_fact(arena, &facts, "Coverage", phrase_coverage(arena, result));
    }
    add_fact(arena, &facts, "Stand-ins", phrase_list(arena, &result->stand_ins, ", "));
    for (size_t i = 0; i < result->notes.count; i++)
        add_fact(arena, &facts, "Note", result->notes.items[i]);
    return facts;
}
