#include "api/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "api/names.h"
#include "rewrites/fold/rules.h"

enum {
    MAX_OPSET = 1000, /* the model's format has the last word */
    LOWEST_MAX_RANK = 4,
    MAX_THREADS = 1024,
    MAX_REPEAT = 10000000,
};

static const char NO_RULES[] = "none";

bool parse_count(const char *text, int64_t highest, int64_t *count)
{
    if (!*text || text[strspn(text, "0123456789")])
        return false;
    errno = 0;
    *count = strtoll(text, NULL, 10);
    return !errno && *count <= highest;
}

Strings split_list(Arena *arena, const char *list)
{
    Strings parts = {0};
    char *rest = *list ? arena_strdup(arena, list) : NULL;
    while (rest) {
        const char *part = strsep(&rest, ",");
        VECTOR_PUSH(arena, &parts, part + strspn(part, " "));
    }
    return parts;
}

/* One option being set. */
typedef struct Setting {
    Arena *arena;
    Diag *diag;
    const char *value;
    void *field;
} Setting;

static Status set_flag(const Setting *setting)
{
    *(bool *)setting->field = true;
    return STATUS_OK;
}

static Status set_path(const Setting *setting)
{
    *(const char **)setting->field = arena_strdup(setting->arena, setting->value);
    return STATUS_OK;
}

static Status add_text(const Setting *setting)
{
    VECTOR_PUSH(setting->arena, (Strings *)setting->field, arena_strdup(setting->arena, setting->value));
    return STATUS_OK;
}

static Status set_number(const Setting *setting, int lowest, int highest)
{
    int64_t count;
    if (!parse_count(setting->value, highest, &count) || count < lowest)
        return FAIL(setting->diag, STATUS_BAD_USAGE, "'%s' is not a number from %d to %d", setting->value, lowest,
                    highest);
    *(int *)setting->field = (int)count;
    return STATUS_OK;
}

static Status set_threads(const Setting *setting)
{
    return set_number(setting, 1, MAX_THREADS);
}

static Status set_repeat(const Setting *setting)
{
    return set_number(setting, 1, MAX_REPEAT);
}

static Status set_opset(const Setting *setting)
{
    if (set_number(setting, 1, MAX_OPSET) != STATUS_OK)
        return FAIL(setting->diag, STATUS_BAD_USAGE, "'%s' is not an opset such as 13", setting->value);
    return STATUS_OK;
}

static Status set_rank(const Setting *setting)
{
    return set_number(setting, LOWEST_MAX_RANK, MAX_RANK);
}

static Status set_float_type(const Setting *setting)
{
    const char *value = setting->value;
    if (strcmp(value, "float16") == 0 || strcmp(value, "fp16") == 0)
        *(DType *)setting->field = DTYPE_F16;
    else if (strcmp(value, "float32") == 0 || strcmp(value, "fp32") == 0)
        *(DType *)setting->field = DTYPE_F32;
    else
        return FAIL(setting->diag, STATUS_BAD_USAGE, "'%s' is not float16 or float32", value);
    return STATUS_OK;
}

static Status add_failure(const Setting *setting)
{
    if (strcmp(setting->value, "partial") == 0)
        *(unsigned *)setting->field |= FAIL_ON_PARTIAL;
    else if (strcmp(setting->value, "warning") == 0)
        *(unsigned *)setting->field |= FAIL_ON_WARNING;
    else
        return FAIL(setting->diag, STATUS_BAD_USAGE, "'%s' is not partial or warning", setting->value);
    return STATUS_OK;
}

static Status set_bytes(const Setting *setting)
{
    static const char units[] = "KMG";
    char *digits = arena_strdup(setting->arena, setting->value);
    char *last = digits + strlen(digits) - 1;
    const char *unit = strchr(units, *last);
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (unit)
        *last = '\0';
    int64_t count;
    if (!parse_count(digits, (INT64_MAX / 2) >> shift, &count))
        return FAIL(setting->diag, STATUS_BAD_USAGE, "'%s' is not a size such as 4096, 512K, 20M or 1G",
                    setting->value);
    *(int64_t *)setting->field = count << shift;
    return STATUS_OK;
}

