/* What a forked child must not keep: descriptors, and pointers that could come to life again. */
#pragma once

#include "proto/error.h"

#include <sys/queue.h>

/* One that a forked child closes. All zero is none. It does not move while it is open. */
struct mp_descriptor {
    bool is_open;
    int number;
    LIST_ENTRY(mp_descriptor) link;
};

/* Needed once before the first descriptor or mapping. */
bool mp_watch_forks(struct mp_error *error);
/* Higher in a forked child than in its parent. */
unsigned mp_fork_depth(void);

/*
 * Between these, a fork in another thread waits, so that no child inherits a descriptor that is not
 * yet recorded or a mapping that is not yet marked. Never wait for the daemon in between.
 */
void mp_hold_off_forks(void);
void mp_allow_forks(void);

/* -1 for none. */
static inline int mp_fd(const struct mp_descriptor *descriptor)
{
    return descriptor->is_open ? descriptor->number : -1;
}

/*
 * With forks held off: closes what was there and owns `number`, which moves if it is 0, 1 or 2.
 * False if it is -1, or cannot move.
 */
bool mp_descriptor_own(struct mp_descriptor *descriptor, int number);
/* With forks held off: gives up an open one's number, which a child will then inherit. */
int mp_descriptor_disown(struct mp_descriptor *descriptor);
/* These hold off forks themselves, and do nothing to none. A move to NULL closes. */
void mp_descriptor_move(struct mp_descriptor *from, struct mp_descriptor *to);
void mp_descriptor_close(struct mp_descriptor *descriptor);

/*
 * Addresses whose mapping a child does not inherit. It gets inaccessible pages there instead, or
 * its own mapping of the arena would likely take their place, and make the parent's pointers work.
 */
struct mp_addresses {
    void *start;
    size_t size;
    LIST_ENTRY(mp_addresses) link;
};

/* With forks held off. LIST_REMOVE undoes it. */
void mp_fence_in_children(struct mp_addresses *addresses);
