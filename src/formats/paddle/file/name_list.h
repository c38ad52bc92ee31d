/* Lists of names, written as one string with spaces between them. */
#ifndef REFOLD_FORMATS_PADDLE_FILE_NAME_LIST_H
#define REFOLD_FORMATS_PADDLE_FILE_NAME_LIST_H

#include <stdbool.h>

#include "base/arena.h"

/* |names| may be NULL, for none. */
bool name_in(const char *name, const char *names);

/* A copy in |arena|, or NULL past the last. */
const char *name_at(Arena *arena, const char *names, int index);

#endif
