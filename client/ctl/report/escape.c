#include "client/ctl/report/escape.h"

#include <stdbool.h>
#include <string.h>
#include <unictype.h>
#include <unistr.h>

static bool is_visible(ucs4_t character)
{
    return !uc_is_cntrl(character) && !uc_is_property_bidi_control(character) &&
           !uc_is_property_not_a_character(character);
}

static void write_escaped(FILE *stream, const char *text, size_t limit, bool as_json)
{
    const uint8_t *at = (const uint8_t *)text, *end = at + strlen(text);
    for (; at < end && limit > 0; limit--) {
        ucs4_t character;
        int length = u8_mbtoucr(&character, at, (size_t)(end - at));
        if (length <= 0 || !is_visible(character)) {
            fprintf(stream, as_json ? "\\\\x%02x" : "\\x%02x", *at++);
        } else if (strchr("<>&\"\\", *at)) {
            fprintf(stream, as_json ? "\\u%04x" : "&#%u;", *at++);
        } else {
            fwrite_unlocked(at, 1, (size_t)length, stream);
            at += length;
        }
    }
    if (at < end)
        fputs("…", stream);
}

void write_markup(FILE *stream, const char *text, size_t limit)
{
    write_escaped(stream, text, limit, false);
}

void write_script_string(FILE *stream, const char *text)
{
    putc_unlocked('"', stream);
    write_escaped(stream, text, SIZE_MAX, true);
    putc_unlocked('"', stream);
}
