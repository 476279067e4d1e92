/* The daemon's state. Only the loop's thread touches it. */
#pragma once

#include "daemon/pages.h"
#include "daemon/settings.h"
#include "daemon/workers.h"

struct daemon {
    uv_loop_t *loop;
    struct settings settings;
    struct workers planners;
    struct pager pager;

    struct account *accounts; /* by uid */
    struct client *clients;   /* by token */
    struct connection *connections;
    struct arena *arenas;
    struct reservation *waiting;

    uint64_t used, peak; /* bytes of regions */
    uint64_t returning;  /* bytes on their way back to the kernel */
    size_t region_count;
    uint64_t last_hold_id;
};
