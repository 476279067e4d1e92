/* Finds a running daemon's socket and connects to it. */
#pragma once

#include "client/lib/descriptors.h"

/* Sets descriptors->socket. A NULL path means the default that memplan_connect describes. */
bool mp_dial(const char *path, struct mp_descriptors *descriptors, struct mp_error *error);

/* NULL if the variable is unset or empty, or the process is more privileged than its user. */
const char *mp_environment(const char *name);
