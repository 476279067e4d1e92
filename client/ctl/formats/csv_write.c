#include "client/ctl/formats/csv_format.h"

#include "client/ctl/base/number.h"
#include "client/ctl/formats/plan_report.h"

#include <inttypes.h>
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

static void write_optional(FILE *stream, uint64_t value)
{
    if (value == MEMPLAN_NONE)
        putc_unlocked(',', stream);
    else
        write_number(stream, value);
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
    bool has_alignments, has_offsets, has_accesses, has_pools, is_terminal;
    const char *gaps;                  /* the next row's, or NULL if there is no such column */
    const struct element_list *labels; /* likewise */
};

/* With its comma, or "". Alignments that only elements ask for must leave reserve its default. */
static const char *alignment_column(bool has_own, bool has_elements)
{
    if (has_own)
        return ",alignment";
    return has_elements ? ",element_alignment" : "";
}

static const char *given_alignment_column(const struct input *input)
{
    return alignment_column(input->has_alignments, input->has_element_alignments);
}

static struct table begin_table(FILE *stream, const struct input *input, const char *alignments,
                                bool has_offsets, const char *gaps)
{
    struct table table = {.stream = stream,
                          .has_alignments = *alignments != '\0',
                          .has_offsets = has_offsets,
                          .has_accesses =
                              has_pools(input) && (input->has_accesses || input->is_graph),
                          .has_pools = has_pools(input) && (has_offsets || input->names_pools),
                          .is_terminal = isatty(fileno(stream)),
                          .gaps = gaps,
                          .labels = has_labels(&input->elements) ? &input->elements : NULL};
    fprintf(stream, "id,lower,upper,size%s%s%s%s%s%s\n", alignments, gaps ? ",gaps" : "",
            table.has_accesses ? ",accesses" : "", table.has_pools ? ",pool" : "",
            has_offsets ? ",offset" : "", table.labels ? ",label" : "");
    return table;
}

static void write_row(struct table *table, size_t index, const char *id,
                      const struct input_row *buffer)
{
    FILE *stream = table->stream;
    (table->is_terminal ? show_id : write_id)(stream, id);
    write_number(stream, buffer->lower);
    write_number(stream, buffer->upper);
    write_number(stream, buffer->size);
    if (table->has_alignments)
        write_number(stream, buffer->alignment);
    if (table->gaps) {
        fprintf(stream, ",%s", table->gaps);
        table->gaps += strlen(table->gaps) + 1;
    }
    if (table->has_accesses)
        write_optional(stream, buffer->accesses);
    if (table->has_pools)
        fprintf(stream, ",%s", buffer->pool ? buffer->pool : "");
    if (table->has_offsets)
        write_optional(stream, buffer->offset);
    if (table->labels) {
        const char *label = elements_of(table->labels, index).label;
        fprintf(stream, ",%s", label ? label : ""); /* it has only letters, digits and _:. */
    }
    putc_unlocked('\n', stream);
}

/* With the pool that the file requires, which is not always the plan's. */
static struct input_row buffer_at(const struct input *input, const memplan_plan *plan, size_t index)
{
    struct input_row row = {.accesses = MEMPLAN_NONE};
    if (index < input->count)
        row = input->rows[index];
    row.alignment = input_alignment(input, index);
    row.size = memplan_plan_size(plan, index);
    row.lower = memplan_plan_lower(plan, index);
    row.upper = memplan_plan_upper(plan, index);
    row.offset = memplan_plan_offset(plan, index);
    return row;
}

/*
 * Per buffer of a graph with pools: its traffic and that of its views. Otherwise all are 0. The
 * daemon has checked that the sums do not overflow. The caller frees them.
 */
static uint64_t *gather_traffic(const memplan_plan *plan)
{
    size_t count = memplan_plan_buffer_count(plan);
    uint64_t *traffic = calloc(count + 1, sizeof *traffic);
    for (size_t i = 0; traffic && i < count && memplan_plan_accesses(plan, i) != MEMPLAN_NONE; i++)
        traffic[memplan_plan_base(plan, i)] +=
            memplan_plan_size(plan, i) * memplan_plan_accesses(plan, i);
    return traffic;
}

/* A CSV has no ops to count, so a graph's row spells its accesses out. */
static void give_traffic(struct input_row *row, const struct input *input, uint64_t traffic)
{
    if (input->is_graph && row->size > 0)
        row->accesses = howmany(traffic, row->size);
}

static const char *given_gaps(const struct input *input)
{
    return input->has_gaps ? input->gaps.text : NULL;
}

/* If its heir starts below it and covers only some of its bytes: how many. Otherwise 0. */
static uint64_t overlapped_bytes(const memplan_plan *plan, size_t index)
{
    size_t heir = memplan_plan_heir(plan, index);
    if (heir == MEMPLAN_NO_INDEX)
        return 0;
    uint64_t offset = memplan_plan_offset(plan, index), start = memplan_plan_offset(plan, heir);
    uint64_t covered = start + memplan_plan_size(plan, heir) - offset;
    return start < offset && covered < memplan_plan_size(plan, index) ? covered : 0;
}

static bool has_windows(const memplan_plan *plan)
{
    for (size_t i = 0; i < memplan_plan_buffer_count(plan); i++)
        if (overlapped_bytes(plan, i) > 0)
            return true;
    return false;
}

