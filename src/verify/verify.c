#include "verify/verify.h"

#include <inttypes.h>

#include "verify/matching.h"
#include "verify/rounding_doubt.h"
#include "verify/trial_plan.h"

static const char *find_obstacle(Arena *arena, const Model *model)
{
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const Value *input = model->graph->inputs.items[i];
        if (input->declared && input->declared->kind == TYPE_OTHER && !value_is_optional(input) && !input->fallback &&
            input->use_count)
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
    if (options->passes && options->passes->fired.count)
        text_append(&text, "; --no-verify saves without running");
    result->verdict = VERDICT_UNVERIFIED;
    result->reason = text_string(&text);
}

static void conclude(Arena *arena, const SizeSearch *search, VerifyResult *result)
{
    Coverage coverage = comparer_coverage(search->comparer);
    result->changed_nodes_run = coverage.run;
    result->changed_nodes_unreachable = coverage.unreachable;
    int64_t missed = coverage.missed;
    Text reason = {.arena = arena};
    for (size_t i = 0; i < result->stand_ins.count; i++)
        text_printf(&reason, "%s%s", i ? ", " : "stand-ins replaced ", result->stand_ins.items[i]);
    if (search->comparer->accepts_prefix)
        text_printf(&reason, "; the models were compared on the CPU, and only until the first failed %s",
                    search->reason);
    if (missed) {
        const Node *example = coverage.first_missed;
        text_printf(&reason,
                    "%s%" PRId64 " changed node%s never ran, such as %s '%s'; data that gets there can be "
                    "given with --input",
                    reason.length ? "; " : "", missed, missed == 1 ? "" : "s", example->type, node_label(example));
    }
    result->verdict = reason.length ? VERDICT_PARTIAL : VERDICT_VERIFIED;
    result->reason = reason.length ? text_string(&reason) : NULL;
    result->rounding_doubt = find_rounding_doubt(arena, search->comparer);
    if (search->comparer->excused_output)
        VECTOR_PUSH(
            arena, &result->notes,
            arena_printf(
                arena,
                "%s, which is past the tolerance; rounding errors that add up, overflow or tip a step over explain it",
                search->comparer->excused_output));
    if (!search->telling_count && result->changed_nodes && !search->comparer->accepts_prefix)
        VECTOR_PUSH(arena, &result->notes,
                    "the outputs were flat or not finite on every input, so the verdict rests on the values inside");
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
    Comparer *comparer = comparer_create(scratch, arena, pairing, matching.input_sources, options, result);
    SizeSearch search = search_create(scratch, diag, comparer);
    TRY(trial_plan_run(&search, first, second, !matching.froze_defaults));
    if (search.verdict == TRIAL_AGREED) {
        conclude(arena, &search, result);
    } else if (search.verdict == TRIAL_DIFFERED) {
        result->verdict = VERDICT_DIFFERENT;
        result->changed_nodes_run = comparer_coverage(comparer).run;
    } else {
        bool invalid = search.verdict == TRIAL_INVALID;
        const char *lead =
            invalid ? "no inputs were found on which the first model runs; for example," : "a run stopped";
        give_up(arena, options, arena_printf(scratch, "%s %s", lead, search.reason), invalid, result);
    }
    return STATUS_OK;
}

Status verify_models(Arena *arena, Diag *diag, Model *first, Model *second, const VerifyOptions *options,
                     VerifyResult *result)
{
    *result = (VerifyResult){0};
    TRY(require_weights(diag, first));
    TRY(require_weights(diag, second));
    TRY(inputs_check_given(arena, diag, first, &options->given));
    Arena *scratch = arena_create(arena);
    Status status = compare(arena, scratch, diag, first, second, options, result);
    arena_destroy(scratch);
    return status;
}
