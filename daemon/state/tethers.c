#include "daemon/state/tethers.h"

#include "daemon/state/state.h"

#include <utlist.h>

static void survey_region(struct region *region)
{
    struct hold *hold;
    DL_FOREACH (region->holds, hold)
        hold->client->is_marked = true;
    DL_FOREACH (region->holds, hold) {
        struct client *maker = client_maker(hold->client);
        hold->is_shadow = maker && (maker->is_marked || hold->client->evicted);
        if (maker && !hold->is_shadow) {
            maker->tethered_count++;
            maker->tethered_bytes += region->size;
        }
    }
    DL_FOREACH (region->holds, hold)
        hold->client->is_marked = false;
    region->is_counted = true;
}

/* It starts from the clients, since few of the regions have tethers. A tether has one hold. */
void tethers_survey(struct state *state)
{
    for (struct client *client = state->clients; client; client = client->hh.next) {
        client->tethered_count = client->tethered_bytes = 0;
        if (client_is_tether(client) && client->holds)
            client->holds->region->is_counted = false;
    }
    for (struct client *client = state->clients; client; client = client->hh.next)
        if (client_is_tether(client) && client->holds && !client->holds->region->is_counted)
            survey_region(client->holds->region);
}
