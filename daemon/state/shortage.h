/* How much memory a claim can have, and what to tell it when that is not enough. */
#pragma once

#include "daemon/state/claim.h"

uint64_t shortage_free_bytes(const struct account *account);
/* Whether the kept regions alone leave it no room, or no slot. */
bool shortage_is_kept_out(const struct region *region);
/* Whether it could not fit even if all other clients, and if patient its own, released all. */
bool shortage_is_hopeless(const struct hold *hold, bool is_patient);
void shortage_explain(const struct hold *hold, enum obstacle obstacle, enum mp_code code,
                      struct mp_error *error);
