/* A region: a plan's bytes in an arena. It ends when nobody holds it and it is not kept. */
#pragma once

#include "daemon/account.h"
#include "daemon/arena.h"

struct region {
    struct arena *arena;
    struct account *account; /* its creator's */
    struct stored_plan *plan;
    struct extent *extent; /* NULL while it has no bytes */
    uint64_t base, size;
    char *name;
    bool ready; /* committed, and so visible */
    bool kept;
    struct hold *holds;
    struct region *prev, *next;
    UT_hash_handle hh;
};

/* One client's claim on a region. */
struct hold {
    uint64_t id;
    struct client *client;
    struct region *region;
    struct hold *prev, *next; /* of the region */
    UT_hash_handle hh;        /* of the client */
};

/* Makes a region that has no bytes yet, takes its name (if `length` is not 0), and holds it. */
struct hold *region_create(struct client *client, struct stored_plan *plan, const char *name,
                           size_t length, struct mp_error *error);
/* Gives it the extent, and counts that against the budget. */
void region_place(struct region *region, struct extent *extent);
/* Where a graph's counts start, from its base; for any other plan, its size. */
uint64_t region_counts_at(const struct region *region);
/* Finds those that are not ready too. */
struct region *region_find(const struct arena *arena, const char *name, size_t length);
void region_remove_name(struct region *region);

struct hold *hold_take(struct client *client, struct region *region, struct mp_error *error);
struct hold *hold_find(const struct client *client, uint64_t id);
void hold_release(struct hold *hold);
