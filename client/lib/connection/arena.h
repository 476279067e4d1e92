/* This process's access to the arena. */
#pragma once

#include "client/lib/connection/windows.h"
#include "client/lib/transport/channel.h"

struct mp_arena {
    pthread_mutex_t lock; /* held while opening; the rest is fixed once it is usable */
    bool opened;
    char name[MP_MAX_NAME_BYTES + 1]; /* empty for the user's own */
    uint64_t size;
    struct mp_descriptor memfd;
    struct mp_guard *guard; /* or NULL */
    struct mp_windows windows;
    atomic_bool usable;
};

/* Sets guard mode. Fails once the arena is in use without. */
bool mp_arena_guard(struct mp_arena *arena, struct mp_error *error);
/* Fails once the arena is opened. */
bool mp_arena_choose(struct mp_arena *arena, const char *name, struct mp_error *error);
/* The first call sends `open`; later ones cost nothing. */
bool mp_arena_open(struct mp_arena *arena, struct mp_channel *channel, struct mp_error *error);
/* Not for a forked child, which has no mapping and may have something else at its address. */
void mp_arena_close(struct mp_arena *arena);
