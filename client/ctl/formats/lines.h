/* A text file line by line, in bounded memory, whatever its line ends. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum {
    MAX_LINE_BYTES = 1 << 20
};

struct lines {
    const char *name;
    FILE *stream;
    bool failed; /* and the user has been told */

    /* The current line, without its end. It lasts until the next call. */
    const char *text;
    size_t length, number;
    size_t ending_length; /* of the CR, LF or CRLF that follows the text */

    size_t next, filled;
    char buffer[MAX_LINE_BYTES + sizeof "\r\n"];
};

/* `lines` starts zeroed. Fills the buffer, and steps over a byte-order mark. */
bool lines_start(struct lines *lines, const char *name, FILE *stream);
/* Whether the buffer has these bytes there. */
bool lines_have_at(const struct lines *lines, size_t position, const char *mark);
/* Refuses a file that does not start like 8-bit text. */
bool lines_check_text(const struct lines *lines);
/* False at the end, and on failure. */
bool lines_next(struct lines *lines);
/* In place of lines: makes the next MiB or so the current text, wherever its lines end. */
bool lines_next_block(struct lines *lines);
/* After lines_next_block: the next line starts at this byte of the block, and has this number. */
void lines_return_to(struct lines *lines, size_t position, size_t number);
/* The next call yields the current line again. */
void lines_unread(struct lines *lines);
