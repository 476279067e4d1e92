#include "daemon/methods/lifeline_reply.h"

#include "daemon/base/allocate.h"
#include "daemon/state/lifeline.h"

struct lifeline_reply {
    struct job job;
    struct request *request; /* NULL once abandoned */
    struct client *client;   /* it cannot end while the reply holds its lifeline */
    struct reply reply;
};

/* Closing the lifeline's far end ends the client that nobody was told of. */
static void abandon(void *work)
{
    struct lifeline_reply *self = work;
    self->request->connection->is_paused = false;
    self->request = NULL;
    reply_clear(&self->reply);
}

static void finish(struct job *job)
{
    struct lifeline_reply *self = CONTAINER_OF(job, struct lifeline_reply, job);
    if (self->request) {
        self->request->connection->is_paused = false;
        client_confirm(self->client);
        request_reply(self->request, &self->reply);
    }
    free(self);
}

void reply_with_lifeline(struct request *request, struct client *client, struct reply *reply)
{
    struct connection *connection = request->connection;
    struct lifeline_reply *self = must_allocate(sizeof *self);
    *self = (struct lifeline_reply){{.finish = finish}, request, client, *reply};
    request->work = self;
    request->abandon = abandon;
    connection->is_paused = true;
    if (connection->ledger->supervisor->present)
        supervisor_await(connection->ledger->supervisor, &self->job);
    else
        finish(&self->job);
}
