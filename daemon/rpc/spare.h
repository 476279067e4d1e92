/*
 * The way out for a uid that is at its limit of connections. It gets a few spare ones, which serve
 * only to find the process that has the others, and to evict it.
 */
#pragma once

#include "daemon/rpc/connection.h"

/*
 * Makes a new connection a spare one, unless its uid may have none at all. The caller closes
 * `displaced`, the uid's oldest in `all` or NULL, so that idle ones never block the way.
 */
bool spare_take(struct connection *connection, struct connection *all,
                struct connection **displaced);
void spare_give_back(struct connection *connection);

/* Whether it takes a place that its uid lacks, and is another's that the asker may close. */
bool connection_is_in_the_way(const struct connection *connection, const struct connection *asker);
