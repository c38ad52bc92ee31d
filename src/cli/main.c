/* The refold command. It knows the library through refold.h alone. */
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/help.h"
#include "cli/terminal.h"

typedef enum ExitStatus {
    EXIT_OK = 0,
    EXIT_FINDING = 1,
    EXIT_ERROR = 2,
    EXIT_UNVERIFIED = 3,
} ExitStatus;

enum {
    FIRST_OPTION_CODE = 256 /* past those of short options */
};

typedef struct Invocation {
    refold_context *context;
    CommandId command;
    char **operands;
    bool json, help;
    bool writes_files, has_saved; /* once it has, the status is 0 whatever becomes of the summary */
} Invocation;

static void print_json_error(const char *message)
{
    fputs("{\"error\": \"", stdout);
    for (const unsigned char *letter = (const unsigned char *)message; *letter; letter++)
        printf(*letter < ' ' || *letter == '"' || *letter == '\\' ? "\\u%04x" : "%c", *letter);
    puts("\"}");
}

__attribute__((format(printf, 2, 3))) static ExitStatus fail(const Invocation *invocation, const char *format, ...)
{
    char raw[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    char message[4 * sizeof raw];
    escape_text(message, raw);
    fprintf(stderr, wants_color(stderr) ? "\033[31mrefold:\033[0m %s\n" : "refold: %s\n", message);
    if (invocation->json)
        print_json_error(message);
    return EXIT_ERROR;
}

static ExitStatus find_command(Invocation *invocation, const char *word)
{
    for (invocation->command = 0; invocation->command < COMMAND_COUNT; invocation->command++)
        if (strcmp(commands[invocation->command].name, word) == 0)
            return EXIT_OK;
    const char *guess = guess_command(word);
    if (guess)
        return fail(invocation, "no command is named '%s'; did you mean '%s'?", word, guess);
    return fail(invocation, "no command is named '%s'; the command comes first, as in 'refold optimize IN OUT'", word);
}

static ExitStatus reject_name(const Invocation *invocation, char *word)
{
    word[strcspn(word, "=")] = '\0';
    const char *guess = guess_option(word + strspn(word, "-"), invocation->command);
    if (guess)
        return fail(invocation, "no option is named '%s'; did you mean '--%s'?", word, guess);
    return fail(invocation, "no option is named '%s'; see 'refold %s --help'", word,
                commands[invocation->command].name);
}

/* |word| is the argument at which getopt_long() gave up. */
static ExitStatus reject_option(const Invocation *invocation, char *word)
{
    if (optopt < FIRST_OPTION_CODE)
        return reject_name(invocation, optopt ? (char[]){'-', (char)optopt, '\0'} : word);
    const Option *option = &options[optopt - FIRST_OPTION_CODE];
    if (option->value)
        return fail(invocation, "--%s needs a value: --%s %s", option->name, option->name, option->value);
    return fail(invocation, "--%s takes no value", option->name);
}

/* getopt_long() accepts an abbreviation in |word|. We do not, because a new option could make it ambiguous. */
static ExitStatus take_option(Invocation *invocation, const Option *option, char *word, const char *value)
{
    const char *command = commands[invocation->command].name;
    if (strcspn(word, "=") < strlen("--") + strlen(option->name))
        return reject_name(invocation, word);
    if (!option_applies(option, invocation->command))
        return fail(invocation, "%s has no option --%s; see 'refold %s --help'", command, option->name, command);
    invocation->writes_files |= strcmp(option->name, "output-dir") == 0 || strcmp(option->name, "trace") == 0;
    if (strcmp(option->name, "help") == 0)
        invocation->help = true;
    else if (strcmp(option->name, "json") == 0)
        invocation->json = true;
    else if (refold_set_option(invocation->context, option->name, value) != REFOLD_OK)
        return fail(invocation, "%s", refold_error(invocation->context));
    return EXIT_OK;
}

static ExitStatus take_operands(Invocation *invocation, int count, char **arguments)
{
    const Command *command = &commands[invocation->command];
    const char *expected = command->operand_count ? command->operands : "no operands";
    invocation->operands = arguments;
    if (count < command->operand_count)
        return fail(invocation, "%s takes %s, as in 'refold %s'", command->name, expected, command->examples[0]);
    if (count > command->operand_count)
        return fail(invocation, "'%s' is left over: %s takes %s, and an option one value at a time",
                    arguments[command->operand_count], command->name, expected);
    return EXIT_OK;
}

/* |arguments| starts with the command. */
static ExitStatus parse_arguments(Invocation *invocation, int count, char **arguments)
{
    struct option known[OPTION_COUNT + 1] = {0};
    for (int i = 0; i < OPTION_COUNT; i++)
        known[i] = (struct option){options[i].name, options[i].value != NULL, NULL, FIRST_OPTION_CODE + i};
    opterr = 0;
    for (int code; (code = getopt_long(count, arguments, "h", known, NULL)) != -1;) {
        bool has_value_apart = optarg == arguments[optind - 1];
        char *word = arguments[optind - 1 - has_value_apart];
        if (code == '?')
            return reject_option(invocation, word);
        if (code == 'h')
            invocation->help = true;
        else if (take_option(invocation, &options[code - FIRST_OPTION_CODE], word, optarg) != EXIT_OK)
            return EXIT_ERROR;
    }
    return invocation->help ? EXIT_OK : take_operands(invocation, count - optind, arguments + optind);
}

/* The models go with the context. */
static refold_status perform(const Invocation *invocation, refold_report **report)
{
    refold_context *context = invocation->context;
    if (invocation->command == COMMAND_DEVICES)
        return refold_list_devices(context, report);
    if (invocation->command == COMMAND_RULES)
        return refold_list_rules(context, report);

    refold_model *model, *other;
    refold_status status = refold_load(context, invocation->operands[0], &model);
    if (status != REFOLD_OK)
        return status;
    switch (invocation->command) {
    case COMMAND_OPTIMIZE:
        return refold_optimize(model, invocation->operands[1], report);
    case COMMAND_VERIFY:
        status = refold_load(context, invocation->operands[1], &other);
        return status == REFOLD_OK ? refold_verify(model, other, report) : status;
    case COMMAND_CHECK:
        return refold_check(model, report);
    case COMMAND_INSPECT:
        return refold_inspect(model, report);
    default:
        return refold_run(model, report);
    }
}

static ExitStatus run_command(Invocation *invocation)
{
    ProgressLine line;
    refold_report *report = NULL;
    progress_begin(&line, invocation->context);
    refold_status status = perform(invocation, &report);
    invocation->has_saved =
        status == REFOLD_OK && (invocation->command == COMMAND_OPTIMIZE || invocation->writes_files);
    progress_end(&line, invocation->has_saved);
    if (!report)
        return fail(invocation, "%s", refold_error(invocation->context));

    refold_report_format text_format = wants_color(stdout) ? REFOLD_COLOR_TEXT : REFOLD_TEXT;
    const char *text = refold_report_render(report, invocation->json ? REFOLD_JSON : text_format);
    if (!text)
        return fail(invocation, "out of memory");
    fputs(text, stdout);
    if (status == REFOLD_OK)
        return EXIT_OK;
    /* A script that keeps only standard error still learns why. */
    fflush(stdout);
    fprintf(stderr, "refold: %s\n", refold_error(invocation->context));
    return status == REFOLD_UNVERIFIED ? EXIT_UNVERIFIED : EXIT_FINDING;
}

static ExitStatus dispatch(Invocation *invocation, int count, char **arguments)
{
    if (count == 0) {
        print_overview(stderr);
        return EXIT_ERROR;
    }
    if (strcmp(arguments[0], "--version") == 0) {
        printf("refold %s\n", refold_version());
        return EXIT_OK;
    }
    invocation->help =
        strcmp(arguments[0], "--help") == 0 || strcmp(arguments[0], "-h") == 0 || strcmp(arguments[0], "help") == 0;
    if (invocation->help && count == 1) {
        print_overview(stdout);
        return EXIT_OK;
    }
    count -= invocation->help;
    arguments += invocation->help;
    /* Known before parsing, so that a mistake in an earlier argument is reported as JSON too. */
    for (int i = 0; i < count && strcmp(arguments[i], "--") != 0; i++)
        invocation->json |= strcmp(arguments[i], "--json") == 0;
    if (find_command(invocation, arguments[0]) != EXIT_OK || parse_arguments(invocation, count, arguments) != EXIT_OK)
        return EXIT_ERROR;
    if (!invocation->help)
        return run_command(invocation);
    print_command_help(stdout, invocation->command);
    return EXIT_OK;
}

int main(int argc, char **argv)
{
    reserve_standard_streams();
    Invocation invocation = {.context = refold_context_create()};
    if (!invocation.context)
        return fail(&invocation, "out of memory");
    ExitStatus status = dispatch(&invocation, argc > 0 ? argc - 1 : 0, argv + 1);
    refold_context_free(invocation.context);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "refold: %scannot write to standard output: %s\n", invocation.has_saved ? "saved, but " : "",
                strerror(errno));
        status = EXIT_ERROR;
    }
    if (invocation.has_saved)
        status = EXIT_OK;
#ifdef __SANITIZE_ADDRESS__
    return (int)status; /* leaks are looked for at the exit */
#else
    _Exit((int)status); /* a driver that hangs would do so in its exit handlers too */
#endif
}
