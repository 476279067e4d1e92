/* The daemon's tables, for people and as JSON. */
#pragma once

#include "client/ctl/arguments.h"
#include "client/ctl/message.h"

#include <memplan.h>

enum field_type {
    FIELD_TEXT,
    FIELD_NUMBER,
    FIELD_BYTES,
    FIELD_FLAG,
};

struct field {
    const char *key;
    enum field_type type;
};

struct listing {
    memplan_table *(*fetch)(memplan_connection *connection, memplan_error **error);
    const struct field *fields;
    size_t field_count;
    bool single; /* one row, shown as a line for each field, or as one object */
};

enum exit_status show_listing(const struct listing *listing, const struct arguments *arguments);
