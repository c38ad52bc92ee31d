/* For tests that call refold.h. An error fails the running cmocka test. */
#ifndef REFOLD_TESTS_SUPPORT_API_CALLS_H
#define REFOLD_TESTS_SUPPORT_API_CALLS_H

#include "api/refold.h"
#include "tests/support/testing.h"

#define assert_status(context, call, expected)                             \
    do {                                                                   \
        refold_status status_ = (call);                                    \
        if (status_ != (expected))                                         \
            fail_msg("%s: %d, %s", #call, status_, refold_error(context)); \
    } while (0)

static inline void free_test_context(void *context)
{
    refold_context_free(context);
}

/* It uses only the CPU, and is freed with |arena|. */
static inline refold_context *open_context(Arena *arena)
{
    refold_context *context = refold_context_create();
    assert_non_null(context);
    arena_defer(arena, free_test_context, context);
    assert_status(context, refold_set_option(context, "device", "cpu"), REFOLD_OK);
    return context;
}

static inline refold_model *load_file(refold_context *context, const char *path)
{
    refold_model *model = NULL;
    assert_status(context, refold_load(context, path, &model), REFOLD_OK);
    return model;
}

/* The JSON of `inspect`. */
static inline const char *inspected(refold_context *context, refold_model *model)
{
    refold_report *report = NULL;
    assert_status(context, refold_inspect(model, &report), REFOLD_OK);
    return refold_report_render(report, REFOLD_JSON);
}

#endif
