/* Python's typed keywords are written from api/options.def, and must be current. */
#include "api/commands.h"
#include "base/text.h"
#include "tests/support/test_files.h"
#include "tests/support/testing.h"

#define MODULE_PATH SOURCE_DIR "/src/python/refold/_keywords.py"

#define PYTHON_FLAG "bool"
#define PYTHON_PATH "FilePath"
#define PYTHON_NAMES "Sequence[str]"
#define PYTHON_RULES "Sequence[str]"
#define PYTHON_SHAPES "Mapping[str, Sequence[int | str | None]]"
#define PYTHON_SIZES "Mapping[str, int]"
#define PYTHON_FILES "Mapping[str, ArrayLike]"
#define PYTHON_RENAMES "Mapping[str, str]"
#define PYTHON_OPSET "int"
#define PYTHON_RANK "int"
#define PYTHON_FLOAT_TYPE "str"
#define PYTHON_FAILURES "str"
#define PYTHON_BYTES "int | str"
#define PYTHON_DEVICE "str"
#define PYTHON_THREADS "int"
#define PYTHON_REPEATS "int"

static const struct Keyword {
    const char *name, *type;
    unsigned commands;
} keywords[] = {
#define OPTION(field, name, kind, value, commands, summary) {name, PYTHON_##kind, commands},
#include "api/options.def"
};

static const char INTRODUCTION[] =
    "\"\"\"The options as keywords. Written from src/api/options.def by tests/api/test_python_keywords.c.\"\"\"\n\n"
    "from __future__ import annotations\n\n"
    "import os\n"
    "from collections.abc import Mapping, Sequence\n"
    "from typing import TYPE_CHECKING, TypeAlias, TypedDict\n\n"
    "if TYPE_CHECKING:\n"
    "    from numpy.typing import ArrayLike\n\n"
    "FilePath: TypeAlias = \"str | os.PathLike[str]\"\n";

/* Python's run() takes its inputs as an argument and returns the outputs, so it needs no files, and it has no report to
 * put times in. */
static bool is_keyword_of(const struct Keyword *keyword, unsigned command)
{
    bool is_for_files_or_timing = (keyword->commands == FOR_RUN && strcmp(keyword->name, "trace") != 0) ||
                                  strcmp(keyword->type, PYTHON_FILES) == 0;
    return keyword->commands & command && !(command == FOR_RUN && is_for_files_or_timing);
}

static void print_class(Text *module, const char *name, unsigned command)
{
    text_printf(module, "\n\nclass %sOptions(TypedDict, total=False):\n", name);
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        if (!is_keyword_of(&keywords[i], command))
            continue;
        char *identifier = arena_strdup(module->arena, keywords[i].name);
        for (char *dash; (dash = strchr(identifier, '-'));)
            *dash = '_';
        text_printf(module, "    %s: %s\n", identifier, keywords[i].type);
    }
}

static void the_module_is_current(void **state)
{
    Text module = {.arena = *state};
    text_append(&module, INTRODUCTION);
    print_class(&module, "Optimize", FOR_OPTIMIZE);
    print_class(&module, "Verify", FOR_VERIFY);
    print_class(&module, "Check", FOR_CHECK);
    print_class(&module, "Run", FOR_RUN);
    assert_file_is_current(*state, MODULE_PATH, text_string(&module));
}

int main(void)
{
    const struct CMUnitTest tests[] = {ARENA_TEST(the_module_is_current)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
