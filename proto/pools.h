/* Pools: memories with addresses of their own, among which a plan may share out its buffers. */
#pragma once

#include "proto/error.h"
#include "proto/limits.h"

#define MP_MAX_POOLS 16
#define MP_MAX_POOL_NAME 32
#define MP_NO_POOL UINT8_MAX

#define MP_POOLS_ARE_NOT_RESERVED \
    "a plan with pools cannot be reserved, since a region is one memory; plan it without pools"

struct mp_pool {
    char name[MP_MAX_POOL_NAME + 1];
    uint64_t capacity; /* or MP_NONE */
};

/* The fastest first. All zero is no pools. */
struct mp_pools {
    size_t count;
    struct mp_pool items[MP_MAX_POOLS];
};

/* A name is letters, digits and _, and distinct even in capitals, since it may become a macro. */
bool mp_pools_add(struct mp_pools *pools, const char *name, size_t length, uint64_t capacity,
                  struct mp_error *error);
/* The index of the pool of exactly that name, or MP_NO_POOL. */
uint8_t mp_pools_find(const struct mp_pools *pools, const char *name, size_t length);
