/* A compact list of ids, and an index that finds one among millions. */
#pragma once

#include "proto/error.h"

/* All zero is an empty list. */
struct mp_names {
    char *text;
    size_t text_size, text_capacity;
    uint32_t *starts;
    size_t count, capacity;
};

struct mp_name_index {
    uint32_t *slots; /* a name's index plus one; 0 is empty */
    size_t mask;
    uint64_t seed;
};

/* A NULL name stands for its own index, in decimal. */
bool mp_names_add(struct mp_names *names, const char *name, size_t length, struct mp_error *error);
void mp_names_clear(struct mp_names *names);

static inline const char *mp_name(const struct mp_names *names, size_t index)
{
    return names->text + names->starts[index];
}

static inline size_t mp_name_length(const struct mp_names *names, size_t index)
{
    size_t end = index + 1 < names->count ? names->starts[index + 1] : names->text_size;
    return end - names->starts[index] - 1;
}

/* Fails on a repeated name, calling it a `noun`, with error->buffer at the repeat. */
bool mp_name_index_build(struct mp_name_index *index, const struct mp_names *names,
                         const char *noun, struct mp_error *error);
/* MP_NO_INDEX if there is no such name. */
size_t mp_name_index_find(const struct mp_name_index *index, const struct mp_names *names,
                          const char *name, size_t length);
void mp_name_index_clear(struct mp_name_index *index);
