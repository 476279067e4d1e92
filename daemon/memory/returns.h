/* Pages on their way back to the kernel. */
#pragma once

#include "daemon/memory/arena.h"

/* Takes over any extent: returns its pages, and then frees its addresses. */
void return_extent(struct arena *arena, struct extent *extent);
/* Returns the extent's pages, and leaves it with the caller. */
void return_pages(struct arena *arena, const struct extent *extent);
/* Returns what is left at cold addresses: a huge page that is busy cannot go in parts. */
void return_remnants(struct arena *arena);
/* After a client has gone: soon returns any pages that it committed at cold addresses. */
void return_strays(struct arena *arena);

struct return_watch {
    uint64_t last_serial; /* of the returns that it waits for */
    void (*done)(struct return_watch *watch);
    struct return_watch *prev, *next;
};

/* Calls `done` once all that is now on its way has gone back, which may be at once. */
void returns_watch(struct memory *memory, struct return_watch *watch);
void returns_unwatch(struct memory *memory, struct return_watch *watch);
