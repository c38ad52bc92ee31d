#include "verify/verify.h"

#include "verify/matching.h"
#include "verify/reason.h"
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

static void conclude(Arena *arena, const SizeSearch *search, VerifyResult *result)
{
    Coverage coverage = comparer_coverage(search->comparer);
    result->changed_nodes_run = coverage.run;
    result->changed_nodes_unreachable = coverage.unreachable;
    explain_partial(search->comparer, coverage);
    result->verdict = result->reason ? VERDICT_PARTIAL : VERDICT_VERIFIED;
    result->rounding_doubt = find_rounding_doubt(arena, search->comparer);
    if (search->comparer->excused_output)
        VECTOR_PUSH(
            arena, &result->notes,
            arena_printf(
                arena,
                "%s, which is past the tolerance; rounding errors that add up, overflow or tip a step over explain it",
                search->comparer->excused_output));
    if (search->comparer->former_rounding_error > 0)
        VECTOR_PUSH(arena, &result->notes, phrase_former_rounding(arena, search->comparer->former_rounding_error));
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
        result->verdict = VERDICT_UNVERIFIED;
        explain_unverified(arena, options, obstacle, NULL, result);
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
        result->verdict = VERDICT_UNVERIFIED;
        explain_unverified(arena, options, arena_printf(scratch, "%s %s", lead, search.reason),
                           invalid ? advise_on_refusal(arena, comparer->refusal.stand_in) : NULL, result);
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
