/* The commands and options as tables, from which come the parser, --help and the man page. */
#ifndef REFOLD_CLI_COMMANDS_H
#define REFOLD_CLI_COMMANDS_H

#include <stdbool.h>

#include "api/commands.h"

typedef struct Command {
    const char *name, *operands;
    int operand_count;
    const char *summary;
    const char *details;     /* lines, each with its end */
    const char *examples[5]; /* ended by NULL */
} Command;

typedef struct Option {
    const char *name;
    const char *value; /* how the help names it; NULL for a flag */
    unsigned commands; /* a bit for each CommandId */
    const char *summary;
} Option;

enum {
#define OPTION(field, ...) OPTION_##field,
#include "api/options.def"
    OPTION_JSON,
    OPTION_HELP,
    OPTION_COUNT
};

extern const Command commands[COMMAND_COUNT];
extern const Option options[OPTION_COUNT];
extern const char program_summary[], model_details[], exit_details[];

static inline bool option_applies(const Option *option, CommandId command)
{
    return option->commands & 1U << command;
}

#endif
