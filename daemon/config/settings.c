#include "daemon/config/settings.h"

#include "daemon/base/machine.h"
#include "daemon/config/config_file.h"
#include "proto/limits.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool read_file(struct settings *settings, const struct arguments *arguments,
                      struct mp_error *error)
{
    FILE *file = fopen(arguments->config_path, "re");
    if (!file)
        return (errno == ENOENT && arguments->config_is_optional) ||
               mp_fail(error, MP_NOT_FOUND, "cannot read %s: %s", arguments->config_path,
                       strerror(errno));
    bool read = config_file_read(settings, file, arguments->config_path, error);
    fclose(file);
    return read;
}

static void override(uint64_t *setting, uint64_t flag)
{
    if (flag != MP_NONE)
        *setting = flag;
}

bool settings_load(struct settings *settings, const struct arguments *arguments,
                   struct mp_error *error)
{
    *settings = (struct settings){
        .budget = machine_memory() / 2,
        .cache = MP_NONE,
        .cache_idle_ms = 60 * 1000,
        .search_threads = machine_cores(),
#define RESOURCE_LIMIT(symbol, key, noun, limit) limit,
        .limits = {RESOURCES(RESOURCE_LIMIT)},
#undef RESOURCE_LIMIT
    };
    if (arguments->config_path && !read_file(settings, arguments, error))
        return false;
    override(&settings->budget, arguments->budget);
    override(&settings->cache, arguments->cache);
    override(&settings->cache_idle_ms, arguments->cache_idle_ms);
    if (settings->cache == MP_NONE)
        settings->cache = settings->budget / 4;
    return true;
}

void settings_clear(struct settings *settings)
{
    for (size_t k = 0; k < settings->arena_count; k++)
        free(settings->arenas[k].groups);
    free(settings->arenas);
    free(settings->users);
    *settings = (struct settings){0};
}

uint64_t settings_limit(const struct settings *settings, uid_t uid, enum resource resource)
{
    for (size_t k = 0; k < settings->user_count; k++)
        if (settings->users[k].uid == uid && settings->users[k].limits[resource] != MP_NONE)
            return settings->users[k].limits[resource];
    return settings->limits[resource];
}
