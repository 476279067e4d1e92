/*
 * A user's text in a document. Characters that would be invisible, reorder their neighbours or not
 * be allowed there are shown as \xNN, as on a terminal.
 */
#pragma once

#include <stdio.h>

/* The content of an XML or HTML element. Past the limit, its middle becomes an ellipsis. */
void write_markup(FILE *stream, const char *text, size_t limit);
/* A JSON string with its quotes, which cannot end the <script> element that it is in. */
void write_script_string(FILE *stream, const char *text);
