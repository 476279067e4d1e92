/* Who has which regions, and who waits. Only the loop's thread touches it. */
#pragma once

#include "daemon/memory/memory.h"
#include "daemon/plans/plan_store.h"

struct answer;
struct client;
struct hold;
struct region;

/* Hears of each change to what clients have been promised, just after it is made. */
struct state_observer {
    void (*lifeline_made)(struct state_observer *self, const struct client *client);
    void (*client_changed)(struct state_observer *self, const struct client *client);
    void (*client_ended)(struct state_observer *self, const struct client *client);
    void (*region_changed)(struct state_observer *self, const struct region *region);
    void (*region_ended)(struct state_observer *self, const struct region *region);
    void (*hold_made)(struct state_observer *self, const struct hold *hold);
    void (*hold_ended)(struct state_observer *self, const struct hold *hold);
    void (*answered)(struct state_observer *self, const struct client *client,
                     const struct answer *answer);
};

/* Sums over regions. Only region.c changes them. */
struct tally {
    uint64_t placed_count, granted_count, kept_count;
    uint64_t granted, kept; /* bytes */
};

struct state {
    uv_loop_t *loop;
    const struct settings *settings;
    struct memory *memory;
    struct plans *plans;
    struct state_observer *observer;
    uint64_t descriptor_limit; /* the process's */
    uint64_t pipe_pages;       /* that the daemon's uid may have, or MP_NONE */
    uint64_t fd_store_size;    /* the service manager's limit on descriptors, or MP_NONE */

    struct account *accounts; /* by uid */
    struct client *clients;   /* by token */
    struct catalog *catalogs;
    uint64_t last_id; /* of anything that has one */

    /* The queued claims, in order of arrival, without those whose group has no slot free. */
    struct claim *line;
    uint64_t last_arrival;
    /*
     * What has changed for waiters. They go on just before the loop sleeps, and so never in the
     * middle of another's change.
     */
    struct group *stirred_groups;
    struct awaited_name *stirred_names;
    bool room_changed;   /* bytes or addresses have come free */
    bool line_changed;   /* who holds up whom, or who may pass */
    bool limits_changed; /* the settings or the kept regions, which can shut any waiter out */

    struct tally tally;
    size_t client_count;
    uint64_t peak;        /* of the granted bytes */
    uint64_t descriptors; /* that the accounts are charged with */
};
