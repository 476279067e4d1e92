/* Finds a running daemon's socket and connects to it. */
#pragma once

#include "client/lib/base/descriptors.h"

#include <sys/un.h>

/*
 * Sets the address and our `end` of the socket. A NULL path means memplan_connect's default.
 * The wait is for a daemon whose backlog is full.
 */
bool mp_dial(const char *path, bool may_wait, struct sockaddr_un *address,
             struct mp_descriptor *end, struct mp_error *error);
/* Never waits. Returns 0 or an errno. */
int mp_redial(const struct sockaddr_un *address, struct mp_descriptor *end);

/* NULL if the variable is unset or empty, or the process is more privileged than its user. */
const char *mp_environment(const char *name);
