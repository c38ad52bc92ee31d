/* What a caller can do with a report. */
#include "api/call.h"

typedef struct Rendering {
    const Report *report;
    refold_report_format format;
    Text text;
    Diag diag;
} Rendering;

static Status render(void *context)
{
    Rendering *rendering = context;
    if (rendering->format == REFOLD_JSON)
        return report_print_json(&rendering->text, &rendering->diag, rendering->report);
    report_print_text(&rendering->text, rendering->report, rendering->format == REFOLD_COLOR_TEXT);
    return STATUS_OK;
}

const char *refold_report_render(refold_report *report, refold_report_format format)
{
    if ((unsigned)format > REFOLD_JSON)
        return NULL;
    Rendering rendering = {&report->contents, format, {.arena = report->arena}};
    if (arena_guard(report->arena, &rendering.diag, render, &rendering) != STATUS_OK)
        return NULL;
    return text_string(&rendering.text);
}

const refold_tensor *refold_report_output(const refold_report *report, size_t index)
{
    return index < report->contents.run.outputs.count ? &report->outputs[index] : NULL;
}

void refold_report_free(refold_report *report)
{
    if (report)
        arena_destroy(report->arena);
}
