/* Finding a CSV's header, its separator and its columns. */
#pragma once

#include "client/ctl/formats/csv_records.h"

enum column_id {
    COLUMN_ID,
    COLUMN_SIZE,
    COLUMN_LOWER,
    COLUMN_UPPER,
    COLUMN_ALIGNMENT,
    COLUMN_ELEMENT_ALIGNMENT,
    COLUMN_OFFSET,
    COLUMN_GAPS,
    COLUMN_POOL,
    COLUMN_ACCESSES,
    COLUMN_COUNT
};

struct column {
    const char *name; /* which of its names the file uses; NULL if it is absent */
    size_t field;
};

struct header {
    size_t line;
    char separator;
    struct column columns[COLUMN_COUNT];
    size_t known;         /* how many of those are present */
    size_t width;         /* fields up to the last that has a name */
    size_t count;         /* all fields */
    bool inclusive;       /* COLUMN_UPPER holds last steps */
    bool ignores_pool;    /* it has that column, as an extra one */
    const char *clash[2]; /* two names for one column */
};

/*
 * Skips what is above the header. Afterwards, records_next yields the rows. Unless `with_pools`,
 * pool and accesses are extra columns.
 */
bool read_header(struct records *records, bool with_pools, struct header *header);
