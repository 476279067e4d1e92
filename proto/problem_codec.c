#include "proto/problem_codec.h"

#include "proto/array.h"

#include <string.h>

static const struct column {
    const char *key;
    size_t member;
    bool required;
    uint64_t fallback;
} columns[] = {
    {"size", offsetof(struct mp_buffer, size), MP_REQUIRED},
    {"lower", offsetof(struct mp_buffer, lower), MP_REQUIRED},
    {"upper", offsetof(struct mp_buffer, upper), MP_REQUIRED},
    {"alignment", offsetof(struct mp_buffer, alignment), .fallback = 1},
    {"offset", offsetof(struct mp_buffer, pin), .fallback = MP_NONE},
};

/* The arrays of a `buffers` map: the numeric columns, and then these. */
enum {
    IDS = MP_COUNT_OF(columns),
    GAPS,
    POOL,
    ACCESSES,
    ARRAY_COUNT
};

static uint64_t *cell(struct mp_buffer *buffer, const struct column *column)
{
    return (uint64_t *)((char *)buffer + column->member);
}

static bool is_needed(const struct mp_problem *problem, const struct column *column)
{
    for (size_t i = 0; i < problem->count; i++)
        if (*cell(&problem->buffers[i], column) != column->fallback)
            return true;
    return column->required;
}

void mp_put_names(struct mp_writer *writer, const struct mp_names *names)
{
    mp_put_array(writer, names->count);
    for (size_t i = 0; i < names->count; i++)
        mp_put_text(writer, mp_name(names, i));
}

static void put_gaps(struct mp_writer *writer, const struct mp_problem *problem)
{
    mp_put_array(writer, problem->count);
    for (size_t i = 0; i < problem->count; i++) {
        const struct mp_buffer *buffer = &problem->buffers[i];
        mp_put_array(writer, buffer->gap_count);
        for (size_t k = 0; k < buffer->gap_count; k++) {
            struct mp_gap gap = problem->gaps[buffer->first_gap + k];
            mp_put_numbers(writer, (uint64_t[]){gap.lower, gap.upper, gap.from, gap.to},
                           mp_has_window(&gap) ? 4 : 2);
        }
    }
}

struct mp_map mp_put_problem(struct mp_writer *writer, const struct mp_problem *problem)
{
    struct mp_map map = mp_put_map(writer);
    for (const struct column *column = columns; column < columns + MP_COUNT_OF(columns); column++) {
        if (!is_needed(problem, column))
            continue;
        mp_put_array(mp_key(&map, column->key), problem->count);
        for (size_t i = 0; i < problem->count; i++)
            mp_put_number(writer, *cell(&problem->buffers[i], column));
    }
    mp_put_names(mp_key(&map, "id"), &problem->ids);
    if (problem->gap_count > 0)
        put_gaps(mp_key(&map, "gaps"), problem);
    return map;
}

/* NULL if the array is absent or the item nil. */
static const msgpack_object *item_of(const msgpack_object_array *array, size_t index)
{
    return array && array->ptr[index].type != MSGPACK_OBJECT_NIL ? &array->ptr[index] : NULL;
}

static bool read_gap(const msgpack_object *object, struct mp_gap *gap)
{
    const msgpack_object_array *row;
    return mp_read_value(object, MP_ARRAY, &row) && (row->size == 2 || row->size == 4) &&
           mp_read_value(&row->ptr[0], MP_NUMBER, &gap->lower) &&
           mp_read_value(&row->ptr[1], MP_NUMBER, &gap->upper) &&
           (row->size == 2 || (mp_read_value(&row->ptr[2], MP_NUMBER, &gap->from) &&
                               mp_read_value(&row->ptr[3], MP_NUMBER, &gap->to)));
}

static bool read_gaps(const msgpack_object *list, struct mp_problem *problem, size_t index,
                      struct mp_error *error)
{
    const msgpack_object_array *gaps;
    bool well_formed = mp_read_value(list, MP_ARRAY, &gaps);
    for (size_t k = 0; well_formed && k < gaps->size; k++) {
        struct mp_gap gap = {0};
        well_formed = read_gap(&gaps->ptr[k], &gap);
        if (well_formed && !mp_problem_add_gap(problem, index, gap, error))
            return false;
    }
    return well_formed || mp_fail_at(error, MP_INVALID, index,
                                     "buffers: gaps[%zu] must be an array of [lower, upper] pairs, "
                                     "or of [lower, upper, from, to]",
                                     index);
}

static bool read_buffer(const msgpack_object_array *const *arrays, size_t index,
                        struct mp_problem *problem, struct mp_error *error)
{
    struct mp_buffer buffer = {0};
    for (size_t c = 0; c < MP_COUNT_OF(columns); c++) {
        const msgpack_object *item = item_of(arrays[c], index);
        uint64_t *value = cell(&buffer, &columns[c]);
        *value = columns[c].fallback;
        if (item ? !mp_read_value(item, MP_NUMBER, value) : columns[c].required)
            return mp_fail_at(error, MP_INVALID, index, "buffers: %s[%zu] must be %s",
                              columns[c].key, index, mp_type_name(MP_NUMBER));
    }
    msgpack_object_str id = {0};
    const msgpack_object *id_item = item_of(arrays[IDS], index);
    if (id_item && !mp_read_value(id_item, MP_TEXT, &id))
        return mp_fail_at(error, MP_INVALID, index, "buffers: id[%zu] must be a string", index);
    const msgpack_object *gaps = item_of(arrays[GAPS], index);
    return mp_problem_add(problem, id.ptr, id.size, buffer, error) &&
           (!gaps || read_gaps(gaps, problem, index, error));
}

bool mp_read_problem(const msgpack_object *map, struct mp_problem *problem, struct mp_error *error)
{
    const msgpack_object_array *arrays[ARRAY_COUNT] = {0};
    struct mp_field fields[ARRAY_COUNT + 1] = {
        [IDS] = {"id", MP_ARRAY, &arrays[IDS]},
        [GAPS] = {"gaps", MP_ARRAY, &arrays[GAPS]},
        [POOL] = {"pool", MP_ARRAY, &arrays[POOL]},
        [ACCESSES] = {"accesses", MP_ARRAY, &arrays[ACCESSES]},
    };
    for (size_t c = 0; c < MP_COUNT_OF(columns); c++)
        fields[c] = (struct mp_field){columns[c].key, MP_ARRAY, &arrays[c], columns[c].required};
    if (!mp_read_params(map, "buffers", fields, error))
        return false;

    size_t count = arrays[0]->size;
    for (size_t c = 1; c < ARRAY_COUNT; c++)
        if (arrays[c] && arrays[c]->size != count)
            return mp_fail(error, MP_INVALID, "buffers: \"%s\" has %u items but \"size\" has %zu",
                           fields[c].key, arrays[c]->size, count);
    if (!MP_GROW(problem->buffers, problem->capacity, count))
        return mp_fail_allocation(error);
    for (size_t i = 0; i < count; i++)
        if (!read_buffer(arrays, i, problem, error))
            return false;
    return mp_problem_check(problem, error);
}
