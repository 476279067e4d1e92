/* Guard mode: the arena is mapped inaccessible, and only what is held is opened up. */
#pragma once

#include "client/lib/connection/mapping.h"
#include "proto/error.h"

#include <pthread.h>

enum {
    MP_RETIRED_MAPPINGS = 64
};

struct mp_guard {
    pthread_mutex_t lock;
    void *held; /* a tsearch tree of ranges */
    struct mp_mapping retired[MP_RETIRED_MAPPINGS];
    size_t retirements;
};

/* NULL if out of memory. */
struct mp_guard *mp_guard_new(void);
void mp_guard_free(struct mp_guard *guard);

/* Counted, as a region can be held twice. Held ranges are equal or disjoint, and not empty. */
bool mp_guard_expose(struct mp_guard *guard, char *bytes, size_t size, struct mp_error *error);
void mp_guard_hide(struct mp_guard *guard, char *bytes);
/* Takes over a blank mapping, and keeps its addresses from being reused for a while. */
void mp_guard_retire(struct mp_guard *guard, const struct mp_mapping *mapping);
