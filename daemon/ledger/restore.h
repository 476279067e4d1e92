/* Takes up where the last daemon stopped, from what the service manager kept. */
#pragma once

#include "daemon/ledger/ledger.h"

/* Then starts the ledger. If the old one is unusable, says so and lets go of the old arenas. */
void restore_and_start_ledger(struct ledger *ledger);
