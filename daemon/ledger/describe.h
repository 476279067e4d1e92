/* The state's objects as records. */
#pragma once

#include "daemon/ledger/records.h"
#include "daemon/state/hold.h"

struct record describe_arena(const struct arena *arena);
struct record describe_client(const struct client *client);
/* These two need the plan to have been given its record's id. */
struct record describe_plan(const struct stored_plan *plan);
struct record describe_region(const struct region *region);
struct record describe_hold(const struct hold *hold);
struct record describe_answer(const struct client *client, const struct answer *answer);

/* Writes all that a restart must bring back, each record after those that it refers to. */
void describe_state(struct mp_writer *writer, const struct state *state);
