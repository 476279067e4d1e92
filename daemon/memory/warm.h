/* Pages that no region has: kept warm within the cache's limit, or on their way back to the kernel.
 */
#pragma once

#include "daemon/memory/space.h"

#include <uv.h>

struct arena;
struct daemon;

/* Someone who waits for pages to have gone back. */
struct return_watch {
    uint64_t last_serial; /* of the returns that it waits for */
    void (*done)(struct return_watch *watch);
    struct return_watch *prev, *next;
};

struct garbage {
    struct warmth warmth;
    uint64_t returning;          /* bytes on their way back */
    struct page_return *returns; /* oldest first */
    uint64_t last_serial;
    struct return_watch *watches;
    uv_timer_t idle;
};

void garbage_init(struct daemon *daemon);

/* Takes over a fully committed extent. */
void garbage_keep(struct arena *arena, struct extent *extent);
/* Takes over any extent: returns its pages, and then frees its addresses. */
void garbage_return(struct arena *arena, struct extent *extent);
/* Returns the extent's pages, and leaves it with the caller. */
void garbage_hollow(struct arena *arena, const struct extent *extent);

/* Returns what is left at cold addresses: a huge page that is busy cannot go in parts. */
void garbage_sweep(struct arena *arena);

/* Returns the oldest warm pages until the cache's limit and the budget hold. */
void garbage_enforce_limits(struct daemon *daemon);
void garbage_follow_settings(struct daemon *daemon);
/* Returns all of an arena's warm pages, or with NULL every arena's, and counts them. */
uint64_t garbage_trim(struct daemon *daemon, const struct arena *arena);

/* Calls `done` once all that is now on its way has gone back. Something must be. */
void garbage_watch(struct daemon *daemon, struct return_watch *watch);
void garbage_unwatch(struct daemon *daemon, struct return_watch *watch);
