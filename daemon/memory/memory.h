/* What all arenas have in common. Only the loop's thread touches it. */
#pragma once

#include "daemon/config/settings.h"
#include "daemon/memory/pages.h"

struct arena;

struct memory_observer {
    void (*arena_made)(struct memory_observer *self, const struct arena *arena);
    void (*arena_ended)(struct memory_observer *self, const struct arena *arena);
    /* Before the pager gets a job, whose effect cannot be undone. */
    void (*pages_will_change)(struct memory_observer *self, const struct arena *arena);
};

struct memory {
    uv_loop_t *loop;
    const struct settings *settings;
    struct memory_observer *observer;
    struct pager pager;
    struct arena *arenas;
    /* Of the budget, as told by whoever hands extents out. Warm pages get what it leaves. */
    uint64_t used;

    struct warmth warmth;
    uv_timer_t idle;

    uint64_t returning;          /* bytes on their way back to the kernel */
    struct page_return *returns; /* oldest first */
    uint64_t last_serial;
    struct return_watch *watches;
    uv_timer_t sweep;  /* for the pages that departed clients strayed into */
    bool has_returned; /* set whenever a return ends, for those who wait for addresses */
};

bool memory_init(struct memory *memory, uv_loop_t *loop, const struct settings *settings);
