#include "proto/pools.h"

#include <string.h>

/* Not by <ctype.h>, since the library runs in its caller's locale. */
static int capital(char letter)
{
    return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
}

static bool is_name(const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        int c = capital(name[i]);
        if (c != '_' && (c < 'A' || c > 'Z') && (c < '0' || c > '9'))
            return false;
    }
    return length > 0 && length <= MP_MAX_POOL_NAME;
}

static bool same_in_capitals(const char *a, const char *b)
{
    for (; capital(*a) == capital(*b); a++, b++)
        if (!*a)
            return true;
    return false;
}

bool mp_pools_add(struct mp_pools *pools, const char *name, size_t length, uint64_t capacity,
                  struct mp_error *error)
{
    if (pools->count == MP_MAX_POOLS)
        return mp_fail(error, MP_TOO_LARGE, "a problem may have at most %d pools", MP_MAX_POOLS);
    if (!is_name(name, length))
        return mp_fail(error, MP_INVALID, "pool %s: a name must be 1 to %d letters, digits and _",
                       mp_quote_bytes(name, length).text, MP_MAX_POOL_NAME);
    struct mp_pool pool = {.capacity = capacity};
    memcpy(pool.name, name, length);
    if (capacity > MP_MAX_NUMBER && capacity != MP_NONE)
        return mp_fail(error, MP_INVALID,
                       "pool \"%s\": the capacity is negative or overflows; the limit is 2^63 - 1",
                       pool.name);
    for (size_t i = 0; i < pools->count; i++)
        if (same_in_capitals(pools->items[i].name, pool.name))
            return mp_fail(error, MP_INVALID,
                           "pools \"%s\" and \"%s\" need names that differ, in capitals too",
                           pools->items[i].name, pool.name);
    pools->items[pools->count++] = pool;
    return true;
}

uint8_t mp_pools_find(const struct mp_pools *pools, const char *name, size_t length)
{
    for (size_t i = 0; i < pools->count; i++)
        if (strlen(pools->items[i].name) == length &&
            memcmp(pools->items[i].name, name, length) == 0)
            return (uint8_t)i;
    return MP_NO_POOL;
}
