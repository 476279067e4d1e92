/* What the administrator chose, or the defaults. */
#pragma once

#include "proto/error.h"

#include <sys/types.h>

/* Everything that a uid can take from the daemon: symbol, key in the configuration, noun, default.
 */
#define RESOURCES(X)                                                   \
    X(MEMORY, "memory", "bytes of regions", INT64_MAX)                 \
    X(CONNECTIONS, "connections", "connections", 2048)                 \
    X(CLIENTS, "clients", "clients", 2048)                             \
    X(HOLDS, "regions", "regions held", 65536)                         \
    X(NAMES, "names", "names", 16384)                                  \
    X(REQUESTS, "requests", "unanswered requests", 4096)               \
    X(INPUT, "input", "bytes of buffered input", 512 << 20)            \
    X(UNSENT, "unsent", "bytes of unread replies", 64 << 20)           \
    X(PLANS, "plans", "bytes of plans", 256 << 20)                     \
    X(PLAN_MEMORY, "plan-memory", "bytes for making plans", INT64_MAX) \
    X(SEARCH_MS, "search-time", "milliseconds for a plan", 600 * 1000)

enum resource {
#define RESOURCE_ENUMERATOR(symbol, key, noun, limit) RESOURCE_##symbol,
    RESOURCES(RESOURCE_ENUMERATOR)
#undef RESOURCE_ENUMERATOR
    RESOURCE_COUNT
};

enum {
    ARENA_NAME_SIZE = 64
};

struct user_settings {
    uid_t uid;
    uint64_t limits[RESOURCE_COUNT]; /* MP_NONE where the general one holds */
};

struct arena_settings {
    char name[ARENA_NAME_SIZE]; /* without a colon */
    gid_t *gids;
    size_t gid_count;
};

struct settings {
    uint64_t budget, cache; /* bytes */
    uint64_t cache_idle_ms, search_threads;
    uint64_t plan_memory, plan_idle_ms;
    uint64_t lone_plan_memory; /* for one plan past the default `plan_memory`; 0 if that is set */
    uint64_t limits[RESOURCE_COUNT];
    struct user_settings *users;
    size_t user_count;
    struct arena_settings *arenas;
    size_t arena_count;
};

void settings_clear(struct settings *settings);
uint64_t settings_limit(const struct settings *settings, uid_t uid, enum resource resource);
/* Fails, naming the limit, if the uid may not have `total` of the resource. */
bool settings_allow(const struct settings *settings, uid_t uid, enum resource resource,
                    uint64_t total, struct mp_error *error);
