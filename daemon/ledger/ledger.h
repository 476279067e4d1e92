/*
 * The ledger: what a new daemon needs to go on where this one stopped. Changes are noted as they
 * happen, and flushed together before anything outside can depend on them: a reply, or pages
 * given back. Without a service manager to hold it, none is kept and all of this does nothing.
 */
#pragma once

#include "daemon/base/supervisor.h"
#include "daemon/ledger/archive.h"
#include "daemon/ledger/journal.h"
#include "daemon/ledger/records.h"
#include "daemon/state/state.h"

struct ledger {
    struct state *state;
    struct supervisor *supervisor;
    struct state_observer of_state;
    struct memory_observer of_memory;
    struct plan_observer of_plans;

    bool active;
    struct journal journal;
    struct archive archive;
    struct mp_writer pending;
    uint64_t snapshot_size;
};

/* Starts from the present state, in its files, or in new ones if the journal's is -1. */
void ledger_start(struct ledger *ledger);
void ledger_note(struct ledger *ledger, struct record record);
void ledger_flush(struct ledger *ledger);
/* Flushes, and starts afresh from a snapshot if the journal has grown. Only between changes. */
void ledger_tidy(struct ledger *ledger);
