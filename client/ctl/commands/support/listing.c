#include "client/ctl/commands/support/listing.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/json.h"
#include "client/ctl/base/number.h"
#include "client/ctl/commands/support/connect.h"
#include "client/ctl/commands/support/holders.h"

#include <ctype.h>
#include <inttypes.h>
#include <libsmartcols.h>
#include <locale.h>
#include <string.h>

/* A column is as wide as its widest cell, so only JSON names more. */
enum {
    MAX_HOLDERS_SHOWN = 8
};

struct rows {
    const struct listing *listing;
    const memplan_table *table;
    struct holders holders;
    uint64_t shown; /* a bit for each field that people see */
};

bool has_several_arenas(const memplan_table *table)
{
    const char *first = memplan_table_text(table, 0, "arena");
    for (size_t row = 1; first && row < memplan_table_rows(table); row++) {
        const char *arena = memplan_table_text(table, row, "arena");
        if (arena && strcmp(arena, first) != 0)
            return true;
    }
    return false;
}

static uint64_t fields_to_show(const struct listing *listing, const memplan_table *table)
{
    uint64_t shown = 0;
    for (size_t i = 0; i < listing->field_count; i++) {
        const struct field *field = &listing->fields[i];
        if (!field->json_only && (!field->matters || field->matters(table)))
            shown |= (uint64_t)1 << i;
    }
    return shown;
}

static bool is_shown(const struct rows *rows, size_t field)
{
    return rows->shown >> field & 1;
}

static const struct holder *holders_in(const struct rows *rows, size_t row, size_t *count)
{
    return holders_of(&rows->holders, memplan_table_number(rows->table, row, "id"), count);
}

static void json_holders(struct json *json, const char *key, const struct rows *rows, size_t row)
{
    size_t count;
    const struct holder *holders = holders_in(rows, row, &count);
    json_key(json, key);
    yajl_gen_array_open(json->generator);
    for (size_t i = 0; i < count; i++) {
        yajl_gen_map_open(json->generator);
        json_number(json, "pid", holders[i].pid);
        json_text(json, "command", holders[i].command);
        yajl_gen_map_close(json->generator);
    }
    yajl_gen_array_close(json->generator);
}

static void json_row(struct json *json, const struct rows *rows, size_t row)
{
    yajl_gen_map_open(json->generator);
    for (size_t i = 0; i < rows->listing->field_count; i++) {
        const struct field *field = &rows->listing->fields[i];
        uint64_t number = memplan_table_number(rows->table, row, field->key);
        if (field->type == FIELD_HOLDERS)
            json_holders(json, field->key, rows, row);
        else if (field->type == FIELD_TEXT)
            json_text(json, field->key, memplan_table_text(rows->table, row, field->key));
        else if (field->type == FIELD_FLAG && number != MEMPLAN_NONE)
            json_flag(json, field->key, number != 0);
        else
            json_number(json, field->key, number);
    }
    yajl_gen_map_close(json->generator);
}

static bool print_json(FILE *stream, const struct rows *rows)
{
    struct json json;
    if (!json_begin(&json, stream))
        return false;
    if (rows->listing->single) {
        json_row(&json, rows, 0);
    } else {
        yajl_gen_array_open(json.generator);
        for (size_t row = 0; row < memplan_table_rows(rows->table); row++)
            json_row(&json, rows, row);
        yajl_gen_array_close(json.generator);
    }
    json_end(&json);
    return true;
}

static struct formatted format_field(const struct field *field, uint64_t number, bool exact)
{
    struct formatted formatted = {"-"};
    if (number == MEMPLAN_NONE)
        return formatted;
    if (field->type == FIELD_BYTES)
        return exact ? format_bytes(number) : format_size(number);
    if (field->type == FIELD_FLAG)
        return number ? (struct formatted){"yes"} : (struct formatted){"no"};
    snprintf(formatted.text, sizeof formatted.text, "%" PRIu64, number);
    return formatted;
}

static void print_lines(FILE *stream, const struct rows *rows)
{
    for (size_t i = 0; i < rows->listing->field_count; i++) {
        const struct field *field = &rows->listing->fields[i];
        uint64_t number = memplan_table_number(rows->table, 0, field->key);
        if (is_shown(rows, i))
            fprintf(stream, "%-13s%s\n", field->key, format_field(field, number, true).text);
    }
}

static void print_brief(FILE *stream, const struct rows *rows)
{
    enum {
        FIELDS_IN_FIRST_LINE = 4
    };
    for (size_t i = 0; i < rows->listing->field_count; i++) {
        const struct field *field = &rows->listing->fields[i];
        uint64_t number = memplan_table_number(rows->table, 0, field->key);
        bool ends_line = rows->shown >> (i + 1) == 0 || i + 1 == FIELDS_IN_FIRST_LINE;
        if (is_shown(rows, i))
            fprintf(stream, "%s %s%s", field->key, format_field(field, number, false).text,
                    ends_line ? "\n" : ", ");
    }
}

