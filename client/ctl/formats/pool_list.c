#include "client/ctl/formats/pool_list.h"

#include "client/ctl/base/message.h"
#include "client/ctl/base/number.h"

#include <string.h>
#include <strings.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

bool pool_list_add(struct pool_list *pools, const char *text)
{
    struct named_pool pool = {.capacity = MEMPLAN_NONE};
    size_t length = strcspn(text, "=");
    if (length == 0 || length > MAX_POOL_NAME || strspn(text, NAME_CHARACTERS) < length)
        return fail("--pool: %s is not NAME or NAME=BYTES, such as sram=256K; a name has 1 to %d "
                    "letters, digits and underscores",
                    quote(text).text, MAX_POOL_NAME);
    memcpy(pool.name, text, length);
    if (text[length] == '=' && !parse_bytes(text + length + 1, &pool.capacity))
        return fail("--pool %s: %s is not a byte count such as 4096, 64K, 512M or 2G; give each "
                    "pool a --pool of its own",
                    pool.name, quote(text + length + 1).text);
    if (pool_list_find(pools, pool.name))
        return fail("--pool %s is given twice; names must differ by more than case", pool.name);
    if (pools->count == MEMPLAN_MAX_POOLS)
        return fail("--pool may be given %d times at most", MEMPLAN_MAX_POOLS);
    pools->items[pools->count++] = pool;
    return true;
}

const struct named_pool *pool_list_find(const struct pool_list *pools, const char *name)
{
    for (size_t i = 0; i < pools->count; i++)
        if (strcasecmp(pools->items[i].name, name) == 0)
            return &pools->items[i];
    return NULL;
}

struct pool_names pool_list_names(const struct pool_list *pools)
{
    struct pool_names names = {""};
    char *end = names.text;
    for (size_t i = 0; i < pools->count; i++)
        end = stpcpy(stpcpy(end, i > 0 ? ", " : ""), pools->items[i].name);
    return names;
}
