/*
 * How tethers are shown while their maker lives. One is left out if the maker holds its region as
 * well, and else counts as the maker's hold, as for memory that is shared by content.
 */
#pragma once

#include "daemon/state/hold.h"

/* Sets each hold's `is_shadow`, and what the functions below give, until the next change to a
 * client or a hold. */
void tethers_survey(struct state *state);

static inline uint64_t client_shown_count(const struct client *client)
{
    return client->held_count + client->tethered_count;
}

static inline uint64_t client_shown_bytes(const struct client *client)
{
    return (client->evicted ? 0 : client->held_bytes) + client->tethered_bytes;
}
