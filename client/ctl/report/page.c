#include "client/ctl/report/page.h"

#include "client/ctl/report/escape.h"

#include <inttypes.h>
#include <sodium.h>
#include <string.h>

/*
 * A list of numbers is a string of five bits a character, the highest first. A number ends with a
 * character from the first half of this alphabet. data.js reads them.
 */
static void write_number(FILE *stream, uint64_t number)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    int shift = 0;
    while (number >> shift >= 32)
        shift += 5;
    for (; shift >= 0; shift -= 5)
        putc_unlocked(alphabet[(number >> shift & 31) + (shift > 0 ? 32 : 0)], stream);
}

static void write_steps(FILE *stream, const struct picture *picture)
{
    fputs("\"steps\":\"", stream);
    size_t step_count = picture_is_to_scale(picture) ? 1 : picture->column_count + 1;
    for (size_t i = 0; i < step_count; i++)
        write_number(stream, picture->steps[i]);
    fputs("\",\n", stream);
}

static void write_live(FILE *stream, const struct picture *picture)
{
    fputs("\"live\":\"", stream);
    for (size_t i = 0; i < picture->column_count; i++)
        write_number(stream, picture->live[i]);
    fputs("\",\n", stream);
}

static void write_buffers(FILE *stream, const struct picture *picture)
{
    fputs("\"buffers\":\"", stream);
    for (size_t i = 0; i < picture->count; i++) {
        const struct picture_buffer *buffer = &picture->buffers[i];
        uint32_t first = picture_column(picture, buffer->lower);
        write_number(stream, buffer->size);
        write_number(stream, buffer->offset == MEMPLAN_NONE ? 0 : buffer->offset);
        write_number(stream, first);
        write_number(stream, picture_column(picture, buffer->upper) - first);
    }
    fputs("\",\n\"ids\":[", stream);
    for (size_t i = 0; i < picture->count; i++) {
        fputs(i > 0 ? "," : "", stream);
        write_script_string(stream, picture->buffers[i].id);
    }
    fputs("],\n", stream);
}

static void write_labels(FILE *stream, const struct picture *picture)
{
    const char *separator = "";
    fputs("\"labels\":{", stream);
    for (size_t i = 0; i < picture->count; i++)
        if (picture->buffers[i].label) {
            fprintf(stream, "%s\"%zu\":", separator, i);
            write_script_string(stream, picture->buffers[i].label);
            separator = ",";
        }
    fputs("},\n", stream);
}

/* Each is told by how it differs from its buffer, which is mostly not at all. */
static void write_pieces(FILE *stream, const struct picture *picture)
{
    fputs("\"pieces\":\"", stream);
    for (size_t i = 0; i < picture->piece_count; i++) {
        const struct piece *piece = &picture->pieces[i];
        const struct picture_buffer *buffer = &picture->buffers[piece->buffer];
        write_number(stream, piece->buffer - (i > 0 ? piece[-1].buffer : 0));
        write_number(stream, piece->first - picture_column(picture, buffer->lower));
        write_number(stream, picture_column(picture, buffer->upper) - piece->end);
        write_number(stream, piece->bottom - buffer->offset);
        write_number(stream, buffer->offset + buffer->size - piece->top);
    }
    fputs("\",\n", stream);
}

/* What few buffers have. The order is that of data.js. */
enum fact {
    FACT_EXTERNAL,
    FACT_BASE,
    FACT_HEIR,
    FACT_RIVAL,
    FACT_COLLISION_COLUMN,
    FACT_MISSED_ALIGNMENT,
    FACT_WINDOWS,
};

static void write_fact(FILE *stream, size_t buffer, enum fact fact, uint64_t value)
{
    write_number(stream, buffer);
    write_number(stream, fact);
    write_number(stream, value);
}

static void write_facts(FILE *stream, const struct picture *picture)
{
    fputs("\"facts\":\"", stream);
    for (size_t i = 0; i < picture->count; i++) {
        const struct picture_buffer *buffer = &picture->buffers[i];
        if (buffer->offset == MEMPLAN_NONE)
            write_fact(stream, i, FACT_EXTERNAL, 1);
        if (buffer->base != NO_BUFFER)
            write_fact(stream, i, FACT_BASE, buffer->base);
        if (buffer->heir != NO_BUFFER)
            write_fact(stream, i, FACT_HEIR, buffer->heir);
        if (buffer->rival != NO_BUFFER) {
            write_fact(stream, i, FACT_RIVAL, buffer->rival);
            write_fact(stream, i, FACT_COLLISION_COLUMN, buffer->collision_column);
        }
        if (buffer->missed_alignment > 0)
            write_fact(stream, i, FACT_MISSED_ALIGNMENT, buffer->missed_alignment);
        if (buffer->window_count > 0)
            write_fact(stream, i, FACT_WINDOWS, buffer->window_count);
    }
    fputs("\",\n", stream);
}

