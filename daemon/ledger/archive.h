/* The plans' encodings, in a file apart from the journal: they are large, and are written off the
 * loop. */
#pragma once

#include "daemon/plans/plan_encoder.h"

struct daemon;

struct archive {
    int fd; /* -1 if there is no ledger */
    _Atomic uint64_t end;
};

/* On any thread. Sets the plan's `archived`. */
bool archive_add(struct archive *archive, struct stored_plan *plan, struct mp_error *error);
/* Fills the plan's `encoded` from where `archived` says. */
bool archive_load(const struct archive *archive, struct stored_plan *plan, struct mp_error *error);
/* Frees the plan, and its pages in the archive. Accepts NULL. */
void archive_discard(struct daemon *daemon, struct stored_plan *plan);
