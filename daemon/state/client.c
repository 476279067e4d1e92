#include "daemon/state/client.h"

#include "daemon/base/observer.h"

struct client *client_find(const struct account *account, const char *token, size_t length)
{
    struct client *client;
    HASH_FIND(hh, account->state->clients, token, length, client);
    return client && client->account == account && !client_is_tether(client) ? client : NULL;
}

bool client_check_standing(const struct client *client, struct mp_error *error)
{
    return !client->evicted ||
           mp_fail(
               error, MP_DENIED,
               "this client was evicted, and its regions have lost their contents; connect anew");
}

bool client_has_lifeline(const struct client *client)
{
    return client->lifeline.data != NULL;
}

struct client *client_maker(const struct client *client)
{
    return client_is_tether(client)
               ? client_find(client->account, client->parent_token, strlen(client->parent_token))
               : NULL;
}

bool client_is_shadow(const struct client *client)
{
    return client_maker(client) != NULL;
}

void client_remember(struct client *client, const struct answer *answer)
{
    if (answer->seq == MP_NONE)
        return;
    answers_add(&client->answers, answer);
    NOTIFY(client->account->state->observer, answered, client, answer);
}
