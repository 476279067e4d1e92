/* Threads that work through numbered tasks together, one round after another. */
#pragma once

#include <stddef.h>

struct team;

typedef void team_task(void *context, size_t index);

/* The caller's thread is one of `threads`. Fewer start if the system refuses. NULL when out of
 * memory. */
struct team *team_new(unsigned threads, team_task *task, void *context);
void team_free(struct team *team);

/* Starts the tasks 0 to count - 1 in that order, and returns when all have ended. */
void team_run(struct team *team, size_t count);
