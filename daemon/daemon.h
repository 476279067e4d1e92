/* The daemon's state. Only the loop's thread touches it. */
#pragma once

#include "daemon/base/supervisor.h"
#include "daemon/config/settings.h"
#include "daemon/ledger/ledger.h"
#include "daemon/memory/pages.h"
#include "daemon/memory/warm.h"

struct daemon {
    uv_loop_t *loop;
    struct arguments arguments;
    struct settings settings;
    unsigned reloads_wanted;
    struct supervisor supervisor;
    struct ledger ledger;
    bool is_restoring;                      /* and so no limit applies */
    uint64_t descriptor_limit, descriptors; /* the latter: taken by connections and clients */
    struct workers planners;
    struct pager pager;

    struct account *accounts; /* by uid */
    struct client *clients;   /* by token */
    struct arena *arenas;
    struct garbage garbage;

    struct reservation *queue;
    struct name_wait *name_waits;
    /* Waiters go on just before the loop sleeps, and so never in the middle of another's change. */
    bool room_changed, names_changed;

    /* Bytes of regions. */
    uint64_t used;          /* of the budget: from when a commit begins */
    uint64_t granted, peak; /* without the commits, which may yet be refused */
    uint64_t kept;
    size_t region_count;
    uint64_t last_id; /* of anything in the ledger */
};
