/* Asks the kernel who is at the other end of a socket. */
#pragma once

#include "daemon/base/machine.h"
#include "daemon/state/access.h"

/* As of the peer's connect, without the groups that are not mapped. The caller frees `gids`. */
bool peer_identify(struct peer *peer, int socket, const struct unmapped_ids *unmapped);
