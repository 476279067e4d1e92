#include "daemon/config/load.h"

#include "daemon/base/machine.h"
#include "daemon/config/config_file.h"
#include "proto/limits.h"

#include <errno.h>
#include <string.h>

static bool read_file(struct settings *settings, const struct settings_source *source,
                      struct mp_error *error)
{
    FILE *file = fopen(source->path, "re");
    if (!file)
        return (errno == ENOENT && source->is_optional) ||
               mp_fail(error, MP_NOT_FOUND, "cannot read %s: %s", source->path, strerror(errno));
    bool read = config_file_read(settings, file, source->path, error);
    fclose(file);
    return read;
}

static void override(uint64_t *setting, uint64_t flag)
{
    if (flag != MP_NONE)
        *setting = flag;
}

bool settings_load(struct settings *settings, const struct settings_source *source,
                   struct mp_error *error)
{
    *settings = (struct settings){
        .budget = machine_memory() / 2,
        .cache = MP_NONE,
        .cache_idle_ms = 60 * 1000,
        .search_threads = machine_cores(),
        .plan_memory = MP_NONE,
        .plan_idle_ms = 600 * 1000,
#define RESOURCE_LIMIT(symbol, key, noun, limit) limit,
        .limits = {RESOURCES(RESOURCE_LIMIT)},
#undef RESOURCE_LIMIT
    };
    if (source->path && !read_file(settings, source, error))
        return false;
    override(&settings->budget, source->budget);
    override(&settings->cache, source->cache);
    override(&settings->cache_idle_ms, source->cache_idle_ms);
    if (settings->cache == MP_NONE)
        settings->cache = settings->budget / 4;
    if (settings->plan_memory == MP_NONE) {
        settings->lone_plan_memory = machine_memory();
        settings->plan_memory = settings->lone_plan_memory / 4;
    }
    return true;
}
