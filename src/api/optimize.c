/* The pipeline: load, edit, fold and fit, write aside, read both models back, verify, and only then move the result
 * into place. */
#include "api/batch.h"
#include "api/compare.h"
#include "api/conversion.h"
#include "api/describe.h"
#include "api/model.h"
#include "api/nearest_opset.h"
#include "api/precision.h"
#include "api/saving.h"
#include "base/staging.h"
#include "formats/format.h"
#include "rewrites/fit/fit.h"

typedef struct Pipeline {
    Call *call;
    bool changed;
    Arena *result_arena;   /* holds the staged files, and the model that is read back from them */
    StagedModel staged;    /* unused for a result in memory */
    ModelLocation written; /* where the result can be read before the commit */
    ModelLocation final;   /* and after it */
    Arena *final_arena;    /* holds |final|, and goes to the model with it */
    Samples samples;       /* for --dtype */
    Staging *page;         /* for the HTML report, or NULL */
} Pipeline;

/* Neither has to exist yet, and |b| may be NULL. */
static bool is_same_file(Arena *scratch, const char *a, const char *b)
{
    return b && (path_is_same_file(a, b) || path_is_same_entry(scratch, a, b));
}

/* Comes first, so that a bad path for the report wastes no work. */
static Status open_page(Pipeline *pipeline)
{
    const Call *call = pipeline->call;
    const char *path = call->options->report_path;
    if (is_same_file(call->scratch, path, call->path) || is_same_file(call->scratch, path, call->model->main_file))
        return FAIL(call->diag, STATUS_BAD_USAGE, "'%s' is the model; give the report a name of its own", path);
    TRY(saving_check_path(call, path));
    if (path_is_folder(path))
        return FAIL(call->diag, STATUS_BAD_USAGE, "'%s' is a folder; name a file such as report.html", path);
    return staging_open(call->scratch, call->diag, path_folder(call->scratch, path), call->progress, &pipeline->page);
}

static Status write_page(const Pipeline *pipeline)
{
    const Call *call = pipeline->call;
    Text html = {.arena = call->scratch};
    report_print_html(&html, call->report);
    StagedFile *file;
    TRY(staging_add(pipeline->page, call->diag, path_name(call->options->report_path), NULL, &file));
    staged_file_write(file, html.bytes, html.length);
    return staged_file_close(call->diag, file);
}

static Status fold(Pipeline *pipeline, Model **result)
{
    Call *call = pipeline->call;
    const Options *options = call->options;
    PassOptions passes = {
        .rules = options_rules(call->scratch, options),
        .exact = options->exact,
        .strict = options->strict,
        .trust_dim_names = options->trust_dim_names,
        .growth_budget = options->growth_budget,
        .keep_nodes = options->kept_nodes,
        .explain = options->explain || options->report_path,
        .progress = call->progress,
    };
    Report *report = call->report;
    report->kind = REPORT_OPTIMIZE;
    report->explains = options->explain;
    describe_rules(call, passes.rules);
    report->first = describe_model(call, *result);
    PassResult batching = {0};
    if (options->dynamic_batch) {
        TRY(batch_make_dynamic(call->results, call->diag, *result, &call->batch, &passes, &batching));
        if (format_to_write(*result, call->path) == (*result)->target.format)
            passes.keep_nodes = (Strings){0}; /* they stay pinned */
    }
    FitOptions goal = {options->opset, options->max_rank};
    TRY(conversion_begin(call, result, &goal.opset));
    Model *model = *result;
    Status status = fold_and_fit(call->results, call->diag, model, &passes, &goal, &report->passes);
    if (status != STATUS_OK)
        return report->passes.misses_opset ? advise_nearest_opset(call, &passes, goal.opset) : status;
    if (options->dynamic_batch)
        batch_add_result(call->results, &report->passes, &batching, passes.rules);
    conversion_finish(call, model);
    pipeline->samples = (Samples){pipeline->result_arena};
    if (options->float_type != DTYPE_UNKNOWN)
        TRY(precision_convert(call, model, &passes, &pipeline->samples));
    report->second = describe_model(call, model);
    pipeline->changed = model->rewritten;
    return STATUS_OK;
}

static Status write_aside(Pipeline *pipeline, const Model *model)
{
    const Call *call = pipeline->call;
    ModelSummary *summary = &call->report->second;
    pipeline->final_arena = arena_create(call->model->arena);
    if (!call->path) {
        ModelLocation *bytes = &pipeline->final;
        TRY(model_save_memory(pipeline->final_arena, call->diag, model, &bytes->bytes, &bytes->size));
        pipeline->written = *bytes;
        summary->bytes = (int64_t)bytes->size;
        return STATUS_OK;
    }
    TRY(model_stage(pipeline->result_arena, call->diag, model, call->path, call->progress, &pipeline->staged));
    pipeline->written.path = pipeline->staged.path;
    pipeline->final.path = arena_strdup(pipeline->final_arena, pipeline->staged.final_path);
    summary->path = arena_strdup(call->results, pipeline->staged.final_path);
    summary->bytes = pipeline->staged.bytes;
    return STATUS_OK;
}