static Status set_device(const Setting *setting)
{
    static const char numbered[] = "opencl:";
    const char *value = setting->value;
    DeviceChoice *choice = setting->field;
    int64_t index = 0;
    if (strcmp(value, "cpu") == 0)
        *choice = (DeviceChoice){DEVICE_CPU};
    else if (strcmp(value, "all") == 0)
        *choice = (DeviceChoice){DEVICE_ALL};
    else if (strcmp(value, "opencl") == 0 || (strncmp(value, numbered, strlen(numbered)) == 0 &&
                                              parse_count(value + strlen(numbered), INT32_MAX, &index)))
        *choice = (DeviceChoice){DEVICE_OPENCL, (int)index};
    else
        return FAIL(setting->diag, STATUS_BAD_USAGE, "'%s' is not cpu, opencl, opencl:N or all", value);
    return STATUS_OK;
}

static Status add_rules(const Setting *setting)
{
    RuleList rules = rules_all();
    Strings known = {0};
    for (int i = 0; i < rules.count; i++)
        VECTOR_PUSH(setting->arena, &known, rules.items[i]->name);
    VECTOR_PUSH(setting->arena, &known, NO_RULES);

    Strings names = split_list(setting->arena, setting->value);
    for (size_t i = 0; i < names.count; i++)
        TRY(require_known_name(setting->arena, setting->diag, "rule", names.items[i], &known));
    for (size_t i = 0; i < names.count; i++)
        VECTOR_PUSH(setting->arena, (Strings *)setting->field, names.items[i]);
    return STATUS_OK;
}

#define SETS_FLAG set_flag
#define SETS_PATH set_path
#define SETS_NAMES add_text
#define SETS_RULES add_rules
#define SETS_SHAPES add_text
#define SETS_SIZES add_text
#define SETS_FILES add_text
#define SETS_RENAMES add_text
#define SETS_OPSET set_opset
#define SETS_RANK set_rank
#define SETS_FLOAT_TYPE set_float_type
#define SETS_FAILURES add_failure
#define SETS_BYTES set_bytes
#define SETS_DEVICE set_device
#define SETS_THREADS set_threads
#define SETS_REPEATS set_repeat

static const struct OptionRow {
    const char *name;
    Status (*set)(const Setting *setting);
    size_t field;
} option_rows[] = {
#define OPTION(field, name, kind, ...) {name, SETS_##kind, offsetof(Options, field)},
#include "api/options.def"
};

Options options_default(Arena *arena)
{
    return (Options){.arena = arena, .growth_budget = -1};
}

static Status apply_row(Options *options, Diag *diag, const struct OptionRow *row, const char *value)
{
    if (row->set == set_flag && value)
        return FAIL(diag, STATUS_BAD_USAGE, "--%s takes no value", row->name);
    if (row->set != set_flag && (!value || !*value))
        return FAIL(diag, STATUS_BAD_USAGE, "--%s needs a value", row->name);
    Setting setting = {options->arena, diag, value, (char *)options + row->field};
    TRY_AT(diag, row->set(&setting), "--%s", row->name);
    return STATUS_OK;
}

Status options_set(Options *options, Diag *diag, const char *name, const char *value)
{
    for (size_t i = 0; i < COUNT_OF(option_rows); i++)
        if (strcmp(option_rows[i].name, name) == 0)
            return apply_row(options, diag, &option_rows[i], value);
    Strings known = {0};
    for (size_t i = 0; i < COUNT_OF(option_rows); i++)
        VECTOR_PUSH(options->arena, &known, option_rows[i].name);
    explain_unknown_name(options->arena, diag, "option", name, &known);
    return STATUS_BAD_USAGE;
}

Status options_check_fail_on(const Options *options, Diag *diag, FailOn usable)
{
    if (options->fail_on && !(options->fail_on & usable))
        return FAIL(diag, STATUS_BAD_USAGE, "--fail-on: 'partial' is for optimize and verify, and 'warning' for check");
    return STATUS_OK;
}

RuleList options_rules(Arena *arena, const Options *options)
{
    RuleList all = rules_all();
    const Rule **chosen = ARENA_ARRAY(arena, const Rule *, all.count);
    int count = 0;
    for (int i = 0; i < all.count; i++) {
        const Rule *rule = all.items[i];
        bool wanted = !options->rules.count || names_contain(&options->rules, rule->name);
        bool barred = names_contain(&options->skipped_rules, rule->name) || (options->exact && rule->changes_rounding);
        if (wanted && !barred)
            chosen[count++] = rule;
    }
    return (RuleList){chosen, count};
}
