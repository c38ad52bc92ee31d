/* Lists of names, written as one string with spaces between them. */
#ifndef REFOLD_FORMATS_PADDLE_WORDS_H
#define REFOLD_FORMATS_PADDLE_WORDS_H

#include <stdbool.h>

#include "base/arena.h"

/* |words| may be NULL, for none. */
bool word_in(const char *word, const char *words);

/* A copy in |arena|, or NULL past the last. */
const char *word_at(Arena *arena, const char *words, int index);

#endif
