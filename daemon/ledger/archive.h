/* The plans' encodings, in a file apart from the journal: they are large, so workers write them. */
#pragma once

#include "daemon/memory/pages.h"
#include "daemon/plans/encoded_plan.h"

struct archive {
    int fd; /* -1 if there is no ledger */
    _Atomic uint64_t end;
};

/* What the ledger knows of a stored plan, whose receipt this is. */
struct archived_plan {
    uint64_t at, check;
    uint64_t id; /* of its record; 0 until a region needs one */
};

/* On any thread. Sets `at` and `check`. */
bool archive_add(struct archive *archive, const struct encoded_plan *plan,
                 struct archived_plan *archived, struct mp_error *error);
/* Fills the plan's `wire`. */
bool archive_load(const struct archive *archive, struct encoded_plan *plan,
                  const struct archived_plan *archived, struct mp_error *error);
void archive_remove(const struct archive *archive, struct pager *pager,
                    const struct encoded_plan *plan, const struct archived_plan *archived);
