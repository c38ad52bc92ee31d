/* What the program says about its own use. */
#ifndef REFOLD_CLI_HELP_H
#define REFOLD_CLI_HELP_H

#include <stdio.h>

#include "cli/commands.h"

void print_overview(FILE *stream);
void print_command_help(FILE *stream, CommandId command);

/* The name that a mistyped word resembles most, or NULL when it resembles none. */
const char *guess_command(const char *word);
const char *guess_option(const char *word, CommandId command);

#endif
