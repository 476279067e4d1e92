/* What the administrator chose, or the defaults. */
#pragma once

#include "proto/error.h"

#include <limits.h>
#include <sys/types.h>

/* Everything that a uid can make the daemon hold: symbol, noun for messages, default limit. */
#define RESOURCES(X)                               \
    X(CONNECTIONS, "connections", 2048)            \
    X(CLIENTS, "clients", 2048)                    \
    X(HOLDS, "regions held", 65536)                \
    X(NAMES, "names", 16384)                       \
    X(REQUESTS, "unanswered requests", 4096)       \
    X(INPUT, "bytes of buffered input", 512 << 20) \
    X(UNSENT, "bytes of unread replies", 64 << 20) \
    X(PLANS, "bytes of plans", 256 << 20)

enum resource {
#define RESOURCE_ENUMERATOR(symbol, noun, limit) RESOURCE_##symbol,
    RESOURCES(RESOURCE_ENUMERATOR)
#undef RESOURCE_ENUMERATOR
    RESOURCE_COUNT
};

struct settings {
    char socket_path[PATH_MAX];
    mode_t socket_mode;
    bool is_private;
    uint64_t budget, cache; /* bytes */
    uint64_t cache_idle_ms;
    unsigned search_threads;
    uint64_t limits[RESOURCE_COUNT];
};

/* Fills in the defaults, then the flags. Exits after --help, --version or a usage error. */
void settings_from_arguments(struct settings *settings, int argc, char **argv);
