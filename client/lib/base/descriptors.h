/* What a forked child must not keep: descriptors, and pointers that could come to life again. */
#pragma once

#include "proto/error.h"

#include <sys/queue.h>

/* Each is -1 if absent, and is set only while forks are held off. */
struct mp_descriptors {
    int socket, arena, lifeline;
    int head_tether, tail_tether; /* came with the inbox's first and last message */
    int poller, bell, timer;      /* a pollable request's epoll, eventfd and timerfd */
    bool forked;                  /* this process is a child of the one that opened them */
    LIST_ENTRY(mp_descriptors) link;
};

/* Starts with none. From now on, a forked child closes whichever are set. */
bool mp_descriptors_init(struct mp_descriptors *descriptors, struct mp_error *error);
void mp_descriptors_close(struct mp_descriptors *descriptors);

/*
 * Between these, a fork in another thread waits, so that no child inherits a descriptor that is not
 * yet recorded or a mapping that is not yet marked. Never wait for the daemon in between.
 */
void mp_hold_off_forks(void);
void mp_allow_forks(void);

/* With forks held off: closes `*to`, and moves `*from` there. A NULL `to` just closes `*from`. */
void mp_move_descriptor(int *from, int *to);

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
