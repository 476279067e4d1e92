/* The daemon's tables, for people and as JSON. */
#pragma once

#include "client/ctl/base/message.h"
#include "client/ctl/commands/support/arguments.h"

#include <memplan.h>

enum field_type {
    FIELD_TEXT,
    FIELD_NUMBER,
    FIELD_BYTES,
    FIELD_FLAG,
    FIELD_HOLDERS, /* the pid and command of each holder of the region in the row's `id` */
};

struct field {
    const char *key;
    enum field_type type;
    bool json_only;
    bool (*matters)(const memplan_table *table); /* to people; NULL is always */
};

struct listing {
    const char *name;
    memplan_table *(*fetch)(memplan_connection *connection, memplan_error **error);
    const struct field *fields;
    size_t field_count;
    bool single; /* one row, shown as a line for each field, or as one object */
    bool has_holders;
    bool is_for_rescue; /* it can be had at the limit of connections */
};

bool has_several_arenas(const memplan_table *table);

extern const struct listing status_listing, regions_listing, clients_listing;

enum listing_style {
    STYLE_FULL,
    STYLE_BRIEF, /* a single row takes two lines */
    STYLE_JSON,
};

/* False with the library's error, or without one if out of memory. */
bool print_listing(FILE *stream, const struct listing *listing, enum listing_style style,
                   memplan_connection *connection, memplan_error **error);
enum exit_status report_listing_error(const memplan_error *error);
/* The whole of a listing's command. */
enum exit_status show_listing(const struct listing *listing, const struct arguments *arguments);