static void write_ops(FILE *stream, const memplan_plan *plan)
{
    memplan_indexes ops = plan ? memplan_plan_sequence(plan) : (memplan_indexes){0};
    fputs("\"ops\":[", stream);
    for (size_t i = 0; i < ops.count; i++) {
        fputs(i > 0 ? "," : "", stream);
        write_script_string(stream, memplan_plan_op_id(plan, ops.items[i]));
    }
    fputs("],\n", stream);
}

/* As a string, since a JavaScript number would round it. */
static void write_bytes(FILE *stream, const char *key, uint64_t bytes)
{
    if (bytes == MEMPLAN_NONE)
        fprintf(stream, "\"%s\":null,", key);
    else
        fprintf(stream, "\"%s\":\"%" PRIu64 "\",", key, bytes);
}

static void write_attempts(FILE *stream, const struct comparison *comparison)
{
    fputs("\"attempts\":[", stream);
    for (size_t i = 0; i < comparison->count; i++) {
        const struct attempt *attempt = &comparison->attempts[i];
        fputs(i > 0 ? ",{" : "{", stream);
        write_bytes(stream, "peak", attempt->peak);
        write_bytes(stream, "fragmentation", fragmentation_of(comparison, attempt));
        fprintf(stream, "\"strategy\":\"%s\",\"remark\":\"%s\"}", attempt->strategy,
                remark_on(comparison, attempt));
    }
    fputs("]", stream);
}

static void write_picture(FILE *stream, const struct picture *picture)
{
    fputs("{\"pool\":", stream);
    if (picture->pool) {
        fputs("{", stream);
        write_bytes(stream, "capacity", picture->capacity);
        write_bytes(stream, "traffic", picture->traffic);
        fputs("\"name\":", stream);
        write_script_string(stream, picture->pool);
    }
    fputs(picture->pool ? "}," : "null,", stream);
    write_bytes(stream, "peak", picture->peak);
    write_bytes(stream, "limit", picture_limit(picture));
    write_live(stream, picture);
    write_buffers(stream, picture);
    write_labels(stream, picture);
    write_pieces(stream, picture);
    write_facts(stream, picture);
    fprintf(stream, "\"fullestColumn\":%zu}", picture->fullest_column);
}

static void write_data(FILE *stream, const struct album *album, const struct comparison *comparison)
{
    const struct picture *whole = &album->whole;
    fputs("{\"strategy\":", stream);
    write_script_string(stream, whole->strategy ? whole->strategy : "file");
    fprintf(stream, ",\"isOneOfManyOrders\":%s,", whole->is_one_of_many_orders ? "true" : "false");
    write_bytes(stream, "peak", whole->peak);
    write_bytes(stream, "bound", whole->bound);
    write_bytes(stream, "noReuse", whole->no_reuse);
    write_bytes(stream, "spill", album->spill);
    write_bytes(stream, "spillBound", album->spill_bound);
    write_steps(stream, whole);
    fputs("\"pictures\":[", stream);
    for (size_t i = 0; i < album->count; i++) {
        fputs(i > 0 ? ",\n" : "", stream);
        write_picture(stream, &album->pictures[i]);
    }
    fputs("],\n", stream);
    write_ops(stream, whole->plan);
    write_attempts(stream, comparison);
    fputs("}", stream);
}

/* The page's security policy allows only the script and the style that have these hashes. */
static void write_hash(FILE *stream, const unsigned char *text)
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    char encoded[2 * sizeof hash];
    crypto_hash_sha256(hash, text, strlen((const char *)text));
    sodium_bin2base64(encoded, sizeof encoded, hash, sizeof hash, sodium_base64_VARIANT_ORIGINAL);
    fprintf(stream, "sha256-%s", encoded);
}

static void write_kernels(FILE *stream, const char *kernels)
{
    if (!kernels)
        return;
    fputs(
        "\n<p class=\"notice fault\">Outputs may overwrite their inputs, which is safe only with ",
        stream);
    write_markup(stream, kernels, SIZE_MAX);
    fputs(". With others, such as CMSIS-NN, results can be wrong without any error.</p>", stream);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

void write_page(FILE *stream, const struct album *album, const struct comparison *comparison)
{
    const char *rest = (const char *)page_template;
    for (const char *slot; (slot = strstr(rest, "{{")); rest = strstr(slot, "}}") + 2) {
        fwrite(rest, 1, (size_t)(slot - rest), stream);
        if (starts_with(slot, "{{name}}"))
            write_markup(stream, album->whole.name, SIZE_MAX);
        else if (starts_with(slot, "{{kernels}}"))
            write_kernels(stream, album->whole.kernels);
        else if (starts_with(slot, "{{data}}"))
            write_data(stream, album, comparison);
        else if (starts_with(slot, "{{style}}"))
            fputs((const char *)page_style, stream);
        else if (starts_with(slot, "{{script}}"))
            fputs((const char *)page_script, stream);
        else
            write_hash(stream, starts_with(slot, "{{style hash}}") ? page_style : page_script);
    }
    fputs(rest, stream);
}
