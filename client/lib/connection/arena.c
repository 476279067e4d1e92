#include "client/lib/connection/arena.h"

#include <string.h>

bool mp_arena_choose(struct mp_arena *arena, const char *name, struct mp_error *error)
{
    size_t length = strlen(name);
    if (length == 0 || length > MP_MAX_NAME_BYTES)
        return mp_fail(error, MP_INVALID, "the arena's name has %zu bytes; it must have 1 to %d",
                       length, MP_MAX_NAME_BYTES);
    pthread_mutex_lock(&arena->lock);
    bool in_time = !arena->opened;
    if (in_time)
        memcpy(arena->name, name, length + 1);
    pthread_mutex_unlock(&arena->lock);
    return in_time ||
           mp_fail(
               error, MP_INVALID,
               "the arena must be chosen before the connection's first reserve, attach or remove");
}

static bool send_open(struct mp_arena *arena, struct mp_channel *channel, struct mp_error *error)
{
    MP_AUTO_CALL struct mp_call call = {.opens = true};
    const struct mp_field fields[] = {
        {"size", MP_NUMBER, &arena->size, MP_REQUIRED},
        {0},
    };
    mp_channel_begin(channel, &call, "open");
    if (arena->name[0] != '\0')
        mp_put_text(mp_param(&call, "arena"), arena->name);
    if (!mp_channel_call(channel, &call, error) || !mp_call_read(&call, fields, error))
        return false;
    if (!channel->opened)
        return mp_fail_reply(error, "it has no token of the usual length");
    mp_descriptor_move(&call.attached[MP_ATTACHED_MEMFD], &arena->memfd);
    arena->opened = true;
    return true;
}

bool mp_arena_guard(struct mp_arena *arena, struct mp_error *error)
{
    pthread_mutex_lock(&arena->lock);
    bool too_late = arena->usable && !arena->guard;
    if (!arena->usable && !arena->guard)
        arena->guard = mp_guard_new();
    bool guarded = arena->guard != NULL;
    pthread_mutex_unlock(&arena->lock);
    if (too_late)
        return mp_fail(
            error, MP_INVALID,
            "guard mode must be set before the connection's first reserve, attach or remove");
    return guarded || mp_fail_allocation(error);
}

static bool make_usable(struct mp_arena *arena, struct mp_channel *channel, struct mp_error *error)
{
    if (!arena->opened && !send_open(arena, channel, error))
        return false;
    if (!channel->lifeline.is_open)
        return mp_fail(error, MP_UNAVAILABLE,
                       "the arena's descriptors did not arrive, as when a process has too many "
                       "open files; close some and connect anew");
    mp_windows_init(&arena->windows);
    arena->usable = true;
    return true;
}

bool mp_arena_open(struct mp_arena *arena, struct mp_channel *channel, struct mp_error *error)
{
    if (!mp_channel_check_process(channel, error))
        return false;
    if (arena->usable)
        return true;
    pthread_mutex_lock(&arena->lock);
    bool usable = arena->usable || make_usable(arena, channel, error);
    pthread_mutex_unlock(&arena->lock);
    return usable;
}

void mp_arena_close(struct mp_arena *arena)
{
    if (arena->usable)
        mp_windows_clear(&arena->windows);
    mp_descriptor_close(&arena->memfd);
    mp_guard_free(arena->guard);
    pthread_mutex_destroy(&arena->lock);
}
