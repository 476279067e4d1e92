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

/* Takes one character, or one byte that is none. A NULL stream only steps over it. */
static const uint8_t *write_character(FILE *stream, const uint8_t *at, bool as_json)
{
    ucs4_t character;
    int length = u8_strmbtouc(&character, at);
    bool is_shown = length > 0 && is_visible(character);
    if (!stream)
        return at + (is_shown ? length : 1);
    if (!is_shown)
        fprintf(stream, as_json ? "\\\\x%02x" : "\\x%02x", *at);
    else if (strchr("<>&\"\\", *at))
        fprintf(stream, as_json ? "\\u%04x" : "&#%u;", *at);
    else
        fwrite_unlocked(at, 1, (size_t)length, stream);
    return at + (is_shown ? length : 1);
}

void write_markup(FILE *stream, const char *text, size_t limit)
{
    size_t count = 0;
    for (const uint8_t *at = (const uint8_t *)text; *at; count++)
        at = write_character(NULL, at, false);
    size_t head = count > limit ? limit / 2 : count, tail = count > limit ? limit - head : 0;
    const uint8_t *at = (const uint8_t *)text;
    for (size_t i = 0; i < count; i++) {
        if (i == head)
            fputs("…", stream);
        at = write_character(i < head || i >= count - tail ? stream : NULL, at, false);
    }
}

void write_script_string(FILE *stream, const char *text)
{
    putc_unlocked('"', stream);
    for (const uint8_t *at = (const uint8_t *)text; *at;)
        at = write_character(stream, at, true);
    putc_unlocked('"', stream);
}
