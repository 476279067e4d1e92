/* What a ledger's records come to, checked so that restoring it cannot go wrong. It touches
 * nothing. */
#pragma once

#include "daemon/ledger/records.h"

#include <uthash.h>

struct entry {
    struct record record;
    size_t users;      /* a region's holds, a plan's regions, an arena's regions and clients */
    size_t live_holds; /* of a region */
    void *restored;    /* for the caller */
    UT_hash_handle hh;
};

/* Its texts point into the bytes that it was read from. */
struct replay {
    struct entry *entries;  /* by id, and each after those that it refers to */
    struct entry **regions; /* those that are held or kept, by arena and then base */
    size_t region_count;
    struct record *answers; /* oldest first; some are of clients that have ended */
    size_t answer_count, answer_capacity;
    uint64_t last_id;
};

/* Call replay_clear afterwards, even on failure. */
bool replay_read(struct replay *replay, const char *bytes, size_t size, struct mp_error *error);
void replay_clear(struct replay *replay);

/* NULL unless there is one of that kind. */
struct entry *replay_find(const struct replay *replay, enum record_kind kind, uint64_t id);
