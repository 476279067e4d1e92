#include "client/ctl/formats/elements.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/number.h"
#include "client/ctl/base/room.h"

#include <search.h>
#include <string.h>

static bool refuse(void)
{
    return fail("the importer is not of this release; install memplan again");
}

static bool read_shape(struct elements *elements, const char *at)
{
    elements->shape = calloc(strlen(at) / 2 + 1, sizeof *elements->shape);
    if (!elements->shape)
        return fail_allocation();
    while (*at++ == ' ')
        if (!scan_digits(&at, &elements->shape[elements->rank++]))
            return refuse();
    return true;
}

static bool read_line(struct elements *elements, const char *at)
{
    if (*at == '\n')
        return true;
    size_t length = strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789_");
    elements->type = strndup(at, length);
    if (!elements->type)
        return fail_allocation();
    return at[length] != ':' || read_shape(elements, at + length + 1);
}

static bool read_rows(struct placed_op *op, const char **at)
{
    for (uint64_t row; **at == ' '; op->rows[op->row_count++] = (uint32_t)row) {
        ++*at;
        if (!scan_digits(at, &row))
            return refuse();
    }
    return true;
}

/* The id and the type each end in a NUL, since they may hold any other byte. */
static bool read_op(struct placed_op *op, FILE *file)
{
    AUTO(char) *line = NULL;
    size_t capacities[3] = {0};
    if (getdelim(&op->id, &capacities[0], '\0', file) <= 0 ||
        getdelim(&op->type, &capacities[1], '\0', file) <= 0 ||
        getline(&line, &capacities[2], file) <= 0)
        return feof(file) ? refuse() : fail_allocation();
    if (*op->type == '\0') {
        free(op->type);
        op->type = NULL;
    }
    op->rows = calloc(strlen(line) / 2 + 1, sizeof *op->rows);
    if (!op->rows)
        return fail_allocation();
    const char *at = line;
    if (!read_rows(op, &at))
        return false;
    op->output_count = op->row_count;
    return *at++ == ';' ? read_rows(op, &at) : refuse();
}

static bool add_placed_op(struct element_list *list, FILE *file)
{
    struct placed_op *ops = make_room(list->ops, list->op_count, &list->op_capacity, sizeof *ops);
    if (!ops)
        return false;
    list->ops = ops;
    ops[list->op_count] = (struct placed_op){0};
    return read_op(&ops[list->op_count++], file);
}

static bool add_elements(struct element_list *list, const char *line)
{
    struct elements *items = make_room(list->items, list->count, &list->capacity, sizeof *items);
    if (!items)
        return false;
    list->items = items;
    items[list->count] = (struct elements){0};
    return read_line(&items[list->count++], line);
}

bool read_elements(struct element_list *list, FILE *file)
{
    AUTO(char) *line = NULL;
    size_t capacity = 0;
    rewind(file);
    while (getline(&line, &capacity, file) > 0) {
        if (*line == '!' && !list->kernels) {
            list->kernels = strndup(line + 1, strcspn(line + 1, "\n"));
            if (!list->kernels)
                return fail_allocation();
        } else if (!(*line == '@' ? add_placed_op(list, file) : add_elements(list, line))) {
            return false;
        }
    }
    return feof(file) || fail_allocation();
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(a, b);
}

const char *keep_label(struct element_list *list, const char *label)
{
    char **kept = tfind(label, &list->labels, compare_labels);
    if (kept)
        return *kept;
    char *copy = strdup(label);
    if (!copy || !tsearch(copy, &list->labels, compare_labels)) {
        free(copy);
        say("out of memory");
        return NULL;
    }
    list->label_count++;
    return copy;
}

bool set_label(struct element_list *list, size_t index, const char *label)
{
    while (list->count <= index) {
        struct elements *items =
            make_room(list->items, list->count, &list->capacity, sizeof *items);
        if (!items)
            return false;
        list->items = items;
        items[list->count++] = (struct elements){0};
    }
    list->items[index].label = label;
    return true;
}

void element_list_clear(struct element_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].type);
        free(list->items[i].shape);
    }
    for (size_t i = 0; i < list->op_count; i++) {
        free(list->ops[i].id);
        free(list->ops[i].type);
        free(list->ops[i].rows);
    }
    free(list->ops);
    free(list->items);
    free(list->kernels);
    tdestroy(list->labels, free);
}
