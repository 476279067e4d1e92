/* Adds what it can to one pool that has a limit, with a way back if the selection does not pack. */
#pragma once

#include "daemon/planner/pools/choosing.h"

struct effort {
    uint64_t budget; /* for the first selection */
    unsigned rounds; /* of selecting and packing */
    unsigned thrift; /* for each packing */
};

/* The trial has the items that must lie in the pool, packed. Those without a pool may join them. */
bool admit_items(struct choosing *choosing, uint8_t pool, struct effort effort,
                 struct mp_error *error);
