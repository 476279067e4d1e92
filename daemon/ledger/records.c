#include "daemon/ledger/records.h"

#include "daemon/base/params.h"
#include "proto/frame.h"

#include <string.h>

#define NUMBERS_BEFORE(type, first_text) (offsetof(struct type, first_text) / sizeof(uint64_t))
#define ALL_NUMBERS(type) (sizeof(struct type) / sizeof(uint64_t))

static const struct shape {
    size_t numbers, texts;
} shapes[RECORD_KINDS] = {
    [RECORD_ARENA] = {NUMBERS_BEFORE(arena_record, name), 1},
    [RECORD_CLIENT] = {NUMBERS_BEFORE(client_record, token), 3},
    [RECORD_PLAN] = {NUMBERS_BEFORE(plan_record, id), 2},
    [RECORD_REGION] = {NUMBERS_BEFORE(region_record, name), 2},
    [RECORD_HOLD] = {ALL_NUMBERS(hold_record), 0},
    [RECORD_ANSWER] = {ALL_NUMBERS(answer_record), 0},
};

static uint64_t *numbers_of(const struct record *record)
{
    return (uint64_t *)((char *)record + offsetof(struct record, arena));
}

static msgpack_object_str *texts_of(const struct record *record)
{
    return (msgpack_object_str *)(numbers_of(record) + shapes[record->kind].numbers);
}

msgpack_object_str record_text(const char *text)
{
    return (msgpack_object_str){text ? (uint32_t)strlen(text) : 0, text ? text : ""};
}

void record_put(struct mp_writer *writer, const struct record *record)
{
    struct shape shape = shapes[record->kind];
    mp_put_array(writer, 2 + shape.numbers + shape.texts);
    mp_put_number(writer, record->kind);
    mp_put_number(writer, record->id);
    for (size_t k = 0; k < shape.numbers; k++)
        mp_put_number(writer, numbers_of(record)[k]);
    for (size_t k = 0; k < shape.texts; k++)
        mp_put_text(writer, texts_of(record)[k].ptr);
}

bool record_equals(const struct record *one, const struct record *other)
{
    struct shape shape = shapes[one->kind];
    bool equal = one->kind == other->kind && one->id == other->id &&
                 memcmp(numbers_of(one), numbers_of(other), shape.numbers * sizeof(uint64_t)) == 0;
    for (size_t k = 0; equal && k < shape.texts; k++) {
        msgpack_object_str a = texts_of(one)[k], b = texts_of(other)[k];
        equal = a.size == b.size && (a.size == 0 || memcmp(a.ptr, b.ptr, a.size) == 0);
    }
    return equal;
}

static bool read_text(const msgpack_object *object, msgpack_object_str *text)
{
    return mp_read_value(object, MP_TEXT, text) && text->size <= MP_MAX_NAME_BYTES &&
           is_valid_text(*text);
}

static bool read_items(const msgpack_object *object, struct record *record)
{
    const msgpack_object_array *items;
    uint64_t kind;
    if (!mp_read_value(object, MP_ARRAY, &items) || items->size < 2 ||
        !mp_read_value(&items->ptr[0], MP_NUMBER, &kind) || kind >= RECORD_KINDS ||
        !mp_read_value(&items->ptr[1], MP_NUMBER, &record->id))
        return false;
    record->kind = (enum record_kind)kind;
    struct shape shape = shapes[kind];
    bool valid = items->size == 2 + shape.numbers + shape.texts;
    for (size_t k = 0; valid && k < shape.numbers; k++)
        valid = mp_read_value(&items->ptr[2 + k], MP_NUMBER, &numbers_of(record)[k]);
    for (size_t k = 0; valid && k < shape.texts; k++)
        valid = read_text(&items->ptr[2 + shape.numbers + k], &texts_of(record)[k]);
    return valid;
}

bool record_read(const char *bytes, size_t size, size_t *at, struct record *record)
{
    struct mp_frame frame = {0};
    struct mp_error ignored;
    if (mp_frame_scan(&frame, bytes + *at, size - *at, &ignored) != MP_FRAME_WHOLE)
        return false;
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    bool valid = msgpack_unpack_next(&unpacked, bytes, size, at) == MSGPACK_UNPACK_SUCCESS &&
                 read_items(&unpacked.data, record);
    msgpack_unpacked_destroy(&unpacked);
    return valid;
}
