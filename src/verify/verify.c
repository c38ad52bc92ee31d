#include "verify/verify.h"

#include <inttypes.h>

#include "verify/campaign.h"
#include "verify/coverage.h"
#include "verify/matching.h"

static const char *find_obstacle(Arena *arena, const Model *model)
{
    if (model->lacks_weights)
        return arena_printf(arena, "%s has no parameter file, so it cannot be run", model->path);
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const Value *input = model->graph->inputs.items[i];
        if (input->declared && input->declared->kind == TYPE_OTHER && !input->fallback)
            return arena_printf(arena, "input '%s' is neither a tensor nor a sequence, so it cannot be made up",
                                input->name);
    }
    return NULL;
}

static void give_up(Arena *arena, const VerifyOptions *options, const char *reason, bool inputs_may_help,
                    VerifyResult *result)
{
    Text text = {.arena = arena};
    text_append(&text, reason);
    if (inputs_may_help)
        text_append(&text, "; give sizes that it accepts with --test-shape, or data with --input");
    if (options->passes)
        text_append(&text, "; --no-verify saves without running");
    result->verdict = VERDICT_UNVERIFIED;
    result->reason = text_string(&text);
}

static void note_flat_outputs(Arena *arena, const Model *model, const bool *telling, VerifyResult *result)
{
    for (int i = 0; i < graph_output_count(model->graph); i++)
        if (telling[i])
            return;
    if (graph_output_count(model->graph))
        VECTOR_PUSH(arena, &result->notes,
                    "the outputs were flat or not finite on every input, so the verdict rests on the values inside");
}

static void conclude(Arena *arena, const Judge *judge, const CampaignSummary *summary, VerifyResult *result)
{
    Coverage coverage = coverage_measure(judge->arena, judge->pairing, judge->benches[0].second->reached);
    result->changed_nodes_run = coverage.run;
    result->changed_nodes_unreachable = summary->skipped_goal ? 0 : coverage.behind_sizes;
    int64_t missed = result->changed_nodes - coverage.run - result->changed_nodes_unreachable;
    Text reason = {.arena = arena};
    for (size_t i = 0; i < result->stand_ins.count; i++)
        text_printf(&reason, "%s%s", i ? ", " : "stand-ins replaced ", result->stand_ins.items[i]);
    if (missed) {
        const Node *example = coverage.missed ? coverage.first_missed : coverage.first_behind_sizes;
        text_printf(&reason,
                    "%s%" PRId64 " changed node%s never ran, such as %s '%s'; data that gets there can be "
                    "given with --input",
                    reason.length ? "; " : "", missed, missed == 1 ? "" : "s", example->type, node_label(example));
    }
    result->verdict = reason.length ? VERDICT_PARTIAL : VERDICT_VERIFIED;
    result->reason = reason.length ? text_string(&reason) : NULL;
    note_flat_outputs(arena, judge->pairing->first, summary->telling, result);
}

static Status compare(Arena *arena, Arena *scratch, Diag *diag, Model *first, Model *second,
                      const VerifyOptions *options, VerifyResult *result)
{
    Matching matching = matching_create(scratch, first, second, options->passes != NULL);
    if (matching.objection) {
        result->verdict = VERDICT_DIFFERENT;
        result->difference.detail = arena_strdup(arena, matching.objection);
        result->difference.value = matching.name ? arena_strdup(arena, matching.name) : NULL;
        return STATUS_OK;
    }
    if (matching.dropped_inputs.count)
        VECTOR_PUSH(
            arena, &result->notes,
            arena_printf(arena,
                         "the second model lacks %zu of the inputs, such as '%s'; each has a default or is never read",
                         matching.dropped_inputs.count, matching.dropped_inputs.items[0]));
    const char *obstacle = find_obstacle(scratch, first);
    obstacle = obstacle ? obstacle : find_obstacle(scratch, second);
    if (obstacle) {
        give_up(arena, options, obstacle, false, result);
        return STATUS_OK;
    }
    const Pairing *pairing = pairing_create(scratch, first, second);
    result->changed_nodes = pairing->changed_count;
    Judge *judge = judge_create(scratch, arena, pairing, matching.input_sources, options, result);
    CampaignSummary summary;
    TRY(campaign_run(scratch, diag, judge, first, second, !matching.froze_defaults, &summary));
    if (summary.verdict == TRIAL_AGREED) {
        conclude(arena, judge, &summary, result);
    } else if (summary.verdict == TRIAL_DIFFERED) {
        result->verdict = VERDICT_DIFFERENT;
        result->changed_nodes_run = coverage_measure(scratch, pairing, judge->benches[0].second->reached).run;
    } else {
        bool invalid = summary.verdict == TRIAL_INVALID;
        const char *lead =
            invalid ? "no inputs were found on which the first model runs; for example," : "a run stopped";
        give_up(arena, options, arena_printf(scratch, "%s %s", lead, summary.reason), invalid, result);
    }
    return STATUS_OK;
}

Status verify_models(Arena *arena, Diag *diag, Model *first, Model *second, const VerifyOptions *options,
                     VerifyResult *result)
{
    *result = (VerifyResult){0};
    TRY(inputs_check_given(arena, diag, first, &options->given));
    Arena *scratch = arena_create(arena);
    Status status = compare(arena, scratch, diag, first, second, options, result);
    arena_destroy(scratch);
    return status;
}
