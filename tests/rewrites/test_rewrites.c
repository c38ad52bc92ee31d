/* Runs the cases in the .txt files of this folder:
 *
 *   case RULE[,RULE...] [trusting]: title
 *     a model, in the notation of onnx_text.h
 *   becomes                       or    unchanged[: part of the reason that --explain gives]
 *     its statements afterwards
 *
 * The listed rules must give exactly that graph, and a second run must change nothing. Both that result and the result
 * of all rules together must compute what the original does, at sizes that include 0 and 1. */
#include <glob.h>
#include <stdio.h>

#include "rewrites/fold/rules.h"
#include "tests/support/models.h"
#include "tests/support/onnx_text.h"
#include "tests/support/rewriting.h"
#include "tests/support/test_files.h"
#include "tests/support/testing.h"

typedef struct Case {
    const char *title;
    VECTOR(const Rule *) rules;
    bool trusts_names;
    const char *before;
    const char *after;  /* NULL when unchanged */
    const char *reason; /* may be empty */
} Case;

static VECTOR(Case) cases;

/* Ends |text| at |separator| and returns what follows it, or NULL. */
static char *cut_at(char *text, const char *separator)
{
    char *found = strstr(text, separator);
    if (!found)
        return NULL;
    *found = '\0';
    return found + strlen(separator);
}

static const Rule *rule_named(const char *name)
{
    RuleList all = rules_all();
    for (int i = 0; i < all.count; i++)
        if (strcmp(all.items[i]->name, name) == 0)
            return all.items[i];
    fail_msg("there is no rule '%s'", name);
    return NULL;
}

static Case parse_case(Arena *arena, char *text)
{
    char *before = cut_at(text, "\n");
    Case parsed = {.title = arena_strdup(arena, text), .before = before};
    cut_at(text, ":");
    parsed.trusts_names = cut_at(text, " trusting") != NULL;
    for (char *name = text, *rest; name; name = rest) {
        rest = cut_at(name, ",");
        VECTOR_PUSH(arena, &parsed.rules, rule_named(name));
    }
    char *statements = cut_at(before, "\nbecomes");
    if (statements) {
        parsed.after = arena_printf(arena, "%.*s%s", (int)strcspn(before, "\n"), before, statements);
        return parsed;
    }
    char *reason = cut_at(before, "\nunchanged");
    assert_non_null(reason);
    cut_at(reason, "\n");
    parsed.reason = reason + strspn(reason, ": ");
    return parsed;
}

static void read_cases(Arena *arena)
{
    glob_t files;
    assert_int_equal(glob(SOURCE_DIR "/tests/rewrites/*.txt", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char *text = arena_printf(arena, "\n%s", (const char *)read_test_file(arena, files.gl_pathv[i]).bytes);
        for (char *one = cut_at(text, "\ncase "), *rest; one; one = rest) {
            rest = cut_at(one, "\ncase ");
            VECTOR_PUSH(arena, &cases, parse_case(arena, one));
        }
    }
    globfree(&files);
}

static bool gives_reason(const PassResult *result, const char *reason)
{
    for (size_t i = 0; i < result->remainders.count; i++)
        if (strstr(result->remainders.items[i].reason, reason))
            return true;
    return !reason[0];
}

static Model *rewrite_and_check(Arena *arena, const Case *test, RuleList rules, PassResult *result)
{
    PassOptions options = {.rules = rules, .trust_dim_names = test->trusts_names, .growth_budget = -1, .explain = true};
    Model *after = rewrite_and_reload(arena, model_from_text(arena, test->before), &options, result);
    static const int64_t sizes[] = {2, 0, 1, 3};
    Agreement agreement = {NULL, result->changed_rounding ? 1e-5 : 0, sizes, COUNT_OF(sizes)};
    const char *fault = find_disagreement(arena, model_from_text(arena, test->before), after, &agreement);
    if (fault)
        fail_msg("%s\n%s", fault, canonical_text(arena, after));

    PassResult again;
    Model *twice = rewrite_and_reload(arena, after, &options, &again);
    if (again.fired.count)
        fail_msg("%s fires on a second run\n%s", again.fired.items[0].rule, canonical_text(arena, twice));
    return after;
}

static void run_case(void **state)
{
    const Case *test = *state;
    Arena *arena = arena_create_root();
    PassResult result;
    Model *after = rewrite_and_check(arena, test, (RuleList){test->rules.items, (int)test->rules.count}, &result);
    const char *expected = canonical_text(arena, model_from_text(arena, test->after ? test->after : test->before));
    if (strcmp(canonical_text(arena, after), expected) != 0)
        fail_msg("got\n%sand not\n%s", canonical_text(arena, after), expected);

    bool fired = false;
    for (size_t i = 0; i < result.fired.count; i++)
        fired |= strcmp(result.fired.items[i].rule, test->rules.items[0]->name) == 0;
    assert_int_equal(fired, test->after != NULL);
    assert_true(test->after || gives_reason(&result, test->reason));
    rewrite_and_check(arena, test, rules_all(), &result);
    arena_destroy(arena);
}

static void every_rule_has_a_fold_a_near_miss_and_a_page(void **state)
{
    const char *manual = (const char *)read_test_file(*state, SOURCE_DIR "/docs/rules.md").bytes;
    RuleList all = rules_all();
    for (int i = 0; i < all.count; i++) {
        int folds = 0;
        int near_misses = 0;
        for (size_t j = 0; j < cases.count; j++)
            if (cases.items[j].rules.items[0] == all.items[i])
                ++*(cases.items[j].after ? &folds : &near_misses);
        if (!folds || !near_misses || !strstr(manual, arena_printf(*state, "`%s`", all.items[i]->name)))
            fail_msg("%s has %d folds and %d near misses, and must be in docs/rules.md", all.items[i]->name, folds,
                     near_misses);
    }
}

int main(void)
{
    Arena *arena = arena_create_root();
    read_cases(arena);
    struct CMUnitTest *tests = ARENA_ARRAY(arena, struct CMUnitTest, cases.count + 1);
    for (size_t i = 0; i < cases.count; i++)
        tests[i] =
            (struct CMUnitTest){.name = cases.items[i].title, .test_func = run_case, .initial_state = &cases.items[i]};
    tests[cases.count] = (struct CMUnitTest)ARENA_TEST(every_rule_has_a_fold_a_near_miss_and_a_page);
    int failures = _cmocka_run_group_tests("rewrites", tests, cases.count + 1, NULL, NULL);
    arena_destroy(arena);
    return failures != 0;
}
