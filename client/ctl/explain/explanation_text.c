#include "client/ctl/explain/explanation_text.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/number.h"
#include "client/ctl/explain/shares.h"
#include "client/ctl/formats/plan_report.h"

#include <inttypes.h>
#include <libsmartcols.h>
#include <sys/param.h>

enum {
    MAX_HEIRS = 3,
    MAX_ROWS = 12,
    COLUMNS = 4,
    LINE_WIDTH = 80
};

struct column {
    const char *title;
    int flags;
};

/* A column stays hidden until it has a cell. */
struct grid {
    struct libscols_table *view;
    bool failed;
};

static struct grid grid_begin(const struct column columns[COLUMNS])
{
    struct grid grid = {scols_new_table()};
    grid.failed = !grid.view || scols_table_set_termforce(grid.view, SCOLS_TERMFORCE_NEVER) != 0 ||
                  scols_table_set_column_separator(grid.view, "  ") != 0 ||
                  scols_table_enable_noencoding(grid.view, true) != 0;
    for (size_t i = 0; !grid.failed && i < COLUMNS; i++)
        grid.failed = !scols_table_new_column(grid.view, columns[i].title, 0,
                                              columns[i].flags | SCOLS_FL_HIDDEN);
    return grid;
}

static char *escaped(const char *text)
{
    char *copy = NULL;
    size_t size;
    FILE *stream = open_memstream(&copy, &size);
    if (stream) {
        print_escaped(stream, text);
        fclose(stream);
    }
    return copy;
}

static void grid_add(struct grid *grid, const char *const cells[COLUMNS])
{
    struct libscols_line *line = grid->failed ? NULL : scols_table_new_line(grid->view, NULL);
    grid->failed = !line;
    for (size_t i = 0; !grid->failed && i < COLUMNS; i++) {
        if (!cells[i] || !*cells[i])
            continue;
        struct libscols_column *column = scols_table_get_column(grid->view, i);
        scols_column_set_flags(column, scols_column_get_flags(column) & ~SCOLS_FL_HIDDEN);
        AUTO(char) *text = escaped(cells[i]);
        grid->failed = !text || scols_line_set_data(line, i, text) != 0;
    }
}

static bool grid_end(struct grid *grid, uint64_t left_out)
{
    bool printed = !grid->failed && scols_print_table(grid->view) == 0;
    scols_unref_table(grid->view);
    if (left_out > 0)
        printf("and %s more, which --json lists\n", format_count(left_out).text);
    return printed || fail_allocation();
}

static void print_wrapped(const char *text, int indent)
{
    while (*text) {
        size_t length = strlen(text);
        if (length > (size_t)(LINE_WIDTH - indent))
            for (length = (size_t)(LINE_WIDTH - indent); text[length] != ' ';)
                length--;
        printf("%*s%.*s\n", indent, "", (int)length, text);
        text += length + (text[length] == ' ');
    }
}

static void print_figures(const struct explanation *explanation, const struct picture *picture)
{
    uint64_t peak = explanation->peak, capacity = explanation->capacity;
    print_label(stdout, "peak");
    printf("%s%s\n", format_bytes(peak).text,
           explanation->is_of_given_offsets         ? ", with the file's own offsets"
           : memplan_plan_is_optimal(picture->plan) ? ", optimal"
                                                    : "");
    if (picture->bound != peak) {
        print_label(stdout, "bound");
        puts(format_bytes(picture->bound).text);
    }
    print_label(stdout, "most live");
    puts(format_bytes(explanation->most_live).text);
    if (capacity != MEMPLAN_NONE) {
        print_label(stdout, "capacity");
        printf("%s: %s %s\n", format_bytes(capacity).text,
               peak > capacity ? "too small by" : "it fits, and leaves",
               format_size(MAX(peak, capacity) - MIN(peak, capacity)).text);
    }
    if (picture->kernels) {
        print_label(stdout, "safe only with");
        puts(picture->kernels);
    }
    if (explanation->remark_count > 0)
        putchar('\n');
    for (size_t i = 0; i < explanation->remark_count; i++)
        print_wrapped(explanation->remarks[i], 0);
}

static struct formatted format_steps(uint64_t lower, uint64_t upper)
{
    struct formatted steps;
    if (upper - lower == 1)
        snprintf(steps.text, sizeof steps.text, "%" PRIu64, lower);
    else
        snprintf(steps.text, sizeof steps.text, "%" PRIu64 " to %" PRIu64, lower, upper - 1);
    return steps;
}

/* The fullest, in their order; of equals, the first. Returns how many. */
static size_t pick_steps(const struct explanation *explanation, size_t picked[MAX_ROWS])
{
    const struct full_steps *steps = explanation->steps;
    size_t count = 0;
    for (size_t i = 0; i < explanation->count; i++) {
        if (count == MAX_ROWS) {
            size_t least = 0;
            for (size_t row = 1; row < count; row++)
                least = steps[picked[row]].bytes <= steps[picked[least]].bytes ? row : least;
            if (steps[i].bytes <= steps[picked[least]].bytes)
                continue;
            memmove(&picked[least], &picked[least + 1], (--count - least) * sizeof *picked);
        }
        picked[count++] = i;
    }
    return count;
}

