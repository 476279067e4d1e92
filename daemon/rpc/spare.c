#include "daemon/rpc/spare.h"

enum {
    SPARES_PER_UID = 4
};

bool spare_take(struct connection *connection, struct connection *all,
                struct connection **displaced)
{
    struct account *account = connection->account;
    if (account_limit(account, RESOURCE_CONNECTIONS) == 0)
        return false;
    connection->is_spare = true;
    account->state->descriptors++;
    struct connection *oldest = ++account->spare_connections > SPARES_PER_UID ? all : NULL;
    while (oldest && !(oldest->is_spare && oldest->account == account))
        oldest = oldest->next;
    *displaced = oldest;
    return true;
}

void spare_give_back(struct connection *connection)
{
    connection->is_spare = false;
    connection->account->spare_connections--;
    connection->account->state->descriptors--;
}

bool connection_is_in_the_way(const struct connection *connection, const struct connection *asker)
{
    struct mp_error error;
    return connection != asker && !connection->is_spare &&
           (asker->peer.uid == 0 || asker->account == connection->account) &&
           !account_allows(connection->account, RESOURCE_CONNECTIONS, 1, &error);
}
