/* What a problem that is being built says about pools. */
#pragma once

#include "proto/names.h"
#include "proto/pools.h"
#include "proto/writer.h"

struct mp_pool_wish {
    uint64_t accesses; /* or MP_NONE */
    size_t mention;    /* of the pool that it must lie in, or MP_NO_INDEX */
};

/* All zero is empty. A graph keeps its tensors' wishes with their other keys. */
struct mp_pool_draft {
    struct mp_pools pools;
    struct mp_names mentions;    /* the daemon resolves them */
    struct mp_pool_wish *wishes; /* per buffer, up to the last that has one */
    size_t wish_count, wish_capacity;
};

void mp_pool_draft_clear(struct mp_pool_draft *draft);
/* A buffer's wish, to be changed. NULL if out of memory. */
struct mp_pool_wish *mp_pool_draft_wish(struct mp_pool_draft *draft, size_t index);
/* Writes the protocol's `pools`. */
void mp_put_pools(struct mp_writer *writer, const struct mp_pools *pools);
/* Adds `pool` and `accesses` to the protocol's `buffers`, if they can have an effect. */
void mp_put_pool_columns(struct mp_map *buffers, const struct mp_pool_draft *draft, size_t count);
