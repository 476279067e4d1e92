/*
 * The ledger: what a new daemon needs to go on where this one stopped. Changes are noted as they
 * happen, and committed together before anything outside can depend on them: a reply, or pages
 * given back. Without a service manager to hold it, none is kept and all of this does nothing.
 */
#pragma once

#include "daemon/ledger/archive.h"
#include "daemon/ledger/journal.h"

struct answer;
struct arena;
struct client;
struct hold;
struct region;

struct ledger {
    bool active;
    struct journal journal;
    struct archive archive;
    struct mp_writer pending;
    uint64_t snapshot_size;
    uint64_t generation; /* counts snapshots */
};

/* Starts keeping the ledger in these files, or with -1 in new ones, from the daemon's present
 * state. */
void ledger_start(struct daemon *daemon, struct journal journal, int archive_fd);

/* Each notes the thing as it is now. */
void ledger_arena(const struct arena *arena);
void ledger_client(const struct client *client);
void ledger_region(const struct region *region);
void ledger_hold(const struct hold *hold);
void ledger_answer(const struct client *client, const struct answer *answer);
/* Ignores the id 0. */
void ledger_end(struct ledger *ledger, uint64_t id);

void ledger_commit(struct ledger *ledger);
/* Commits, and starts afresh from a snapshot if the journal has grown. Only between changes. */
void ledger_tidy(struct daemon *daemon);
