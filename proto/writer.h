/* Writes messages. Running out of memory is remembered, so a caller checks `failed` once. */
#pragma once

#include "proto/error.h"

enum mp_message_type {
    MP_REQUEST,
    MP_REPLY,
    MP_NOTIFICATION
};

/* All zero is empty. */
struct mp_writer {
    char *bytes;
    size_t size, capacity;
    bool failed;
};

/* A map that counts its own keys: `mp_put_number(mp_key(&map, "size"), 5)`. */
struct mp_map {
    struct mp_writer *writer;
    size_t header;
    uint16_t count;
};

void mp_writer_clear(struct mp_writer *writer);

void mp_put_nil(struct mp_writer *writer);
void mp_put_flag(struct mp_writer *writer, bool flag);
/* MP_NONE is written as nil. */
void mp_put_number(struct mp_writer *writer, uint64_t number);
void mp_put_numbers(struct mp_writer *writer, const uint64_t *numbers, size_t count);
/* One `bin` of little-endian words, which a reader unpacks without an object for each. */
void mp_put_words(struct mp_writer *writer, const uint32_t *words, size_t count);
/* NULL is written as nil. */
void mp_put_text(struct mp_writer *writer, const char *text);
/* Bytes that are MessagePack already. */
void mp_put_encoded(struct mp_writer *writer, const void *bytes, size_t size);
void mp_put_array(struct mp_writer *writer, size_t count);
struct mp_map mp_put_map(struct mp_writer *writer);
struct mp_writer *mp_key(struct mp_map *map, const char *key);
/* Counts keys that will follow already encoded. */
void mp_map_extend(struct mp_map *map, unsigned keys);

/* Each starts a message and returns its params or result, to be filled in. */
struct mp_map mp_put_request(struct mp_writer *writer, uint64_t id, const char *method);
struct mp_map mp_put_result(struct mp_writer *writer, uint64_t id);
struct mp_map mp_put_notification(struct mp_writer *writer, const char *method);
void mp_put_error_reply(struct mp_writer *writer, uint64_t id, const struct mp_error *error);
