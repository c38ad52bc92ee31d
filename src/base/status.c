#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void diag_set(Diag *diag, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(diag->message, sizeof diag->message, format, arguments);
    va_end(arguments);
}

void diag_locate(Diag *diag, const char *format, ...)
{
    char place[sizeof diag->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);

    size_t place_length = strlen(place);
    size_t cause_size = strlen(diag->message) + 1;
    if (place_length + 2 + cause_size > sizeof diag->message)
        return;
    memmove(diag->message + place_length + 2, diag->message, cause_size);
    memcpy(diag->message, place, place_length);
    diag->message[place_length] = ':';
    diag->message[place_length + 1] = ' ';
}
