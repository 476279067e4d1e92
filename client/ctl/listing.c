#include "client/ctl/listing.h"

#include "client/ctl/cleanup.h"
#include "client/ctl/json.h"
#include "client/ctl/number.h"
#include "client/ctl/request.h"

#include <ctype.h>
#include <inttypes.h>
#include <libsmartcols.h>
#include <locale.h>

static void json_row(struct json *json, const struct listing *listing, const memplan_table *table,
                     size_t row)
{
    yajl_gen_map_open(json->generator);
    for (size_t i = 0; i < listing->field_count; i++) {
        const struct field *field = &listing->fields[i];
        uint64_t number = memplan_table_number(table, row, field->key);
        if (field->type == FIELD_TEXT)
            json_text(json, field->key, memplan_table_text(table, row, field->key));
        else if (field->type == FIELD_FLAG && number != MEMPLAN_NONE)
            json_flag(json, field->key, number != 0);
        else
            json_number(json, field->key, number);
    }
    yajl_gen_map_close(json->generator);
}

static bool print_json(const struct listing *listing, const memplan_table *table)
{
    struct json json;
    if (!json_begin(&json, stdout))
        return false;
    if (listing->single) {
        json_row(&json, listing, table, 0);
    } else {
        yajl_gen_array_open(json.generator);
        for (size_t row = 0; row < memplan_table_rows(table); row++)
            json_row(&json, listing, table, row);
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

static void print_lines(const struct listing *listing, const memplan_table *table)
{
    for (size_t i = 0; i < listing->field_count; i++) {
        const struct field *field = &listing->fields[i];
        uint64_t number = memplan_table_number(table, 0, field->key);
        printf("%-9s%s\n", field->key, format_field(field, number, true).text);
    }
}

static bool add_column(struct libscols_table *view, const struct field *field)
{
    struct formatted title = {""};
    for (size_t i = 0; field->key[i] != '\0'; i++)
        title.text[i] = (char)toupper((unsigned char)field->key[i]);
    bool is_number = field->type == FIELD_NUMBER || field->type == FIELD_BYTES;
    return scols_table_new_column(view, title.text, 0, is_number ? SCOLS_FL_RIGHT : 0) != NULL;
}

static bool add_line(struct libscols_table *view, const struct listing *listing,
                     const memplan_table *table, size_t row)
{
    struct libscols_line *line = scols_table_new_line(view, NULL);
    for (size_t i = 0; line && i < listing->field_count; i++) {
        const struct field *field = &listing->fields[i];
        const char *text = memplan_table_text(table, row, field->key);
        struct formatted number =
            format_field(field, memplan_table_number(table, row, field->key), false);
        if (scols_line_set_data(line, i, text ? text : number.text) != 0)
            return false;
    }
    return line != NULL;
}

/* libsmartcols escapes control characters, and measures the rest by the locale. */
static bool print_columns(const struct listing *listing, const memplan_table *table)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    struct libscols_table *view = scols_new_table();
    bool built = view != NULL;
    for (size_t i = 0; built && i < listing->field_count; i++)
        built = add_column(view, &listing->fields[i]);
    for (size_t row = 0; built && row < memplan_table_rows(table); row++)
        built = add_line(view, listing, table, row);
    built = built && scols_print_table(view) == 0;
    scols_unref_table(view);
    return built || fail_allocation();
}

enum exit_status show_listing(const struct listing *listing, const struct arguments *arguments)
{
    AUTO(memplan_error) *error = NULL;
    AUTO(memplan_connection) *connection = connect_shared(arguments, &error);
    AUTO(memplan_table) *table = listing->fetch(connection, &error);
    if (!table)
        return report_error(error);

    bool shown = true;
    if (arguments->given & WITH(JSON))
        shown = print_json(listing, table);
    else if (listing->single)
        print_lines(listing, table);
    else if (memplan_table_rows(table) == 0)
        printf("no %s\n", arguments->command);
    else
        shown = print_columns(listing, table);
    return shown ? EXIT_DONE : EXIT_ERROR;
}
