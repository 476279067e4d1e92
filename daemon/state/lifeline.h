/* A client's life. It outlives its connections, and ends when its lifeline hangs up. */
#pragma once

#include "daemon/state/client.h"

/*
 * Gives the caller the other end of the lifeline. With a parent (else NULL), the new client is a
 * tether: nobody speaks for it, and a forked child can inherit its lifeline.
 */
struct client *client_new(struct account *account, struct catalog *catalog, pid_t pid,
                          const struct client *parent, int *far_end, struct mp_error *error);
/* Fills in `command` from `pid`, if the process can be seen. */
void client_read_command(struct client *client);
/* Just before its process gets the lifeline. Until then a restart would forget it. */
void client_confirm(struct client *client);
/* Takes in one from before a restart. False if its lifeline is lost, so that it never ends. */
bool client_adopt(struct client *client, int lifeline);
void client_evict(struct client *client);