/* Neither side is the graph that the rules worked on, so that a fault in the writer is caught too. */
static Status verify_written(const Pipeline *pipeline)
{
    Call *call = pipeline->call;
    Model *original, *result;
    TRY(take_with_batch(call, false, &original));
    model_drop_records(original);
    TRY_AT(call->diag, location_load(call, pipeline->result_arena, &pipeline->written, &result),
           "reading the result back");
    model_drop_records(result);
    result->path = call->report->second.path;
    if (call->options->float_type != DTYPE_UNKNOWN)
        return precision_verify(call, result, &pipeline->samples);
    TRY(compare_models(call, original, result, &call->report->passes, NULL));
    if (call->finding == REFOLD_UNVERIFIED && !pipeline->changed && !call->options->fail_on) {
        call->finding = REFOLD_OK;
        VECTOR_PUSH(call->results, &call->report->verification.notes,
                    "nothing changed the graph, so it is saved all the same");
    }
    return STATUS_OK;
}

static Status commit(Pipeline *pipeline)
{
    const Call *call = pipeline->call;
    TRY(saving_prepare(call, call->path ? &pipeline->staged : NULL, call->options->report_path));
    call->report->saved = true;
    if (pipeline->page)
        TRY(write_page(pipeline));
    TRY(progress_step(call->progress, call->diag, "finishing", 0, 0));
    /* The model goes last: no error may follow a change to it. */
    if (pipeline->page)
        TRY(staging_commit(call->diag, pipeline->page));
    if (call->path)
        TRY(model_commit(call->diag, &pipeline->staged));
    handle_replace(call->model, pipeline->final_arena, pipeline->final);
    pipeline->final_arena = NULL;
    return STATUS_OK;
}

/* Forgets the result and all that was said of it. */
static void discard_result(Pipeline *pipeline)
{
    Call *call = pipeline->call;
    arena_destroy(pipeline->final_arena);
    pipeline->final_arena = NULL;
    arena_destroy(pipeline->result_arena);
    *call->report = (Report){0};
    call->finding = REFOLD_OK;
}

static Status make_result(Pipeline *pipeline)
{
    Call *call = pipeline->call;
    Model *model;
    pipeline->result_arena = arena_create(call->scratch);
    TRY(take_with_batch(call, true, &model));
    TRY(fold(pipeline, &model));
    const char *why_opaque = model->why_opaque ? arena_strdup(call->results, model->why_opaque) : NULL;
    if (call->finding != REFOLD_OK || call->report->verification.rounding_doubt)
        return STATUS_OK; /* --dtype verifies the folded model before it converts it */
    TRY(write_aside(pipeline, model));
    if (!call->options->no_verify && (call->report->rules.count || pipeline->changed))
        TRY(verify_written(pipeline));
    if (why_opaque)
        VECTOR_PUSH(call->results, &call->report->verification.notes,
                    arena_printf(call->results, "no operator of the model was folded: %s", why_opaque));
    return STATUS_OK;
}

/* Changes in rounding stay only where verification has seen the outputs, and they are within the tolerance. */
static Status make_safe_result(Pipeline *pipeline)
{
    Call *call = pipeline->call;
    TRY(make_result(pipeline));
    const char *doubt = call->report->verification.rounding_doubt;
    if (!doubt)
        return STATUS_OK;
    discard_result(pipeline);
    Options *exact = arena_copy(call->scratch, call->options, sizeof *exact);
    exact->exact = true;
    call->options = exact;
    TRY(make_result(pipeline));
    VECTOR_PUSH(call->results, &call->report->verification.notes,
                arena_printf(call->results, "only the exact rules were used: %s", doubt));
    return STATUS_OK;
}

static Status optimize(Call *call)
{
    Pipeline *pipeline = call->arguments;
    pipeline->call = call;
    TRY(options_check_fail_on(call->options, call->diag, FAIL_ON_PARTIAL));
    if (call->options->fail_on & FAIL_ON_PARTIAL && call->options->no_verify)
        return FAIL(call->diag, STATUS_BAD_USAGE,
                    "--fail-on partial needs the verification that --no-verify leaves out");
    TRY(handle_read(call, call->model, &(Model *){NULL})); /* to know its files */
    TRY(saving_check_path(call, call->path));
    if (call->options->report_path)
        TRY_AT(call->diag, open_page(pipeline), "--report");
    TRY(make_safe_result(pipeline));
    return call->finding == REFOLD_OK ? commit(pipeline) : STATUS_OK;
}

refold_status refold_optimize(refold_model *model, const char *path, refold_report **report)
{
    Pipeline pipeline = {0};
    refold_status status =
        call_run((Call){model->context, model, .path = path, .arguments = &pipeline}, optimize, report);
    arena_destroy(pipeline.final_arena);
    return status;
}
