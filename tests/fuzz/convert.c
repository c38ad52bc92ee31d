/* Takes a fuzzed model through one of the conversions, as the command would. */
#include <stdio.h>
#include <stdlib.h>

#include "api/refold.h"
#include "base/random.h"
#include "tests/fuzz/fuzz.h"

typedef struct Conversion {
    const char *option, *value;
} Conversion;

static const Conversion CONVERSIONS[] = {
    {"opset", "11"}, {"opset", "13"}, {"opset", "17"}, {"opset", "23"}, {"max-rank", "4"}, {"dynamic-batch", NULL},
};

/* It runs the model to choose what to convert, which takes far longer than the others. */
static const Conversion TO_HALF = {"dtype", "float16"};

static const char *const PADDLE_RESULTS[] = {"result.onnx", "result.json", "result.pdmodel"};

static void choose_options(refold_context *context, Random *random, bool is_onnx, bool may_run)
{
    Conversion conversion = CONVERSIONS[random_next(random) % COUNT_OF(CONVERSIONS)];
    if (is_onnx)
        refold_set_option(context, conversion.option, conversion.value);
    if (is_onnx && may_run)
        refold_set_option(context, TO_HALF.option, TO_HALF.value);
    else
        refold_set_option(context, "no-verify", NULL);
    refold_set_option(context, "device", "cpu");
    refold_set_option(context, "threads", "1");
}

const char *fuzz_convert(FuzzCase *fuzz, const char *path, bool may_run)
{
    Random random = {hash_bytes(1, fuzz->bytes, fuzz->size)};
    const char *name = PADDLE_RESULTS[path ? random_next(&random) % COUNT_OF(PADDLE_RESULTS) : 0];
    const char *result = fuzz_path(fuzz, name);
    refold_context *context = refold_context_create();
    choose_options(context, &random, name == PADDLE_RESULTS[0], may_run);
    refold_model *model = NULL;
    refold_status status =
        path ? refold_load(context, path, &model) : refold_load_memory(context, fuzz->bytes, fuzz->size, &model);
    if (status == REFOLD_OK)
        status = refold_optimize(model, result, NULL);
    if (status == REFOLD_OK && refold_load(context, result, &model) == REFOLD_ERROR_MODEL) {
        (void)fprintf(stderr, "a converted model cannot be read back: %s\n", refold_error(context));
        abort();
    }
    refold_context_free(context);
    return status == REFOLD_OK ? result : NULL;
}
