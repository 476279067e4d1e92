/* The daemon's state. Only the loop's thread touches it. */
#pragma once

#include "daemon/garbage.h"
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
    struct garbage garbage;

    struct reservation *queue;
    struct name_wait *name_waits;
    size_t waiter_count;
    /* Waiters go on just before the loop sleeps, and so never in the middle of another's change. */
    bool room_changed, names_changed;

    uint64_t used, peak, kept; /* bytes of regions */
    size_t region_count;
    uint64_t last_id; /* of a region or a hold */
};