static bool print_steps(const struct explanation *explanation)
{
    uint64_t left_out = explanation->step_count;
    printf("\n%s %s %s%s:\n", format_count(left_out).text,
           left_out == 1 ? "step has" : "steps have",
           explanation->is_over_capacity ? "more than the capacity" : "the most bytes live",
           explanation->is_over_capacity && explanation->count > MAX_ROWS ? ". The fullest" : "");
    struct grid grid = grid_begin(
        (const struct column[]){{"STEP", 0}, {"BYTES", SCOLS_FL_RIGHT}, {"TYPE", 0}, {"OP", 0}});
    size_t picked[MAX_ROWS], count = pick_steps(explanation, picked);
    for (size_t i = 0; i < count; i++) {
        const struct full_steps *steps = &explanation->steps[picked[i]];
        struct formatted range = format_steps(steps->lower, steps->upper);
        struct formatted bytes = format_count(steps->bytes);
        grid_add(&grid, (const char *[]){range.text, bytes.text, steps->type, steps->op});
        left_out -= steps->upper - steps->lower;
    }
    return grid_end(&grid, left_out);
}

static void add_culprit(struct grid *grid, const struct culprit *culprit,
                        const struct picture *picture)
{
    const struct picture_buffer *buffer = &picture->buffers[culprit->buffer];
    uint32_t last = culprit->buffer;
    for (size_t i = 0; i < culprit->heir_count; i++)
        last = heir_in_place_of(picture, last);
    struct formatted bytes = format_count(culprit->bytes);
    struct formatted life = format_steps(buffer->lower, picture->buffers[last].upper);
    grid_add(grid, (const char *[]){bytes.text, life.text, culprit->maker, buffer->id});

    uint32_t heir = culprit->buffer;
    for (size_t i = 0; i < MIN(culprit->heir_count, MAX_HEIRS); i++) {
        heir = heir_in_place_of(picture, heir);
        grid_add(grid, (const char *[]){"", "", "in its place", picture->buffers[heir].id});
    }
    if (culprit->heir_count > MAX_HEIRS) {
        struct formatted more;
        snprintf(more.text, sizeof more.text, "and %zu more", culprit->heir_count - MAX_HEIRS);
        grid_add(grid, (const char *[]){"", "", "in its place", more.text});
    }
}

static bool print_shrink(const struct explanation *explanation, const struct picture *picture)
{
    size_t count = explanation->shrink_count;
    if (count == 1)
        puts("\nShrink or move this buffer:");
    else
        printf("\nShrink or move these %s buffers:\n", format_count(count).text);
    struct grid grid = grid_begin((const struct column[]){
        {"BYTES", SCOLS_FL_RIGHT}, {"STEPS", 0}, {"MADE BY", 0}, {"BUFFER", 0}});
    for (size_t i = 0; i < MIN(count, MAX_ROWS); i++)
        add_culprit(&grid, &explanation->shrink[i], picture);
    if (!grid_end(&grid, count - MIN(count, MAX_ROWS)))
        return false;
    printf("Without %s, the most live is %s.\n", count == 1 ? "it" : "them",
           format_bytes(explanation->most_live_without).text);
    if (memplan_plan_is_graph(picture->plan))
        puts("--external ID moves a tensor to memory of your own. If you have a second\n"
             "memory, plan --pool chooses what to move there.");
    return true;
}

static void print_lever(const struct lever *lever, uint64_t peak)
{
    printf("%s: ", lever->options);
    if (lever->peak != MEMPLAN_NONE)
        printf("%s%s", format_bytes(lever->peak).text,
               lever->peak < peak || *lever->outcome ? ", " : "");
    if (lever->peak < peak)
        printf("%s less%s", format_size(peak - lever->peak).text, *lever->outcome ? ", " : "");
    puts(lever->outcome);
    char demand[256];
    snprintf(demand, sizeof demand, "Needs %s.", lever->demand);
    print_wrapped(demand, 4);
}

bool print_explanation(const struct explanation *explanation, const struct picture *picture)
{
    print_figures(explanation, picture);
    if (explanation->count > 0 && !(print_steps(explanation) && print_shrink(explanation, picture)))
        return false;
    if (explanation->count == 0 && explanation->is_over_capacity)
        puts("\nNo step has more than the capacity. Leave --capacity out to see the fullest.");
    if (explanation->lever_count > 0)
        puts("\nThe peak with other options:");
    for (size_t i = 0; i < explanation->lever_count; i++)
        print_lever(&explanation->levers[i], explanation->peak);
    return true;
}
