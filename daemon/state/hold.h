/* A hold: one client's right to a region's bytes. */
#pragma once

#include "daemon/state/client.h"
#include "daemon/state/region.h"

struct hold {
    uint64_t id;
    struct client *client;
    struct region *region;
    bool confirmed;           /* the client has been told of it */
    bool is_shadow;           /* see tethers_survey */
    struct hold *prev, *next; /* of the region */
    UT_hash_handle hh;        /* of the client */
};

struct hold *hold_take(struct client *client, struct region *region, struct mp_error *error);
/* Brings one back after a restart. */
void hold_adopt(uint64_t id, struct client *client, struct region *region);
void hold_confirm(struct hold *hold);
/* Only a confirmed one. */
struct hold *hold_find(const struct client *client, uint64_t id, struct mp_error *error);
void hold_release(struct hold *hold);
/* Once the client is evicted: its holds no longer keep their regions. */
void holds_forfeit(struct client *client);
