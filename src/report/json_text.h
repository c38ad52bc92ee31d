/* From jansson's values to text. */
#ifndef REFOLD_REPORT_JSON_TEXT_H
#define REFOLD_REPORT_JSON_TEXT_H

#include <jansson.h>

#include "base/text.h"

/* Returns |json|, which may be NULL. It is released with |arena|. */
json_t *json_owned_by(Arena *arena, json_t *json);

/* |flags| are those of json_dumpb(). False, with nothing appended, when jansson has no memory or |json| is NULL. */
bool text_append_json(Text *text, Arena *scratch, const json_t *json, size_t flags);

#endif
