/* A growing string in an arena. Start one as (Text){.arena = arena}. */
#ifndef REFOLD_BASE_TEXT_H
#define REFOLD_BASE_TEXT_H

#include "base/arena.h"

typedef struct Text {
    Arena *arena;
    char *bytes;
    size_t length, capacity;
} Text;

void text_append(Text *text, const char *string);
void text_append_bytes(Text *text, const char *bytes, size_t length);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2);

/* Appends |string| with control characters and invalid UTF-8 spelled \xNN, so that it is safe on a terminal. */
void text_append_escaped(Text *text, const char *string);

/* The text so far; never NULL, and valid as long as the arena. */
const char *text_string(const Text *text);

#endif
