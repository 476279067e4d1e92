/* Lines into records of fields. libcsv does the quoting. */
#pragma once

#include "client/ctl/formats/lines.h"

#include <csv.h>

enum {
    MAX_FIELDS = 16384 /* as many as a spreadsheet has */
};

struct records {
    struct lines lines;
    struct csv_parser parser;
    bool failed; /* and the user has been told */

    /* The current record. */
    size_t line; /* its first */
    bool starts_with_hash;
    size_t count;
    char *fields[MAX_FIELDS];

    bool complete, overflowed;
    size_t used;
    char text[MAX_LINE_BYTES + MAX_FIELDS];
};

/* NULL, with a message, on failure. */
struct records *records_open(const char *name, FILE *stream);
void records_close(struct records *records);

void records_set_separator(struct records *records, char separator);
/* Makes a record of the current line alone, however it is quoted, to see if it is a header. */
void records_split_line(struct records *records, char separator);
/* The next record that has a field which is not blank. False at the end, and on failure. */
bool records_next(struct records *records);
bool records_blank(const struct records *records);

/* Cuts spaces, no-break ones too, off both ends of a field. */
char *trim(char *field);
