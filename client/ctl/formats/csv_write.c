#include "client/ctl/formats/csv_format.h"

#include "client/ctl/base/number.h"
#include "client/ctl/formats/plan_report.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* Other separators count too: a spreadsheet that splits at them could find a formula after one. */
static bool needs_quotes(const char *id)
{
    size_t length = strcspn(id, ",;\t\"\r\n");
    return id[length] != '\0' || length == 0 || id[0] == '#' || id[0] == ' ' ||
           id[length - 1] == ' ';
}

static void write_id(FILE *stream, const char *id)
{
    bool quoted = needs_quotes(id);
    if (quoted)
        putc_unlocked('"', stream);
    if (looks_like_formula(id))
        putc_unlocked('\'', stream);
    for (; *id != '\0'; id++) {
        if (*id == '"')
            putc_unlocked('"', stream);
        putc_unlocked(*id, stream);
    }
    if (quoted)
        putc_unlocked('"', stream);
}

static void write_number(FILE *stream, uint64_t value)
{
    struct digits digits;
    format_digits(&digits, value);
    putc_unlocked(',', stream);
    fwrite_unlocked(digits.text, 1, digits.length, stream);
}

/* On a terminal, showing an id safely matters more than being able to read it back. */
static void show_id(FILE *stream, const char *id)
{
    bool quoted = needs_quotes(id);
    fputs(quoted ? "\"" : "", stream);
    print_escaped(stream, id);
    fputs(quoted ? "\"" : "", stream);
}

struct table {
    FILE *stream;
    bool has_alignments, has_offsets, is_terminal;
    const char *gaps; /* the next row's, or NULL if there is no such column */
};

static struct table begin_table(FILE *stream, const struct input *input, bool has_alignments,
                                bool has_offsets)
{
    fprintf(stream, "id,lower,upper,size%s%s%s\n", has_alignments ? ",alignment" : "",
            input->has_gaps ? ",gaps" : "", has_offsets ? ",offset" : "");
    return (struct table){stream, has_alignments, has_offsets, isatty(fileno(stream)),
                          input->has_gaps ? input->gaps.text : NULL};
}

static void write_row(struct table *table, const struct input_buffer *buffer)
{
    FILE *stream = table->stream;
    (table->is_terminal ? show_id : write_id)(stream, buffer->id);
    write_number(stream, buffer->lower);
    write_number(stream, buffer->upper);
    write_number(stream, buffer->size);
    if (table->has_alignments)
        write_number(stream, buffer->alignment);
    if (table->gaps) {
        fprintf(stream, ",%s", table->gaps);
        table->gaps += strlen(table->gaps) + 1;
    }
    if (table->has_offsets && buffer->offset == MEMPLAN_NONE)
        putc_unlocked(',', stream);
    else if (table->has_offsets)
        write_number(stream, buffer->offset);
    putc_unlocked('\n', stream);
}

static struct input_buffer buffer_at(const struct input *input, const memplan_plan *plan,
                                     size_t index)
{
    uint64_t alignment = index < input->count ? input->rows[index].alignment : MEMPLAN_NONE;
    return (struct input_buffer){.id = memplan_plan_id(plan, index),
                                 .size = memplan_plan_size(plan, index),
                                 .lower = memplan_plan_lower(plan, index),
                                 .upper = memplan_plan_upper(plan, index),
                                 .alignment =
                                     alignment == MEMPLAN_NONE ? input->graph_alignment : alignment,
                                 .offset = memplan_plan_offset(plan, index)};
}

void write_plan_csv(FILE *stream, const struct input *input, const memplan_plan *plan)
{
    struct table table = begin_table(stream, input, input->has_alignments, true);
    for (size_t i = 0; i < memplan_plan_buffer_count(plan) && !ferror_unlocked(stream); i++) {
        struct input_buffer buffer = buffer_at(input, plan, i);
        /* Bytes that are taken over in place count as the heir's from the step that writes it. */
        size_t heir = memplan_plan_heir(plan, i);
        if (heir != MEMPLAN_NO_INDEX)
            buffer.upper = memplan_plan_lower(plan, heir);
        if (has_own_bytes(plan, i) && buffer.upper > buffer.lower)
            write_row(&table, &buffer);
    }
}

void write_problem_csv(FILE *stream, const struct input *input)
{
    struct table table = begin_table(stream, input, input->has_alignments, input->pin_count > 0);
    const char *id = input->ids.text;
    for (size_t i = 0; i < input->count && !ferror_unlocked(stream); i++) {
        const struct input_row *row = &input->rows[i];
        write_row(&table, &(struct input_buffer){id, row->size, row->lower, row->upper,
                                                 row->alignment, row->offset});
        id += strlen(id) + 1;
    }
}

/* Apart, another planner could let them overlap at different offsets, which no op allows. */
static bool absorb_heirs(struct input_buffer *buffer, const struct input *input,
                         const memplan_plan *plan, size_t index)
{
    while ((index = memplan_plan_heir(plan, index)) != MEMPLAN_NO_INDEX) {
        struct input_buffer heir = buffer_at(input, plan, index);
        buffer->upper = heir.upper;
        buffer->size = MAX(buffer->size, heir.size);
        if (!common_multiple(buffer->alignment, heir.alignment, &buffer->alignment))
            return fail_at(input->name, 0,
                           "the common multiple of the alignments of %s and %s overflows",
                           quote(buffer->id).text, quote(heir.id).text);
    }
    return true;
}

bool write_lifetimes_csv(FILE *stream, const struct input *input, const memplan_plan *plan)
{
    size_t count = memplan_plan_buffer_count(plan);
    bool *is_heir = calloc(count + 1, sizeof *is_heir);
    if (!is_heir)
        return fail_allocation();
    bool has_alignments = false, written = true;
    for (size_t i = 0; i < count; i++) {
        has_alignments |= buffer_at(input, plan, i).alignment > 1;
        if (memplan_plan_heir(plan, i) != MEMPLAN_NO_INDEX)
            is_heir[memplan_plan_heir(plan, i)] = true;
    }
    struct table table = begin_table(stream, input, has_alignments, false);
    for (size_t i = 0; i < count && written && !ferror_unlocked(stream); i++) {
        struct input_buffer buffer = buffer_at(input, plan, i);
        if (!is_heir[i] && has_own_bytes(plan, i) &&
            (written = absorb_heirs(&buffer, input, plan, i)))
            write_row(&table, &buffer);
    }
    free(is_heir);
    return written;
}
