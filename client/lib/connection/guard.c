#include "client/lib/connection/guard.h"

#include <stdlib.h>

struct mp_guard *mp_guard_new(void)
{
    struct mp_guard *guard = malloc(sizeof *guard);
    if (guard)
        *guard = (struct mp_guard){.lock = PTHREAD_MUTEX_INITIALIZER};
    return guard;
}

void mp_guard_free(struct mp_guard *guard)
{
    if (!guard)
        return;
    for (size_t i = 0; i < MP_RETIRED_MAPPINGS; i++)
        mp_mapping_close(&guard->retired[i]);
    pthread_mutex_destroy(&guard->lock);
    free(guard);
}

void mp_guard_retire(struct mp_guard *guard, const struct mp_mapping *mapping)
{
    pthread_mutex_lock(&guard->lock);
    struct mp_mapping *oldest = &guard->retired[guard->retirements++ % MP_RETIRED_MAPPINGS];
    mp_mapping_close(oldest);
    *oldest = *mapping;
    pthread_mutex_unlock(&guard->lock);
}
