/* Finds a running daemon's socket and connects to it. */
#pragma once

#include "client/lib/base/descriptors.h"

#include <sys/un.h>

/* Sets the address and descriptors->socket. A NULL path means the default that memplan_connect
 * describes. */
bool mp_dial(const char *path, struct sockaddr_un *address, struct mp_descriptors *descriptors,
             struct mp_error *error);
/* Never waits. Returns 0 or an errno. */
int mp_redial(const struct sockaddr_un *address, struct mp_descriptors *descriptors);

/* NULL if the variable is unset or empty, or the process is more privileged than its user. */
const char *mp_environment(const char *name);
