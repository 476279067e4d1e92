/* A child mempland that serves one connection and exits when that closes. */
#pragma once

#include "client/lib/base/descriptors.h"

#include <sys/types.h>

/* The program that a NULL path means in memplan_connect_private. */
const char *mp_private_daemon_program(void);
/* Sets our `end` of the socket, and `pid`. */
bool mp_private_daemon_start(const char *program, struct mp_descriptor *end, pid_t *pid,
                             struct mp_error *error);
/* Blocks until it has exited, so close the socket first. */
void mp_private_daemon_reap(pid_t pid);
