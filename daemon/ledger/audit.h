/* Checks that replaying the journal gives the live state. */
#pragma once

#include "daemon/ledger/ledger.h"

/* Slow, and only just after a flush. */
bool ledger_audit(const struct ledger *ledger, struct mp_error *error);