struct gap_cell {
    char text[sizeof(struct digits) * 4];
};

/* Bytes that are taken over count as the heir's from the step that writes it. */
static struct gap_cell yield_to_heir(struct input_row *buffer, const memplan_plan *plan,
                                     size_t index)
{
    struct gap_cell cell = {""};
    size_t heir = memplan_plan_heir(plan, index);
    uint64_t covered = overlapped_bytes(plan, index);
    if (covered > 0)
        snprintf(cell.text, sizeof cell.text, "%" PRIu64 "-%" PRIu64 "@%" PRIu64 ":%" PRIu64,
                 memplan_plan_lower(plan, heir), buffer->upper, covered, buffer->size);
    else if (heir != MEMPLAN_NO_INDEX)
        buffer->upper = memplan_plan_lower(plan, heir);
    return cell;
}

bool write_plan_csv(FILE *stream, const struct input *input, const memplan_plan *plan)
{
    uint64_t *traffic = gather_traffic(plan);
    if (!traffic)
        return fail_allocation();
    struct table table = begin_table(stream, input, given_alignment_column(input), true,
                                     has_windows(plan) ? "" : given_gaps(input));
    struct gap_cell cell;
    for (size_t i = 0; i < memplan_plan_buffer_count(plan) && !ferror_unlocked(stream); i++) {
        struct input_row buffer = buffer_at(input, plan, i);
        buffer.pool = pool_name_of(plan, i);
        give_traffic(&buffer, input, traffic[i]);
        cell = yield_to_heir(&buffer, plan, i);
        if (input->is_graph && table.gaps)
            table.gaps = cell.text;
        if (has_own_bytes(plan, i) && buffer.upper > buffer.lower)
            write_row(&table, i, memplan_plan_id(plan, i), &buffer);
    }
    free(traffic);
    return true;
}

void write_problem_csv(FILE *stream, const struct input *input)
{
    struct table table = begin_table(stream, input, given_alignment_column(input),
                                     input->pin_count > 0, given_gaps(input));
    const char *id = input->ids.text;
    for (size_t i = 0; i < input->count && !ferror_unlocked(stream); i++) {
        write_row(&table, i, id, &input->rows[i]);
        id += strlen(id) + 1;
    }
}

/* One row can stand for a buffer and its heir only if they start at the same byte. */
static size_t heir_in_place(const memplan_plan *plan, size_t index)
{
    size_t heir = memplan_plan_heir(plan, index);
    return heir != MEMPLAN_NO_INDEX &&
                   memplan_plan_offset(plan, heir) == memplan_plan_offset(plan, index)
               ? heir
               : MEMPLAN_NO_INDEX;
}

/* Apart, another planner could let them overlap at different offsets, which no op allows. */
static bool absorb_heirs(struct input_row *buffer, const struct input *input,
                         const memplan_plan *plan, const uint64_t *traffic, size_t index)
{
    const char *id = memplan_plan_id(plan, index);
    uint64_t total = traffic[index];
    while ((index = heir_in_place(plan, index)) != MEMPLAN_NO_INDEX) {
        struct input_row heir = buffer_at(input, plan, index);
        buffer->upper = heir.upper;
        buffer->size = MAX(buffer->size, heir.size);
        buffer->pool = buffer->pool ? buffer->pool : heir.pool;
        total += traffic[index];
        if (!common_multiple(buffer->alignment, heir.alignment, &buffer->alignment))
            return fail_at(input->name, 0,
                           "the common multiple of the alignments of %s and %s overflows",
                           quote(id).text, quote(memplan_plan_id(plan, index)).text);
    }
    give_traffic(buffer, input, total);
    return true;
}

bool write_lifetimes_csv(FILE *stream, const struct input *input, const memplan_plan *plan)
{
    size_t count = memplan_plan_buffer_count(plan);
    bool *is_heir = calloc(count + 1, sizeof *is_heir);
    uint64_t *traffic = gather_traffic(plan);
    if (!is_heir || !traffic) {
        free(is_heir);
        free(traffic);
        return fail_allocation();
    }
    bool has_own = input->graph_alignment > 1, has_any = false, written = true,
         loses_overlaps = false;
    for (size_t i = 0; i < count; i++) {
        uint64_t alignment = input_alignment(input, i);
        has_any |= alignment > 1;
        has_own |= i < input->count && alignment > input->rows[i].element_size;
        if (heir_in_place(plan, i) != MEMPLAN_NO_INDEX)
            is_heir[heir_in_place(plan, i)] = true;
        loses_overlaps |= heir_in_place(plan, i) != memplan_plan_heir(plan, i);
    }
    if (loses_overlaps)
        say_at(input->name, 0,
               "note: lifetimes cannot express an output that overlaps its input "
               "from another offset, so the CSV keeps such pairs apart and may need more bytes");
    struct table table =
        begin_table(stream, input, alignment_column(has_any && has_own, has_any), false, NULL);
    for (size_t i = 0; i < count && written && !ferror_unlocked(stream); i++) {
        struct input_row buffer = buffer_at(input, plan, i);
        if (!is_heir[i] && has_own_bytes(plan, i) &&
            (written = absorb_heirs(&buffer, input, plan, traffic, i)))
            write_row(&table, i, memplan_plan_id(plan, i), &buffer);
    }
    free(is_heir);
    free(traffic);
    return written;
}
