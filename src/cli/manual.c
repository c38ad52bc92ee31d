/* Prints the man page. The build runs this; it is not part of the program. */
#include <stdio.h>

#include "cli/commands.h"

static void print_escaped(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    for (; *text; text++)
        printf(*text == '-' ? "\\%c" : "%c", *text);
    fputs(after, stdout);
}

static void print_command(const Command *command)
{
    printf(".SS refold %s %s\n", command->name, command->operands);
    print_escaped("", command->summary, ".\n");
    print_escaped("", command->details, ".PP\n.RS\n.EX\n");
    for (const char *const *example = command->examples; *example; example++)
        print_escaped("refold ", *example, "\n");
    puts(".EE\n.RE");
}

static void print_option(const Option *option)
{
    print_escaped(".TP\n\\fB\\-\\-", option->name, "\\fR");
    print_escaped(" \\fI", option->value ? option->value : "", "\\fR\n");
    print_escaped("", option->summary, ".\n");
    const char *separator = "For ";
    for (CommandId id = 0; id < COMMAND_COUNT; id++) {
        if (option_applies(option, id)) {
            printf("%s%s", separator, commands[id].name);
            separator = ", ";
        }
    }
    puts(".");
}

int main(void)
{
    puts(".TH REFOLD 1");
    print_escaped(".SH NAME\nrefold \\- ", program_summary, "\n");
    puts(".SH SYNOPSIS\n\\fBrefold\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]\n.br\n\\fBrefold \\-\\-version\\fR");
    print_escaped(".SH COMMANDS\n", model_details, "");
    for (CommandId id = 0; id < COMMAND_COUNT; id++)
        print_command(&commands[id]);
    puts(".SH OPTIONS");
    for (int i = 0; i < OPTION_COUNT; i++)
        print_option(&options[i]);
    print_escaped(".SH EXIT STATUS\n", exit_details, "");
    puts(".SH ENVIRONMENT\n.TP\n.B NO_COLOR\nTurns off colour, which is otherwise used on a terminal.");
    return fflush(stdout) != 0;
}
