/* The listening socket, and the lock file that says a daemon owns its path. */
#pragma once

#include "daemon/rpc/server.h"

#include <sys/un.h>

struct listener {
    struct server *server;
    int fd, lock_fd;
    struct sockaddr_un address;
    char lock_path[sizeof(struct sockaddr_un) + sizeof ".lock"];
    uv_poll_t poll;
    uv_timer_t pause;
};

/* Takes over `inherited`, or if that is -1 makes a socket with that path and mode. */
bool listener_open(struct listener *listener, struct server *server, int inherited,
                   const char *path, mode_t mode, struct mp_error *error);
/* Removes the socket and its lock file, unless the service manager made it. */
void listener_unlink(const struct listener *listener);
