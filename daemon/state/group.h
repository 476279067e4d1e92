/* A group: regions of one arena that take turns in a fixed number of slots. */
#pragma once

#include "daemon/state/catalog.h"

struct group {
    struct catalog *catalog;
    uint64_t slots;
    struct tally tally;   /* each placed region has a slot */
    struct claim *claims; /* queued, in order of arrival */
    uint64_t promised;    /* slots of those of them that wait for the budget */
    bool is_stirred;
    struct group *prev, *next; /* among the stirred */
    size_t references;         /* regions, with a slot or waiting for one */
    UT_hash_handle hh;
    char name[];
};

/* A new reference to the group, which is made if need be. All its users must agree on the slots. */
struct group *group_join(struct catalog *catalog, const char *name, uint64_t slots,
                         struct mp_error *error);
void group_leave(struct group *group);
/* Has its claims looked at again, before the loop sleeps. */
void group_stir(struct group *group);
void group_calm(struct group *group);

static inline bool group_is_full(const struct group *group)
{
    return group->tally.placed_count >= group->slots;
}
