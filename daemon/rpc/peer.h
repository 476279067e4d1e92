/* Asks the kernel who is at the other end of a socket. */
#pragma once

#include "daemon/state/access.h"

/* As of the peer's connect. The caller frees `gids`. */
bool peer_identify(struct peer *peer, int socket);
