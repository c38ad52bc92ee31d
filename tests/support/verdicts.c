#include "tests/support/verdicts.h"

#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"

static const PassResult exact_passes = {0};
static const PassResult rounding_passes = {.changed_rounding = true};

const VerifyOptions of_any_tool = {0};
const VerifyOptions after_exact_rules = {.passes = &exact_passes};
const VerifyOptions after_rounding_rules = {.passes = &rounding_passes};

Model *model_in_opset_17(Arena *arena, const char *text)
{
    return model_from_text(arena, arena_printf(arena, "onnx 17 %s", text));
}

VerifyResult expect_with(Arena *arena, Verdict verdict, const char *first, const char *second, VerifyOptions options)
{
    Diag diag;
    VerifyResult result;
    assert_ok(&diag, verify_models(arena, &diag, model_in_opset_17(arena, first), model_in_opset_17(arena, second),
                                   &options, &result));
    if (result.verdict != verdict)
        fail_msg("verdict %d, not %d, for\n%s\n%s%s", result.verdict, verdict, second, or_empty(result.reason),
                 or_empty(result.difference.detail));
    return result;
}

VerifyResult expect(Arena *arena, Verdict verdict, const char *first, const char *second)
{
    return expect_with(arena, verdict, first, second, of_any_tool);
}

void assert_tried(const VerifyResult *result, const char *sizes)
{
    for (size_t i = 0; i < result->trials.count; i++)
        if (strstr(result->trials.items[i], sizes))
            return;
    fail_msg("no trial had %s", sizes);
}
