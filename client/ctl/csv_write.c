#include "client/ctl/csv_format.h"

#include "client/ctl/number.h"
#include "client/ctl/plan_report.h"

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

/* Bytes that are taken over in place count as the heir's from the step at which it is written. */
static uint64_t upper_of(const memplan_plan *plan, size_t index)
{
    size_t heir = memplan_plan_heir(plan, index);
    return heir == MEMPLAN_NO_INDEX ? memplan_plan_upper(plan, index)
                                    : memplan_plan_lower(plan, heir);
}

void write_csv(FILE *stream, const struct input *input, const memplan_plan *plan)
{
    fprintf(stream, "id,lower,upper,size%s%s,offset\n", input->has_alignments ? ",alignment" : "",
            input->has_gaps ? ",gaps" : "");
    bool is_terminal = isatty(fileno(stream));
    const char *gaps = input->gaps.text;
    for (size_t i = 0; i < memplan_plan_count(plan) && !ferror_unlocked(stream); i++) {
        if (!has_own_bytes(plan, i) || upper_of(plan, i) <= memplan_plan_lower(plan, i))
            continue;
        (is_terminal ? show_id : write_id)(stream, memplan_plan_id(plan, i));
        write_number(stream, memplan_plan_lower(plan, i));
        write_number(stream, upper_of(plan, i));
        write_number(stream, memplan_plan_size(plan, i));
        if (input->has_alignments)
            write_number(stream, input->rows[i].alignment);
        if (input->has_gaps) {
            fprintf(stream, ",%s", gaps);
            gaps += strlen(gaps) + 1;
        }
        write_number(stream, memplan_plan_offset(plan, i));
        putc_unlocked('\n', stream);
    }
}
