/* Guard mode: the addresses of released mappings stay inaccessible for a while. */
#pragma once

#include "client/lib/connection/mapping.h"

#include <pthread.h>

enum {
    MP_RETIRED_MAPPINGS = 64
};

struct mp_guard {
    pthread_mutex_t lock;
    struct mp_mapping retired[MP_RETIRED_MAPPINGS];
    size_t retirements;
};

/* NULL if out of memory. */
struct mp_guard *mp_guard_new(void);
void mp_guard_free(struct mp_guard *guard);

/* Takes over a blank mapping, and keeps its addresses from being reused for a while. */
void mp_guard_retire(struct mp_guard *guard, const struct mp_mapping *mapping);
