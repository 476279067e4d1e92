/* A group: regions of one arena that take turns in a fixed number of slots. */
#pragma once

#include "proto/reader.h"

#include <uthash.h>

struct arena;

struct group {
    struct arena *arena;
    uint64_t slots;
    uint64_t out;      /* regions that have a slot */
    uint64_t kept;     /* those of them that are kept */
    uint64_t promised; /* while the queue is gone through: slots of those who wait for the budget */
    size_t references; /* regions, with a slot or waiting for one */
    UT_hash_handle hh;
    char name[];
};

/* A new reference to the group, which is made if need be. All who use it must agree on the slots.
 */
struct group *group_join(struct arena *arena, msgpack_object_str name, uint64_t slots,
                         struct mp_error *error);
void group_leave(struct group *group);