static void print_holders(FILE *stream, const struct rows *rows, size_t row)
{
    size_t count;
    const struct holder *holders = holders_in(rows, row, &count);
    if (count == 0)
        fputc('-', stream);
    for (size_t i = 0; i < count && i < MAX_HOLDERS_SHOWN; i++) {
        fprintf(stream, "%s%" PRIu64 " (", i > 0 ? ", " : "", holders[i].pid);
        print_escaped(stream, holders[i].command ? holders[i].command : "");
        fputc(')', stream);
    }
    if (count > MAX_HOLDERS_SHOWN)
        fprintf(stream, " and %zu more", count - MAX_HOLDERS_SHOWN);
}

static bool set_cell(struct libscols_line *line, size_t column, const struct rows *rows, size_t row,
                     const struct field *field)
{
    AUTO(char) *cell = NULL;
    size_t length;
    FILE *stream = open_memstream(&cell, &length);
    if (!stream)
        return false;
    const char *text = memplan_table_text(rows->table, row, field->key);
    uint64_t number = memplan_table_number(rows->table, row, field->key);
    if (field->type == FIELD_HOLDERS)
        print_holders(stream, rows, row);
    else
        print_escaped(stream, text ? text : format_field(field, number, false).text);
    return fclose(stream) == 0 && scols_line_set_data(line, column, cell) == 0;
}

static bool add_column(struct libscols_table *view, const struct field *field)
{
    struct formatted title = {""};
    for (size_t i = 0; field->key[i] != '\0'; i++)
        title.text[i] = (char)toupper((unsigned char)field->key[i]);
    bool is_number = field->type == FIELD_NUMBER || field->type == FIELD_BYTES;
    return scols_table_new_column(view, title.text, 0, is_number ? SCOLS_FL_RIGHT : 0) != NULL;
}

static bool add_line(struct libscols_table *view, const struct rows *rows, size_t row)
{
    struct libscols_line *line = scols_table_new_line(view, NULL);
    for (size_t i = 0, column = 0; line && i < rows->listing->field_count; i++) {
        const struct field *field = &rows->listing->fields[i];
        if (is_shown(rows, i) && !set_cell(line, column++, rows, row, field))
            return false;
    }
    return line != NULL;
}

/* The cells are escaped already. libsmartcols measures them by the locale. */
static bool print_columns(FILE *stream, const struct rows *rows)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    struct libscols_table *view = scols_new_table();
    if (!view)
        return false;
    scols_table_set_stream(view, stream);
    scols_table_enable_noencoding(view, true);
    scols_table_set_termforce(view, SCOLS_TERMFORCE_NEVER);
    bool built = true;
    for (size_t i = 0; built && i < rows->listing->field_count; i++)
        built = !is_shown(rows, i) || add_column(view, &rows->listing->fields[i]);
    for (size_t row = 0; built && row < memplan_table_rows(rows->table); row++)
        built = add_line(view, rows, row);
    built = built && scols_print_table(view) == 0;
    scols_unref_table(view);
    return built;
}

static bool print_rows(FILE *stream, const struct rows *rows, enum listing_style style)
{
    if (style == STYLE_JSON)
        return print_json(stream, rows);
    if (rows->listing->single && style == STYLE_BRIEF)
        print_brief(stream, rows);
    else if (rows->listing->single)
        print_lines(stream, rows);
    else if (memplan_table_rows(rows->table) == 0)
        fprintf(stream, "no %s\n", rows->listing->name);
    else
        return print_columns(stream, rows);
    return true;
}

bool print_listing(FILE *stream, const struct listing *listing, enum listing_style style,
                   memplan_connection *connection, memplan_error **error)
{
    AUTO(memplan_table) *table = listing->fetch(connection, error);
    memplan_table *holds =
        table && listing->has_holders ? memplan_list_holds(connection, error) : NULL;
    struct rows rows = {listing, table, .shown = fields_to_show(listing, table)};
    bool printed =
        holders_init(&rows.holders, holds) && !*error && print_rows(stream, &rows, style);
    holders_clear(&rows.holders);
    return printed;
}

enum exit_status report_listing_error(const memplan_error *error)
{
    say("%s", error ? memplan_error_message(error) : "out of memory");
    return EXIT_ERROR;
}

enum exit_status show_listing(const struct listing *listing, const struct arguments *arguments)
{
    AUTO(memplan_error) *error = NULL;
    AUTO(memplan_connection) *connection = listing->is_for_rescue
                                               ? connect_for_rescue(arguments, &error)
                                               : connect_shared(arguments, &error);
    enum listing_style style = arguments->given & WITH(JSON) ? STYLE_JSON : STYLE_FULL;
    if (!print_listing(stdout, listing, style, connection, &error))
        return report_listing_error(error);
    return EXIT_DONE;
}
