#include "client/ctl/formats/elements.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/number.h"
#include "client/ctl/base/room.h"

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

void element_list_clear(struct element_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].type);
        free(list->items[i].shape);
    }
    free(list->items);
}
