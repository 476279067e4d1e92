#include "daemon/state/name_wait.h"

#include "daemon/base/allocate.h"
#include "daemon/state/answer.h"
#include "daemon/state/claim.h"
#include "daemon/state/client.h"

#include <utlist.h>

struct name_wait {
    struct request *request;
    struct client *client;
    struct stored_plan *plan;
    struct terms terms; /* its strings are those below */
    char name[MP_MAX_NAME_BYTES], group[MP_MAX_NAME_BYTES];
    struct name_wait *prev, *next;
};

static bool must_wait(const struct request *request, const struct stored_plan *plan,
                      const struct terms *terms)
{
    const struct region *region = region_find(request->connection->client->arena, terms->name);
    return region ? !region_is_visible(region) : !plan;
}

/* A holder that waits for a queued region lends it its right to pass, or all three would stall. */
static void lend_right_to_pass(const struct name_wait *self)
{
    struct region *region = region_find(self->client->arena, self->terms.name);
    if (region && region->state == REGION_WAITING && !region->is_awaited &&
        self->client->held_count > 0)
        region->is_awaited = region->arena->daemon->room_changed = true;
}

static bool go_on(struct request *request, struct stored_plan *plan, const struct terms *terms,
                  struct mp_error *error)
{
    struct client *client = request->connection->client;
    struct region *region = region_find(client->arena, terms->name);
    if (!region)
        return reservation_start(request, plan, terms, error);
    if (plan && (region->state != REGION_PUBLISHED || strcmp(region->plan->id, plan->id) != 0))
        return mp_fail(
            error, MP_EXISTS, "the region named %s %s; remove it, or choose another name",
            mp_quote(region->name).text,
            region->state == REGION_PUBLISHED ? "has a different plan" : "is not a published one");
    struct hold *hold = hold_take(client, region, error);
    if (hold)
        answer_with_hold(request, plan ? EFFECT_RESERVE : EFFECT_ATTACH, hold);
    return hold != NULL;
}

static void explain(const struct stored_plan *plan, const struct terms *terms,
                    struct mp_error *error)
{
    struct mp_quoted name = mp_quote_bytes(terms->name.ptr, terms->name.size);
    bool waited = terms->wait_ms > 0;
    if (plan)
        mp_error_set(error, MP_TIMEOUT, MP_NO_INDEX, "another client is still filling %s",
                     name.text);
    else
        mp_error_set(error, waited ? MP_TIMEOUT : MP_NOT_FOUND, MP_NO_INDEX,
                     "%sno region is named %s", waited ? "the wait has ended: " : "", name.text);
}

static void unlist(struct name_wait *self)
{
    struct connection *connection = self->request->connection;
    DL_DELETE(connection->daemon->name_waits, self); // NOLINT(clang-analyzer-core.NullDereference)
    self->client->waiting--;
}

static void name_wait_free(struct name_wait *self)
{
    plan_unref(self->plan);
    free(self);
}

static void abandon(void *work)
{
    unlist(work);
    name_wait_free(work);
}

static void stop_waiting(void *work)
{
    struct name_wait *self = work;
    struct request *request = self->request;
    struct mp_error error;
    explain(self->plan, &self->terms, &error);
    abandon(self);
    request_fail(request, &error);
}

bool name_wait_start(struct request *request, struct stored_plan *plan, const struct terms *terms,
                     struct mp_error *error)
{
    if (!must_wait(request, plan, terms))
        return go_on(request, plan, terms, error);
    if (terms->wait_ms == 0) {
        explain(plan, terms, error);
        return false;
    }
    struct connection *connection = request->connection;
    struct name_wait *self = must_allocate(sizeof *self);
    *self = (struct name_wait){request, connection->client, plan_ref(plan), *terms};
    self->terms.name.ptr = memcpy(self->name, terms->name.ptr, terms->name.size);
    if (terms->group.ptr)
        self->terms.group.ptr = memcpy(self->group, terms->group.ptr, terms->group.size);
    DL_APPEND(connection->daemon->name_waits, self);
    self->client->waiting++;
    request->work = self;
    request->abandon = abandon;
    request->hurry = stop_waiting;
    request_set_deadline(request, terms->wait_ms);
    lend_right_to_pass(self);
    return true;
}

void name_waits_advance(struct daemon *daemon)
{
    struct name_wait *self, *following;
    DL_FOREACH_SAFE (daemon->name_waits, self, following) {
        if (must_wait(self->request, self->plan, &self->terms)) {
            lend_right_to_pass(self);
            continue;
        }
        struct mp_error error;
        unlist(self);
        if (!go_on(self->request, self->plan, &self->terms, &error))
            request_fail(self->request, &error);
        name_wait_free(self);
    }
}
