/* The service manager, if there is one: what it passed us, and what we tell it or leave with it. */
#pragma once

#include "daemon/base/workers.h"

struct inherited {
    int fd; /* -1 once taken */
    char *name;
};

struct supervisor {
    bool present;
    /* Sending can block, so it happens on a thread, of which there is one to keep the order. */
    struct workers messenger;
    struct thread_share share;
    struct inherited *inherited; /* by name */
    size_t inherited_count;
};

bool supervisor_init(struct supervisor *supervisor, uv_loop_t *loop);

/* These return a descriptor that the daemon started with, or -1. */
int supervisor_take_listener(struct supervisor *supervisor);
int supervisor_take(struct supervisor *supervisor, const char *kind, uint64_t id);
/* Whether the daemon started with any of this kind. */
bool supervisor_passed(const struct supervisor *supervisor, const char *kind);
/* Closes those that nobody took, and removes them from the store. */
void supervisor_discard_rest(struct supervisor *supervisor);

/* How often it wants to hear WATCHDOG=1, or 0. */
uint64_t supervisor_watchdog_ms(void);
void supervisor_tell(struct supervisor *supervisor, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Leaves a copy of the descriptor in its store, as KIND-ID. */
void supervisor_store(struct supervisor *supervisor, int fd, const char *kind, uint64_t id);
void supervisor_unstore(struct supervisor *supervisor, const char *kind, uint64_t id);
/* Finishes the job, on the loop, when all that was sent before has arrived. Only if `present`. */
void supervisor_await(struct supervisor *supervisor, struct job *job);
