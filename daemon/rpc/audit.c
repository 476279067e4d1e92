#include "daemon/rpc/audit.h"

#include "daemon/base/audit.h"

static void add_connection(uint64_t usage[RESOURCE_COUNT], uint64_t *descriptors,
                           const struct connection *connection)
{
    usage[RESOURCE_CONNECTIONS] += !connection->is_spare;
    *descriptors += connection->is_spare;
    usage[RESOURCE_INPUT] += connection->inbox.end - connection->inbox.start;
    for (const struct request *request = connection->requests; request; request = request->next)
        usage[RESOURCE_REQUESTS]++;
    for (const struct reply *reply = connection->outbox.queue; reply; reply = reply->next) {
        usage[RESOURCE_UNSENT] += sizeof *reply + reply->head.capacity;
        *descriptors += reply->counted_descriptors;
    }
}

bool server_audit(const struct server *server, struct mp_error *error)
{
    const struct state *state = server->state;
    uint64_t descriptors = 0, retained_input = 0, charged_for_retained = 0;
    for (const struct account *account = state->accounts; account; account = account->hh.next) {
        uint64_t usage[RESOURCE_COUNT] = {0};
        for (const struct connection *each = server->connections; each; each = each->next)
            if (each->account == account)
                add_connection(usage, &descriptors, each);
        if (!AGREES(account->usage[RESOURCE_CONNECTIONS], usage[RESOURCE_CONNECTIONS]) ||
            !AGREES(account->usage[RESOURCE_REQUESTS], usage[RESOURCE_REQUESTS]) ||
            !AGREES(account->usage[RESOURCE_UNSENT], usage[RESOURCE_UNSENT]))
            return false;
        charged_for_retained += account->usage[RESOURCE_INPUT] - usage[RESOURCE_INPUT];
        for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
            descriptors += account->usage[resource] * descriptors_in(resource);
    }
    for (const struct message *message = server->retained; message; message = message->next)
        retained_input += message->size;
    return AGREES(charged_for_retained, retained_input) && AGREES(state->descriptors, descriptors);
}
