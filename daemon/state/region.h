/* A region: a plan's bytes in an arena. It ends when nobody holds it and it is not kept. */
#pragma once

#include "daemon/state/account.h"
#include "daemon/state/group.h"

enum region_state {
    REGION_WAITING,    /* for a slot or the budget */
    REGION_COMMITTING, /* it has both, and addresses */
    REGION_DRAFT,      /* only its creator can see it */
    REGION_SHARED,
    REGION_PUBLISHED, /* a draft that is finished, and now only read */
    REGION_EVICTED,   /* only evicted clients hold it: it has addresses, and nothing else */
    REGION_ENDED,     /* only while it is being freed */
};

/* What a reserve or an attach asks for. An absent name is empty. */
struct terms {
    char name[MP_MAX_NAME_BYTES + 1], group[MP_MAX_NAME_BYTES + 1];
    uint64_t slots, wait_ms;
    bool keep, zero, draft, or_attach;
    bool patient;      /* it waits for what its own client holds, too */
    bool has_identity; /* only that region will do, and no other of its name */
    uint64_t identity;
};

struct region {
    uint64_t id;
    struct catalog *catalog;
    struct account *account; /* its creator's */
    struct stored_plan *plan;
    enum region_state state;
    struct extent *extent; /* NULL while it has no bytes */
    uint64_t base, size;
    char *name;
    struct group *group;
    bool to_keep; /* from when others can see it until its name is removed */
    struct hold *holds;
    size_t live_holds; /* those of clients that are not evicted */
    bool is_awaited;   /* by a client that holds regions */
    bool is_counted;   /* scratch, for sums */
    struct region *prev, *next;
    UT_hash_handle hh;
};

/* Makes a waiting region with its name and group. Hold it, or call region_end_if_unwanted. */
struct region *region_new(struct catalog *catalog, struct stored_plan *plan,
                          const struct terms *terms, struct mp_error *error);
/* Brings one back after a restart, without its holds. */
struct region *region_adopt(uint64_t id, struct catalog *catalog, struct stored_plan *plan,
                            const struct terms *terms, struct extent *extent,
                            enum region_state state);
/* Counts it against the budget and its group. An empty region has no extent. */
void region_place(struct region *region, struct extent *extent);
/* Moves it on from REGION_COMMITTING or REGION_DRAFT. */
void region_advance(struct region *region, enum region_state state);
void region_remove_name(struct region *region);
/* After its holds have changed. */
void region_end_if_unwanted(struct region *region);

/* Finds those that are not visible too. */
struct region *region_find(const struct catalog *catalog, const char *name);
/* Unlike its id, no daemon that has lost its state gives this to another region. */
uint64_t region_identity(const struct region *region);
/* The same for one that may have ended, since its creator's hold took the id after its own. */
uint64_t region_identity_by_first_hold(const struct catalog *catalog, uint64_t hold_id);
/* Whether the region that has their name, or NULL, is the one that the terms mean, if any. */
bool region_is_meant(const struct region *region, const struct terms *terms,
                     struct mp_error *error);
/* Where a graph's counts start, from its base; for any other plan, its size. */
uint64_t region_counts_at(const struct region *region);

static inline bool region_is_visible(const struct region *region)
{
    return region->state == REGION_SHARED || region->state == REGION_PUBLISHED;
}

/* Whether a client has been told of it, now or before its eviction. */
static inline bool region_is_granted(const struct region *region)
{
    return region->state >= REGION_DRAFT;
}

static inline bool region_is_kept(const struct region *region)
{
    return region->to_keep && region_is_visible(region);
}
