/* What the daemon says about itself, as rows of named cells. */
#include "client/lib/base/errors.h"
#include "client/lib/connection/connection.h"

#include <stdlib.h>
#include <string.h>

struct memplan_table {
    struct mp_call call;
    const msgpack_object *rows; /* maps, in the call's reply */
    size_t count;
};

/* A message's strings have no NUL, so each is replaced by a copy that has, in the reply's zone. */
static bool terminate_texts(const msgpack_object *row, msgpack_zone *zone, struct mp_error *error)
{
    if (row->type != MSGPACK_OBJECT_MAP)
        return mp_fail_reply(error, "a row is not a map");
    for (size_t i = 0; i < row->via.map.size; i++) {
        msgpack_object *cell = &row->via.map.ptr[i].val;
        if (cell->type != MSGPACK_OBJECT_STR)
            continue;
        char *copy = msgpack_zone_malloc_no_align(zone, (size_t)cell->via.str.size + 1);
        if (!copy)
            return mp_fail_allocation(error);
        memcpy(copy, cell->via.str.ptr, cell->via.str.size);
        copy[cell->via.str.size] = '\0';
        cell->via.str.ptr = copy;
    }
    return true;
}

/* The rows are the array at `rows_key`; without a key, the result itself is the one row. */
static bool read_rows(memplan_table *table, const char *rows_key, struct mp_error *error)
{
    table->rows = mp_call_result(&table->call);
    table->count = 1;
    if (rows_key) {
        const msgpack_object_array *rows;
        const struct mp_field fields[] = {{rows_key, MP_ARRAY, &rows, MP_REQUIRED}, {0}};
        if (!mp_call_read(&table->call, fields, error))
            return false;
        table->rows = rows->ptr;
        table->count = rows->size;
    }
    for (size_t i = 0; i < table->count; i++)
        if (!terminate_texts(&table->rows[i], table->call.reply.unpacked.zone, error))
            return false;
    return true;
}

static memplan_table *fetch_table(memplan_connection *connection, const char *method,
                                  const char *rows_key, memplan_error **error)
{
    struct mp_error failure;
    if (!mp_given(connection, "connection", &failure))
        return mp_report(error, &failure);
    memplan_table *table = calloc(1, sizeof *table);
    if (!table)
        return mp_refuse_allocation(error);
    mp_begin(connection, &table->call, method);
    if (mp_perform(connection, &table->call, &failure) && read_rows(table, rows_key, &failure))
        return table;
    memplan_table_free(table);
    return mp_report(error, &failure);
}

memplan_table *memplan_status(memplan_connection *connection, memplan_error **error)
{
    return fetch_table(connection, "status", NULL, error);
}

memplan_table *memplan_list_regions(memplan_connection *connection, memplan_error **error)
{
    return fetch_table(connection, "regions", "regions", error);
}

memplan_table *memplan_list_holds(memplan_connection *connection, memplan_error **error)
{
    return fetch_table(connection, "holds", "holds", error);
}

memplan_table *memplan_list_clients(memplan_connection *connection, memplan_error **error)
{
    return fetch_table(connection, "clients", "clients", error);
}

void memplan_table_free(memplan_table *table)
{
    if (table)
        mp_call_clear(&table->call);
    free(table);
}

size_t memplan_table_rows(const memplan_table *table)
{
    return table ? table->count : 0;
}

/* False if there is no such cell, or it has another type. */
static bool read_cell(const memplan_table *table, size_t row, const char *column, enum mp_type type,
                      void *value)
{
    if (row >= memplan_table_rows(table) || !column)
        return false;
    const msgpack_object_map *cells = &table->rows[row].via.map;
    for (size_t i = 0; i < cells->size; i++) {
        msgpack_object_str key;
        if (mp_read_value(&cells->ptr[i].key, MP_TEXT, &key) && mp_text_is(key, column))
            return mp_read_value(&cells->ptr[i].val, type, value);
    }
    return false;
}

uint64_t memplan_table_number(const memplan_table *table, size_t row, const char *column)
{
    uint64_t number;
    bool flag;
    if (read_cell(table, row, column, MP_NUMBER, &number))
        return number;
    return read_cell(table, row, column, MP_FLAG, &flag) ? flag : MEMPLAN_NONE;
}

const char *memplan_table_text(const memplan_table *table, size_t row, const char *column)
{
    msgpack_object_str text;
    return read_cell(table, row, column, MP_TEXT, &text) ? text.ptr : NULL;
}
