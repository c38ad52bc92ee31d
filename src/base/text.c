#include "base/text.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/vector.h"

/* Lengthens the text and returns where the new bytes go. */
static char *extend(Text *text, size_t length)
{
    text->bytes = vector_reserve(text->arena, text->bytes, text->length + length + 1, &text->capacity, 1);
    char *end = text->bytes + text->length;
    text->length += length;
    end[length] = '\0';
    return end;
}

void text_append_bytes(Text *text, const char *bytes, size_t length)
{
    if (length)
        memcpy(extend(text, length), bytes, length);
}

void text_append(Text *text, const char *string)
{
    text_append_bytes(text, string, strlen(string));
}

void text_printf(Text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *end = extend(text, length);
    va_start(arguments, format);
    vsnprintf(end, length + 1, format, arguments);
    va_end(arguments);
}

/* The length of the character at |bytes| if a terminal may be shown it, else 0. */
static size_t printable_length(const unsigned char *bytes)
{
    static const uint32_t least_code[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (bytes[0] < 0x80)
        return bytes[0] >= ' ' && bytes[0] != 0x7f;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;
    size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code >= least_code[length] && code <= 0x10ffff && !is_surrogate && !reorders_text ? length : 0;
}

void text_append_escaped(Text *text, const char *string)
{
    while (*string) {
        size_t length = printable_length((const unsigned char *)string);
        if (length)
            text_append_bytes(text, string, length);
        else
            text_printf(text, "\\x%02x", (unsigned char)*string);
        string += length ? length : 1;
    }
}

const char *text_string(const Text *text)
{
    return text->bytes ? text->bytes : "";
}
