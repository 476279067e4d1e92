/*
 * The plain data in a Python pickle of protocol 2 to 5. The opcodes that import or call something
 * are not implemented, so nothing in a file can run.
 *
 * The caller lists the words that it knows. A string is kept only as its place in that list, an
 * entry of a dict only if its key is such a word, and a dict in a list only if it has such an
 * entry.
 */
#pragma once

#include "client/ctl/formats/lines.h"
#include "client/ctl/formats/pickle_values.h"

/* `words` ends with NULL. No line of the file has been read. */
bool read_pickle(struct pickle *pickle, struct lines *lines, const char *const *words);
