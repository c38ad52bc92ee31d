#include "formats/paddle/words.h"

#include <string.h>

static const char *next_word(const char *words)
{
    words += strcspn(words, " ");
    return *words ? words + 1 : words;
}

bool word_in(const char *word, const char *words)
{
    size_t length = strlen(word);
    for (; words && *words; words = next_word(words))
        if (strcspn(words, " ") == length && !strncmp(word, words, length))
            return true;
    return false;
}

const char *word_at(Arena *arena, const char *words, int index)
{
    for (; *words && index > 0; index--)
        words = next_word(words);
    return *words ? arena_printf(arena, "%.*s", (int)strcspn(words, " "), words) : NULL;
}
