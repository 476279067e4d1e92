#include "proto/names.h"

#include "proto/array.h"
#include "proto/limits.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>

enum {
    CACHED_NAMES = 100000, /* an index of more misses the cache at each name */
    LOOKAHEAD = 8,
};

bool mp_names_add(struct mp_names *names, const char *name, size_t length, struct mp_error *error)
{
    char number[24];
    if (!name) {
        length = (size_t)snprintf(number, sizeof number, "%zu", names->count);
        name = number;
    }
    if (length > MP_MAX_ID_BYTES)
        return mp_fail_at(error, MP_TOO_LARGE, names->count, "id %s is longer than %d bytes",
                          mp_quote_bytes(name, length).text, MP_MAX_ID_BYTES);
    if (names->text_size + length > MP_MAX_MESSAGE_BYTES)
        return mp_fail_at(error, MP_TOO_LARGE, names->count,
                          "the ids take more than the 128 MiB that a message may have");
    if (!MP_GROW(names->text, names->text_capacity, names->text_size + length + 1) ||
        !MP_GROW(names->starts, names->capacity, names->count + 1))
        return mp_fail_allocation(error);
    names->starts[names->count++] = (uint32_t)names->text_size;
    memcpy(names->text + names->text_size, name, length);
    names->text_size += length;
    names->text[names->text_size++] = '\0';
    return true;
}

void mp_names_clear(struct mp_names *names)
{
    free(names->text);
    free(names->starts);
    *names = (struct mp_names){0};
}

static uint64_t hash_name(uint64_t seed, const char *name, size_t length)
{
    uint64_t hash = seed;
    for (size_t i = 0; i < length; i++) {
        hash = (hash ^ (unsigned char)name[i]) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    return hash;
}

/* The slot that holds the name, or the empty one where it belongs. */
static uint32_t *slot_of(const struct mp_name_index *index, const struct mp_names *names,
                         const char *name, size_t length)
{
    for (size_t at = (size_t)hash_name(index->seed, name, length);; at++) {
        uint32_t *slot = &index->slots[at & index->mask];
        if (*slot == 0 || (mp_name_length(names, *slot - 1) == length &&
                           memcmp(mp_name(names, *slot - 1), name, length) == 0))
            return slot;
    }
}

static void prefetch_slot(const struct mp_name_index *index, const struct mp_names *names, size_t i)
{
    uint64_t hash = hash_name(index->seed, mp_name(names, i), mp_name_length(names, i));
    __builtin_prefetch(&index->slots[hash & index->mask]);
}

bool mp_name_index_build(struct mp_name_index *index, const struct mp_names *names,
                         const char *noun, struct mp_error *error)
{
    size_t slot_count = 2;
    while (slot_count < 2 * names->count)
        slot_count *= 2;
    *index = (struct mp_name_index){.mask = slot_count - 1};
    /* A secret seed, so that nobody can choose ids that all collide. */
    if (getentropy(&index->seed, sizeof index->seed) < 0)
        return mp_fail(error, MP_UNAVAILABLE, "the kernel gives no random bytes");
    index->slots = mp_new_array(slot_count, sizeof *index->slots);
    if (!index->slots)
        return mp_fail_allocation(error);

    for (size_t i = 0; i < names->count; i++) {
        if (names->count > CACHED_NAMES && i + LOOKAHEAD < names->count)
            prefetch_slot(index, names, i + LOOKAHEAD);
        uint32_t *slot = slot_of(index, names, mp_name(names, i), mp_name_length(names, i));
        if (*slot) {
            mp_name_index_clear(index);
            return mp_fail_at(error, MP_INVALID, i, "%s %s: duplicate id; give each %s its own",
                              noun, mp_quote(mp_name(names, i)).text, noun);
        }
        *slot = (uint32_t)i + 1;
    }
    return true;
}

size_t mp_name_index_find(const struct mp_name_index *index, const struct mp_names *names,
                          const char *name, size_t length)
{
    uint32_t entry = *slot_of(index, names, name, length);
    return entry ? entry - 1 : MP_NO_INDEX;
}

void mp_name_index_clear(struct mp_name_index *index)
{
    free(index->slots);
    index->slots = NULL;
}
