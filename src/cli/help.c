#include "cli/help.h"

#include <string.h>

enum {
    SUMMARY_COLUMN = 27
};

static const double LEAST_LIKENESS = 0.5;

static void print_entry(FILE *stream, const char *dashes, const char *name, const char *value, const char *summary)
{
    int width = fprintf(stream, "  %s%s %s", dashes, name, value ? value : "");
    fprintf(stream, "%*s%s\n", SUMMARY_COLUMN - width, "", summary);
}

void print_overview(FILE *stream)
{
    fprintf(stream, "refold: %s\n\nUsage: refold COMMAND [OPTIONS]\n\nCommands:\n", program_summary);
    for (CommandId id = 0; id < COMMAND_COUNT; id++)
        print_entry(stream, "", commands[id].name, commands[id].operands, commands[id].summary);
    fprintf(stream, "\nExample:\n  refold %s\n\n%s%s", commands[COMMAND_OPTIMIZE].examples[0], model_details,
            exit_details);
    fputs("\n'refold COMMAND --help' has the options and examples. 'refold --version' prints the version.\n", stream);
}

void print_command_help(FILE *stream, CommandId command)
{
    const Command *entry = &commands[command];
    fprintf(stream, "Usage: refold %s %s%s[OPTIONS]\n\n%s.\n%s%s\nOptions:\n", entry->name, entry->operands,
            entry->operand_count ? " " : "", entry->summary, entry->details, entry->operand_count ? model_details : "");
    for (int i = 0; i < OPTION_COUNT; i++)
        if (option_applies(&options[i], command))
            print_entry(stream, "--", options[i].name, options[i].value, options[i].summary);
    fputs("\nExamples:\n", stream);
    for (const char *const *example = entry->examples; *example; example++)
        fprintf(stream, "  refold %s\n", *example);
}

/* From 0 to 1: the share of letters that both have at the same place, give or take one. */
static double likeness(const char *word, const char *name)
{
    size_t word_length = strlen(word), name_length = strlen(name);
    double shared = 0;
    for (size_t i = 0; i < word_length && i <= name_length; i++) {
        if (word[i] == name[i])
            shared += 1;
        else if ((i > 0 && word[i] == name[i - 1]) || (i < name_length && word[i] == name[i + 1]))
            shared += 0.8;
    }
    return 2 * shared / (double)(word_length + name_length);
}

typedef struct Guess {
    const char *word, *name;
    double likeness;
} Guess;

static void consider(Guess *guess, const char *name)
{
    double candidate = likeness(guess->word, name);
    if (candidate > guess->likeness)
        *guess = (Guess){guess->word, name, candidate};
}

const char *guess_command(const char *word)
{
    Guess guess = {word, NULL, LEAST_LIKENESS};
    for (CommandId id = 0; id < COMMAND_COUNT; id++)
        consider(&guess, commands[id].name);
    return guess.name;
}

const char *guess_option(const char *word, CommandId command)
{
    Guess guess = {word, NULL, LEAST_LIKENESS};
    for (int i = 0; i < OPTION_COUNT; i++)
        if (option_applies(&options[i], command))
            consider(&guess, options[i].name);
    return guess.name;
}
