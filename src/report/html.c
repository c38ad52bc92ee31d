/* The result of `optimize` as one page, without scripts or outside resources. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "report/digest.h"

enum {
    OPEN_FOLDS = 12, /* the other kinds start collapsed */
    MAX_FOLDS = 300,
    MAX_STEPS = 12,
    MAX_REMAINDER_GROUPS = 300,
    MAX_NODES_NAMED = 200,
};

static const char HEAD[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n";

static const char STYLE[] =
    "<style>\n"
    ":root { color-scheme: light dark; --page: #fff; --card: #f5f7fa; --ink: #1c2330; --soft: #5c6778;\n"
    "  --line: #d9dee6; --old: #b4bdcb; --new: #2563c9; --good: #17753c; --warn: #8f5c00 }\n"
    "@media (prefers-color-scheme: dark) { :root { --page: #14181f; --card: #1d232d; --ink: #e4e8ee;\n"
    "  --soft: #9aa5b5; --line: #343d4b; --old: #5a6679; --new: #6ea4ff; --good: #5fd18b; --warn: #e8b44c } }\n"
    "body { max-width: 1040px; margin: 0 auto; padding: 32px 20px; background: var(--page); color: var(--ink);\n"
    "  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }\n"
    "h1 { margin: 0; font-size: 26px }  h2 { margin: 36px 0 10px; font-size: 19px }\n"
    "code { font: 12px ui-monospace, monospace }  p { margin: 6px 0 }  summary { cursor: pointer }\n"
    "ul { margin: 6px 0; padding-left: 18px }  details details { margin-left: 18px }\n"
    ".soft, th, dt { color: var(--soft); font-weight: normal }\n"
    ".verified { color: var(--good) }  .partial, .skipped, .unverified { color: var(--warn) }\n"
    ".totals { display: grid; grid-template-columns: repeat(auto-fit, minmax(220px, 1fr)); gap: 12px;\n"
    "  margin-top: 20px }\n"
    ".totals div, .fold { background: var(--card); border-radius: 8px; padding: 12px 16px }\n"
    ".totals b { display: block; font-size: 26px }\n"
    "dl { display: grid; grid-template-columns: 100px 1fr; gap: 2px 12px; margin: 0 }  dd { margin: 0 }\n"
    "table { width: 100%; margin-bottom: 8px; border-collapse: collapse }\n"
    "th, td { padding: 4px 12px 4px 0; border-bottom: 1px solid var(--line); text-align: left }\n"
    ".number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }\n"
    ".bars { width: 55% }  .bars div { height: 7px; margin: 2px 0; border-radius: 2px }\n"
    ".old { background: var(--old) }  .new { background: var(--new) }\n"
    ".key { display: inline-block; width: 18px; height: 7px; margin: 0 5px 2px; border-radius: 2px }\n"
    ".fold { margin: 10px 0 }  .fold dl { grid-template-columns: 50px 1fr; gap: 8px; align-items: center }\n"
    ".chain { display: flex; flex-wrap: wrap; gap: 6px; align-items: center }\n"
    ".step { padding: 3px 10px; border: 1.5px solid var(--old); border-radius: 6px; background: var(--page) }\n"
    ".step code { display: block; color: var(--soft) }  .after .step { border-color: var(--new) }\n"
    ".step.source { border: 1.5px dashed var(--line) }  .step.beside { background: none }  .with { margin-left: 14px "
    "}\n"
    "</style>\n";

typedef struct Page {
    Text *text;
    Arena *scratch;
} Page;

static void markup(const Page *page, const char *html)
{
    text_append(page->text, html);
}

/* All that is not our own markup passes through here. It goes between tags, never into an attribute. */
static void element(const Page *page, const char *open, const char *content, const char *close)
{
    Text printable = {.arena = page->scratch};
    text_append_escaped(&printable, content);
    markup(page, open);
    for (const char *letter = text_string(&printable); *letter; letter++) {
        if (strchr("&<>\"'", *letter))
            text_printf(page->text, "&#%d;", *letter);
        else
            text_append_bytes(page->text, letter, 1);
    }
    markup(page, close);
}

static const char *number(const Page *page, int64_t count)
{
    return arena_printf(page->scratch, "%" PRId64, count);
}

static void add_omitted(const Page *page, size_t count, size_t shown)
{
    if (count > shown)
        text_printf(page->text, "<span class=\"soft\">and %zu more</span>\n", count - shown);
}

static void add_total(const Page *page, const char *name, const char *before, const char *after, const char *change)
{
    element(page, "<div>", name, "");
    element(page, "<b>", after, "</b>");
    element(page, "<span class=\"soft\">was ", before, *change ? ", " : "");
    element(page, "", change, "</span></div>\n");
}

static void add_verdict(const Page *page, const Report *report)
{
    const char *verdict = verdict_name(report->verification.verdict);
    text_printf(page->text, "<b class=\"%s\">%s</b>", verdict, verdict);
}

static void add_header(const Page *page, const Report *report)
{
    element(page, "<title>refold: ", report->first.path, "</title>\n");
    element(page, "<h1>", report->first.path, "</h1>\n");
    element(page, "<p class=\"soft\">", report->first.description, ". ");
    element(page, "Rewritten by refold into ", report->second.path, ": ");
    add_verdict(page, report);
    markup(page, "</p>\n");

    markup(page, "<div class=\"totals\">\n");
    CountChanges totals = digest_totals(page->scratch, report);
    for (size_t i = 0; i < totals.count; i++) {
        const CountChange *total = &totals.items[i];
        add_total(page, total->name, number(page, total->before), number(page, total->after),
                  phrase_change(page->scratch, total->before, total->after));
    }
    int64_t before = report->first.bytes, after = report->second.bytes;
    add_total(page, "File size", phrase_bytes(page->scratch, before), phrase_bytes(page->scratch, after),
              phrase_change(page->scratch, before, after));
    markup(page, "</div>\n");
}

static void add_fact(const Page *page, const char *label, const char *text)
{
    element(page, "<dt>", label, "</dt>");
    element(page, "<dd>", text, "</dd>\n");
}

static void add_verification(const Page *page, const Report *report)
{
    markup(page, "<h2>Verification: ");
    add_verdict(page, report);
    markup(page, "</h2>\n<dl>\n");
    Facts facts = digest_verification(page->scratch, &report->verification, SIZE_MAX);
    for (size_t i = 0; i < facts.count; i++)
        add_fact(page, facts.items[i].label, facts.items[i].text);
    const char *assumption = phrase_assumption(page->scratch, &report->passes);
    if (assumption)
        add_fact(page, "Assumed", assumption);
    markup(page, "</dl>\n");
}

/* Printed from integers, since a host program's locale may write a decimal comma. */
static void add_bar(const Page *page, const char *kind, int64_t count, int64_t longest)
{
    int64_t tenths = (count * 1000 + longest - 1) / longest;
    text_printf(page->text, "<div class=\"%s\" style=\"width: %" PRId64 ".%" PRId64 "%%\"></div>", kind, tenths / 10,
                tenths % 10);
}

static void add_operator_table(const Page *page, const CountChanges *rows, int64_t longest)
{
    markup(page, "<table class=\"operators\">\n"
                 "<tr><th>Type</th><th class=\"number\">Before</th><th class=\"number\">After</th>"
                 "<th><i class=\"key old\"></i>before <i class=\"key new\"></i>after</th></tr>\n");
    for (const CountChange *row = rows->items; row < rows->items + rows->count; row++) {
        element(page, "<tr><td>", row->name, "</td>");
        element(page, "<td class=\"number\">", number(page, row->before), "</td>");
        element(page, "<td class=\"number\">", number(page, row->after), "</td><td class=\"bars\">");
        add_bar(page, "old", row->before, longest);
        add_bar(page, "new", row->after, longest);
        markup(page, "</td></tr>\n");
    }
    markup(page, "</table>\n");
}

static void add_operators(const Page *page, const Report *report)
{
    CountChanges rows = digest_operators(page->scratch, report);
    CountChanges changed = {0}, unchanged = {0};
    int64_t longest = 1;
    for (size_t i = 0; i < rows.count; i++) {
        CountChange row = rows.items[i];
        CountChanges *list = row.before == row.after ? &unchanged : &changed;
        VECTOR_PUSH(page->scratch, list, row);
        longest = row.before > longest ? row.before : longest;
        longest = row.after > longest ? row.after : longest;
    }
    markup(page, "<h2>Operators that changed</h2>\n");
    if (changed.count)
        add_operator_table(page, &changed, longest);
    else
        markup(page, "<p class=\"soft\">None.</p>\n");
    if (!unchanged.count)
        return;
    text_printf(page->text, "<details><summary>Types whose count stayed: %zu</summary>\n", unchanged.count);
    add_operator_table(page, &unchanged, longest);
    markup(page, "</details>\n");
}

static size_t count_steps(const FoldSide *side)
{
    return side->chain.count + side->beside.count;
}

static void add_step(const Page *page, const char *open, const char *type, const char *shape)
{
    element(page, open, type, "");
    element(page, "<code>", shape, "</code></span>\n");
}

static void add_steps(const Page *page, const char *open, const char *separator, const FoldSteps *steps)
{
    for (size_t i = 0; i < steps->count && i < MAX_STEPS; i++) {
        markup(page, i ? separator : "");
        add_step(page, open, steps->items[i].type, steps->items[i].shape);
    }
    add_omitted(page, steps->count, MAX_STEPS);
}

static void add_side(const Page *page, const char *name, const FoldSide *side)
{
    text_printf(page->text, "<dt>%s</dt><dd class=\"chain %s\">\n", name, name);
    if (!count_steps(side))
        markup(page, "<span class=\"soft\">nothing to compute</span>");
    if (side->chain.count && *side->input_shape) {
        add_step(page, "<span class=\"step source\">", "input", side->input_shape);
        markup(page, "&rarr; ");
    }
    add_steps(page, "<span class=\"step\">", "&rarr; ", &side->chain);
    if (side->chain.count && side->beside.count)
        markup(page, "<span class=\"soft with\">with</span>\n");
    add_steps(page, "<span class=\"step beside\">", "", &side->beside);
    markup(page, "</dd>\n");
}

/* Chains show more than single operators do, so they come first; then the most frequent. */
static int compare_folds(const void *a, const void *b)
{
    const FoldKind *first = *(const FoldKind *const *)a, *second = *(const FoldKind *const *)b;
    bool is_chain = count_steps(&first->before) > 1;
    if (is_chain != (count_steps(&second->before) > 1))
        return is_chain ? -1 : 1;
    if (first->count != second->count)
        return first->count > second->count ? -1 : 1;
    return (first > second) - (first < second);
}

static void add_fold(const Page *page, const Report *report, const FoldKind *fold)
{
    element(page, "<div class=\"fold\"><p><b>", number(page, fold->count), " &times; ");
    element(page, "", fold->rule, "</b>");
    for (size_t i = 0; i < report->rules.count; i++)
        if (strcmp(report->rules.items[i].name, fold->rule) == 0)
            element(page, " <span class=\"soft\">", report->rules.items[i].summary, "</span>");
    markup(page, "</p><dl>\n");
    add_side(page, "before", &fold->before);
    add_side(page, "after", &fold->after);
    markup(page, "</dl></div>\n");
}

static void add_folds(const Page *page, const Report *report)
{
    const PassResult *passes = &report->passes;
    size_t count = passes->folds.count;
    const FoldKind **folds = ARENA_ARRAY(page->scratch, const FoldKind *, count);
    for (size_t i = 0; i < count; i++)
        folds[i] = &passes->folds.items[i];
    qsort(folds, count, sizeof *folds, compare_folds);

    markup(page, "<h2>What was folded</h2>\n<p class=\"soft\">");
    markup(page, count ? "Each kind of fold, with the shapes of its first occurrence.</p>\n" : "Nothing.</p>\n");
    for (size_t i = 0; i < count && i < MAX_FOLDS; i++) {
        if (i == OPEN_FOLDS)
            text_printf(page->text, "<details><summary>Other kinds: %zu</summary>\n", count - OPEN_FOLDS);
        add_fold(page, report, folds[i]);
    }
    add_omitted(page, count, MAX_FOLDS);
    markup(page, count > OPEN_FOLDS ? "</details>\n" : "");
}

static void add_remainders(const Page *page, const Remainder *remainders, size_t count)
{
    RemainderGroups groups = digest_remainders(page->scratch, remainders, count);
    for (size_t i = 0; i < groups.count && i < MAX_REMAINDER_GROUPS; i++) {
        const RemainderGroup *group = groups.items[i];
        element(page, "<details class=\"stayed\"><summary><b>", number(page, (int64_t)group->nodes.count), " &times; ");
        element(page, "", group->type, "</b>: ");
        element(page, "", group->reason, "</summary><p>\n");
        for (size_t node = 0; node < group->nodes.count && node < MAX_NODES_NAMED; node++)
            element(page, "<code>", group->nodes.items[node], "</code><br>\n");
        add_omitted(page, group->nodes.count, MAX_NODES_NAMED);
        markup(page, "</p></details>\n");
    }
    add_omitted(page, groups.count, MAX_REMAINDER_GROUPS);
}

static void add_conversions(const Page *page, const Report *report)
{
    const PassResult *passes = &report->passes;
    const char *conversion = phrase_conversion(page->scratch, report);
    if (!conversion && !passes->fitting_notes.count)
        return;
    markup(page, "<h2>Conversions</h2>\n<ul>\n");
    if (conversion)
        element(page, "<li>", conversion, "</li>\n");
    for (size_t i = 0; i < passes->fitting_notes.count; i++)
        element(page, "<li>", passes->fitting_notes.items[i], "</li>\n");
    markup(page, "</ul>\n");
    if (!passes->unconverted.count)
        return;
    text_printf(page->text, "<details><summary>Nodes that kept their type: %zu</summary>\n", passes->unconverted.count);
    add_remainders(page, passes->unconverted.items, passes->unconverted.count);
    markup(page, "</details>\n");
}

static void add_unfolded(const Page *page, const PassResult *passes)
{
    markup(page, "<h2>What stayed, and why</h2>\n");
    if (!passes->remainders.count)
        markup(page, "<p class=\"soft\">No view or Shape is left.</p>\n");
    add_remainders(page, passes->remainders.items, passes->remainders.count);
}

void report_print_html(Text *text, const Report *report)
{
    Page page = {text, arena_create(text->arena)};
    markup(&page, HEAD);
    markup(&page, STYLE);
    add_header(&page, report);
    add_conversions(&page, report);
    add_operators(&page, report);
    add_folds(&page, report);
    add_unfolded(&page, &report->passes);
    add_verification(&page, report);
    markup(&page, "</html>\n");
    arena_destroy(page.scratch);
}
