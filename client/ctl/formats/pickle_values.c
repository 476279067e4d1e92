#include "client/ctl/formats/pickle_values.h"

#include "client/ctl/base/number.h"
#include "client/ctl/base/room.h"

enum {
    MAX_VALUES = 32000000
};

bool pickle_add(const struct pickle *pickle, struct pickle_values *values,
                struct pickle_value value)
{
    if (values->count == MAX_VALUES)
        return fail_at(pickle->name, 0,
                       "too many values in the pickle; the limit is %s, so lower max_entries",
                       format_count(MAX_VALUES).text);
    struct pickle_value *items =
        make_room(values->items, values->count, &values->capacity, sizeof value);
    if (!items)
        return false;
    values->items = items;
    items[values->count++] = value;
    return true;
}

/* A head's `next` is the first item, and its `number` the last node. */
bool pickle_add_head(struct pickle *pickle, int64_t *head)
{
    *head = (int64_t)pickle->nodes.count;
    return pickle_add(pickle, &pickle->nodes, (struct pickle_value){.number = *head});
}

bool pickle_append(struct pickle *pickle, int64_t head, struct pickle_value item)
{
    uint32_t node = (uint32_t)pickle->nodes.count;
    item.next = 0;
    if (!pickle_add(pickle, &pickle->nodes, item))
        return false;
    struct pickle_value *nodes = pickle->nodes.items;
    nodes[nodes[head].number].next = node;
    nodes[head].number = node;
    return true;
}

bool pickle_set(struct pickle *pickle, int64_t head, uint8_t key, struct pickle_value value)
{
    struct pickle_value *nodes = pickle->nodes.items;
    value.key = key;
    for (uint32_t node = nodes[head].next; node != 0; node = nodes[node].next)
        if (nodes[node].key == key) {
            value.next = nodes[node].next;
            nodes[node] = value;
            return true;
        }
    return pickle_append(pickle, head, value);
}

const struct pickle_value *pickle_next(const struct pickle *pickle, const struct pickle_value *item)
{
    return item->next != 0 ? &pickle->nodes.items[item->next] : NULL;
}

const struct pickle_value *pickle_first(const struct pickle *pickle, struct pickle_value list)
{
    return list.type == PICKLE_LIST ? pickle_next(pickle, &pickle->nodes.items[list.number]) : NULL;
}

struct pickle_value pickle_get(const struct pickle *pickle, struct pickle_value dict, int word)
{
    if (dict.type == PICKLE_DICT)
        for (const struct pickle_value *entry = &pickle->nodes.items[dict.number];
             (entry = pickle_next(pickle, entry));)
            if (entry->key == word)
                return *entry;
    return (struct pickle_value){.type = PICKLE_OTHER};
}
