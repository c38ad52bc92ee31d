/* Colour, the progress line, and Ctrl-C. */
#ifndef REFOLD_CLI_TERMINAL_H
#define REFOLD_CLI_TERMINAL_H

#include <stdbool.h>
#include <stdio.h>

#include "api/refold.h"

bool wants_color(FILE *stream);

typedef struct ProgressLine {
    bool enabled, visible;
    double next_seconds; /* when it may be drawn again */
} ProgressLine;

/* Shows the context's progress on standard error if that is a terminal, and lets a signal cancel its work. */
void progress_begin(ProgressLine *line, refold_context *context);

/* Erases the line. If a signal came, it ends the process now, unless it came too late to stop a save. */
void progress_end(const ProgressLine *line, bool has_saved);

/* Keeps the files that are opened later from taking the place of a standard stream that is closed. */
void reserve_standard_streams(void);

/* Copies |text| with control characters and invalid UTF-8 spelled \xNN. |result| needs four bytes for each. */
void escape_text(char *result, const char *text);

#endif
