/* Gives an extent its pages. If the machine is short, the warm ones make room first. */
#pragma once

#include "daemon/memory/arena.h"

struct commit;
/* `error` is NULL on success. The commit is gone afterwards. */
typedef void commit_callback(void *context, const struct mp_error *error);

/* `work` has the fields from `at` to `header`. Calls `done` in a later turn of the loop. */
struct commit *commit_start(struct arena *arena, const struct page_job *work, commit_callback *done,
                            void *context);
/* `done` is not called. The extent may be returned at once, since the pager keeps the order. */
void commit_abandon(struct commit *commit);
