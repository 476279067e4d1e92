/* Turns what the state, the memory and the plans report into notes and stored descriptors. */
#pragma once

#include "daemon/ledger/ledger.h"

/* Makes the ledger their observer. Its notes count from ledger_start. */
void ledger_observe(struct ledger *ledger);
