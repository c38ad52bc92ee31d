/* cmocka, with the headers that it needs, and a fixture that gives each test an arena. */
#ifndef REFOLD_TESTS_SUPPORT_TESTING_H
#define REFOLD_TESTS_SUPPORT_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/arena.h"

static inline int open_test_arena(void **state)
{
    *state = arena_create_root();
    return *state ? 0 : -1;
}

static inline int close_test_arena(void **state)
{
    arena_destroy(*state);
    return 0;
}

/* The test finds its arena in *state. */
#define ARENA_TEST(test) cmocka_unit_test_setup_teardown(test, open_test_arena, close_test_arena)

#define skip_because(reason)                    \
    do {                                        \
        print_message("skipped: %s\n", reason); \
        skip();                                 \
    } while (0)

#define assert_ok(diag, call)                           \
    do {                                                \
        if ((call) != STATUS_OK)                        \
            fail_msg("%s: %s", #call, (diag)->message); \
    } while (0)

#define assert_contains(text, part)                                 \
    do {                                                            \
        if (!strstr(text, part))                                    \
            fail_msg("\"%s\" does not contain \"%s\"", text, part); \
    } while (0)

#endif
