#include "proto/writer.h"

#include "proto/array.h"
#include "proto/limits.h"

#include <endian.h>
#include <msgpack.h>
#include <string.h>

/* Holds a usual message without growing again. */
enum {
    FIRST_CAPACITY = 256
};

void mp_writer_clear(struct mp_writer *writer)
{
    free(writer->bytes);
    *writer = (struct mp_writer){0};
}

void mp_put_encoded(struct mp_writer *writer, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    size_t needed = writer->size + size < FIRST_CAPACITY ? FIRST_CAPACITY : writer->size + size;
    if (writer->failed || !MP_GROW(writer->bytes, writer->capacity, needed)) {
        writer->failed = true;
        return;
    }
    memcpy(writer->bytes + writer->size, bytes, size);
    writer->size += size;
}

/* Inlined into the packers, where most sizes are constants. */
static inline int append(void *context, const char *bytes, size_t size)
{
    struct mp_writer *writer = context;
    if (size < writer->capacity - writer->size) {
        memcpy(writer->bytes + writer->size, bytes, size);
        writer->size += size;
    } else {
        mp_put_encoded(writer, bytes, size);
    }
    return 0;
}

#define PACKER(writer) (&(msgpack_packer){.data = (writer), .callback = append})

void mp_put_nil(struct mp_writer *writer)
{
    msgpack_pack_nil(PACKER(writer));
}

void mp_put_flag(struct mp_writer *writer, bool flag)
{
    if (flag)
        msgpack_pack_true(PACKER(writer));
    else
        msgpack_pack_false(PACKER(writer));
}

void mp_put_number(struct mp_writer *writer, uint64_t number)
{
    if (number == MP_NONE)
        mp_put_nil(writer);
    else
        msgpack_pack_uint64(PACKER(writer), number);
}

void mp_put_numbers(struct mp_writer *writer, const uint64_t *numbers, size_t count)
{
    mp_put_array(writer, count);
    for (size_t i = 0; i < count; i++)
        mp_put_number(writer, numbers[i]);
}

void mp_put_words(struct mp_writer *writer, const uint32_t *words, size_t count)
{
    msgpack_pack_bin(PACKER(writer), count * sizeof *words);
    for (size_t i = 0; i < count; i++)
        append(writer, (const char *)&(uint32_t){htole32(words[i])}, sizeof *words);
}

void mp_put_text(struct mp_writer *writer, const char *text)
{
    if (text)
        msgpack_pack_str_with_body(PACKER(writer), text, strlen(text));
    else
        mp_put_nil(writer);
}

void mp_put_array(struct mp_writer *writer, size_t count)
{
    msgpack_pack_array(PACKER(writer), count);
}

struct mp_map mp_put_map(struct mp_writer *writer)
{
    /* Always the 16-bit form, so that the count can be raised in place. */
    static const unsigned char empty_map16[] = {0xde, 0, 0};
    struct mp_map map = {.writer = writer, .header = writer->size};
    append(writer, (const char *)empty_map16, sizeof empty_map16);
    return map;
}

void mp_map_extend(struct mp_map *map, unsigned keys)
{
    map->count += keys;
    if (map->writer->failed)
        return;
    map->writer->bytes[map->header + 1] = (char)(map->count >> 8);
    map->writer->bytes[map->header + 2] = (char)map->count;
}

struct mp_writer *mp_key(struct mp_map *map, const char *key)
{
    mp_map_extend(map, 1);
    mp_put_text(map->writer, key);
    return map->writer;
}

static void put_envelope(struct mp_writer *writer, enum mp_message_type type, uint64_t id)
{
    mp_put_array(writer, 4);
    mp_put_number(writer, type);
    msgpack_pack_uint64(PACKER(writer), id);
}

static struct mp_map put_call(struct mp_writer *writer, const char *method)
{
    mp_put_text(writer, method);
    mp_put_array(writer, 1);
    return mp_put_map(writer);
}

struct mp_map mp_put_request(struct mp_writer *writer, uint64_t id, const char *method)
{
    put_envelope(writer, MP_REQUEST, id);
    return put_call(writer, method);
}

struct mp_map mp_put_notification(struct mp_writer *writer, const char *method)
{
    mp_put_array(writer, 3);
    mp_put_number(writer, MP_NOTIFICATION);
    return put_call(writer, method);
}

struct mp_map mp_put_result(struct mp_writer *writer, uint64_t id)
{
    put_envelope(writer, MP_REPLY, id);
    mp_put_nil(writer);
    return mp_put_map(writer);
}

void mp_put_error_reply(struct mp_writer *writer, uint64_t id, const struct mp_error *error)
{
    put_envelope(writer, MP_REPLY, id);
    struct mp_map map = mp_put_map(writer);
    mp_put_text(mp_key(&map, "code"), mp_code_name(error->code));
    mp_put_text(mp_key(&map, "message"), error->message);
    if (error->buffer != MP_NO_INDEX)
        mp_put_number(mp_key(&map, "buffer"), error->buffer);
    mp_put_nil(writer);
}
