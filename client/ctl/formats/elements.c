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
            continue;
        }
        struct elements *items =
            make_room(list->items, list->count, &list->capacity, sizeof *items);
        if (!items)
            return false;
        list->items = items;
        items[list->count] = (struct elements){0};
        if (!read_line(&items[list->count++], line))
            return false;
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
    free(list->items);
    free(list->kernels);
    tdestroy(list->labels, free);
}
