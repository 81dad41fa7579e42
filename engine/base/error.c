#include "engine/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_cause(failure *err, const char *cause)
{
    size_t used = strlen(err->message);
    size_t room = sizeof err->message - used;
    if (*cause && room > 3)
        snprintf(err->message + used, room, ": %.*s", (int)room - 3, cause);
}

void error_format(failure *err, int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    err->code = code;
}

void error_add_context(failure *err, const char *format, ...)
{
    failure cause = *err;
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    append_cause(err, cause.message[0] ? cause.message : strerror(cause.code));
}

void error_format_errno(failure *err, int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    append_cause(err, strerror(code));
    err->code = code;
}
