/* A group: regions of one arena that take turns in a fixed number of slots. */
#pragma once

#include "daemon/state/catalog.h"

struct group {
    struct catalog *catalog;
    uint64_t slots;
    struct tally tally; /* each placed region has a slot */
    uint64_t promised; /* while the queue is gone through: slots of those who wait for the budget */
    size_t references; /* regions, with a slot or waiting for one */
    UT_hash_handle hh;
    char name[];
};

/* A new reference to the group, which is made if need be. All its users must agree on the slots. */
struct group *group_join(struct catalog *catalog, const char *name, uint64_t slots,
                         struct mp_error *error);
void group_leave(struct group *group);
