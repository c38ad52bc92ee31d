/* Verifies pairs of models that are written as in onnx_text.h, but without the words "onnx 17" in front. */
#ifndef REFOLD_TESTS_SUPPORT_VERDICTS_H
#define REFOLD_TESTS_SUPPORT_VERDICTS_H

#include "verify/verify.h"

/* The options of `verify`, and those of `optimize` after rules that keep or change the rounding. */
extern const VerifyOptions of_any_tool, after_exact_rules, after_rounding_rules;

Model *model_in_opset_17(Arena *arena, const char *text);

/* These fail the running test on any other verdict. */
VerifyResult expect_with(Arena *arena, Verdict verdict, const char *first, const char *second, VerifyOptions options);
VerifyResult expect(Arena *arena, Verdict verdict, const char *first, const char *second);

/* |sizes| is part of the description of some trial. */
void assert_tried(const VerifyResult *result, const char *sizes);

#endif
