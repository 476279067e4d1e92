#include "daemon/methods/lifeline_reply.h"

#include "daemon/base/allocate.h"

struct handover {
    struct job job;
    struct request *request; /* NULL once abandoned */
    struct client *client;   /* it cannot end while the reply holds its lifeline */
    struct reply reply;
};

/* Closing the lifeline's far end ends the client that nobody was told of. */
static void abandon(void *work)
{
    struct handover *self = work;
    self->request->connection->is_handing_over = false;
    self->request = NULL;
    reply_clear(&self->reply);
}

static void finish(struct job *job)
{
    struct handover *self = CONTAINER_OF(job, struct handover, job);
    if (self->request) {
        self->request->connection->is_handing_over = false;
        client_record(self->client);
        request_reply(self->request, &self->reply);
    }
    free(self);
}

void handover_start(struct request *request, struct client *client, struct reply *reply)
{
    struct connection *connection = request->connection;
    struct handover *self = must_allocate(sizeof *self);
    *self = (struct handover){{.finish = finish}, request, client, *reply};
    request->work = self;
    request->abandon = abandon;
    connection->is_handing_over = true;
    if (connection->daemon->supervisor.present)
        supervisor_await(&connection->daemon->supervisor, &self->job);
    else
        finish(&self->job);
}
