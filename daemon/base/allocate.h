/* The daemon's own small records. */
#pragma once

#include <stdlib.h>
#include <uv.h>

/*
 * Zeroed memory; ends the daemon if there is none. Whatever a client
 * chooses the size of is allocated where failure can be answered.
 */
void *must_allocate(size_t size) __attribute__((returns_nonnull, malloc));

/* A timer that can outlive its owner, as libuv needs until the loop's next turn. */
uv_timer_t *timer_new(uv_loop_t *loop, void *data);
void timer_start_deadline(uv_timer_t *timer, uv_timer_cb action, uint64_t milliseconds);
/* Stops it at once. Accepts NULL. */
void timer_free(uv_timer_t *timer);
