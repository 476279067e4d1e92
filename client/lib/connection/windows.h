/*
 * Mappings of the regions that a connection holds, not of its whole arena: mlockall commits all
 * that is accessible, pins what was touched, and counts even inaccessible addresses against its
 * limit.
 */
#pragma once

#include "client/lib/connection/guard.h"

struct mp_windows {
    pthread_mutex_t lock;
    uintptr_t origin; /* where offset 0 would lie, if those addresses are free */
    void *open;       /* a tsearch tree */
    /* The last small one to be closed, made inaccessible: its page tables serve the next turn. */
    struct window *spare;
};

void mp_windows_init(struct mp_windows *windows);
/* Once all are closed. */
void mp_windows_clear(struct mp_windows *windows);
/* In a forked child, which has none of the mappings: only frees memory. */
void mp_windows_forget(struct mp_windows *windows);
/*
 * Counted, as a region can be held twice. Open ranges are equal or disjoint. Returns 0 or an errno.
 */
int mp_window_open(struct mp_windows *windows, int descriptor, uint64_t offset, uint64_t size,
                   char **bytes);
/* The guard may be NULL. */
void mp_window_close(struct mp_windows *windows, uint64_t offset, uint64_t size,
                     struct mp_guard *guard);
