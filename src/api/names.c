#include "api/names.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum {
    MAX_COMPARED = 128, /* leading bytes of a name */
    MAX_LISTED = 8,
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Levenshtein's, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, MAX_COMPARED), b_length = strnlen(b, MAX_COMPARED);
    size_t row[MAX_COMPARED + 1];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 0; i < a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_length; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            diagonal = row[j + 1];
            row[j + 1] = least(replaced, least(row[j], row[j + 1]) + 1);
        }
    }
    return row[b_length];
}

static const char *find_nearest(const char *name, const Strings *known)
{
    const char *nearest = NULL;
    size_t too_far = 2 + strlen(name) / 4;
    for (size_t i = 0; i < known->count; i++) {
        size_t distance = edit_distance(name, known->items[i]);
        if (distance < too_far) {
            nearest = known->items[i];
            too_far = distance;
        }
    }
    return nearest;
}

void explain_unknown_name(Arena *scratch, Diag *diag, const char *noun, const char *name, const Strings *known)
{
    const char *nearest = find_nearest(name, known);
    if (nearest) {
        diag_set(diag, "no %s is named '%s'; did you mean '%s'?", noun, name, nearest);
        return;
    }
    Text choices = {.arena = scratch};
    for (size_t i = 0; i < least(known->count, MAX_LISTED); i++)
        text_printf(&choices, "%s'%s'", i ? ", " : "; the choices are ", known->items[i]);
    if (known->count > MAX_LISTED)
        text_printf(&choices, " and %zu more", known->count - MAX_LISTED);
    diag_set(diag, "no %s is named '%s'%s", noun, name, text_string(&choices));
}

bool names_contain(const Strings *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return false;
}

Status require_known_name(Arena *scratch, Diag *diag, const char *noun, const char *name, const Strings *known)
{
    if (names_contain(known, name))
        return STATUS_OK;
    explain_unknown_name(scratch, diag, noun, name, known);
    return STATUS_BAD_USAGE;
}
