#include "proto/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const code_names[] = {
#define MP_NAME(symbol, name) name,
    MP_ERROR_CODES(MP_NAME)
#undef MP_NAME
};
enum {
    CODE_COUNT = sizeof code_names / sizeof *code_names
};

const char *mp_code_name(enum mp_code code)
{
    return (size_t)code < CODE_COUNT ? code_names[code] : "unknown";
}

enum mp_code mp_code_from_name(const char *name, size_t length)
{
    for (size_t code = MP_INVALID; code < CODE_COUNT; code++)
        if (strlen(code_names[code]) == length && memcmp(code_names[code], name, length) == 0)
            return (enum mp_code)code;
    return MP_INVALID;
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

void mp_error_set(struct mp_error *error, enum mp_code code, size_t buffer, const char *format, ...)
{
    /* Formatted apart, so that an argument may be the error's own message. */
    char text[sizeof error->message + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    size_t length = strnlen(text, sizeof error->message - 1);
    while (length > 0 && continues_character(text[length]))
        length--;
    memcpy(error->message, text, length);
    error->message[length] = '\0';
    error->code = code;
    error->buffer = buffer;
}

struct mp_quoted mp_quote_bytes(const char *text, size_t length)
{
    /* Leaves room for the rest of a character or an escape, and the ending. */
    enum {
        SHORTEN_AT = 112,
        CUT_AT = SHORTEN_AT + 6
    };
    struct mp_quoted quoted = {"\""};
    size_t at = 0, used = 1;
    for (; at < length && used < (continues_character(text[at]) ? CUT_AT : SHORTEN_AT); at++) {
        unsigned char byte = (unsigned char)text[at];
        bool c1_control =
            byte == 0xc2 && at + 1 < length && ((unsigned char)text[at + 1] & 0xe0) == 0x80;
        if (c1_control)
            byte = (unsigned char)text[++at];
        if (c1_control || byte < 0x20 || byte == 0x7f)
            used += (size_t)snprintf(quoted.text + used, sizeof "\\x00", "\\x%02x", byte);
        else
            quoted.text[used++] = (char)byte;
    }
    snprintf(quoted.text + used, sizeof quoted.text - used, "%s\"", at < length ? "..." : "");
    return quoted;
}

struct mp_quoted mp_quote(const char *text)
{
    return mp_quote_bytes(text, strlen(text));
}
