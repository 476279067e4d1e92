/* `plan` and `verify`. */
#include "daemon/methods/methods.h"

#include "daemon/base/allocate.h"
#include "daemon/methods/plan_reply.h"
#include "daemon/plans/plan_ticket.h"

/* It outlasts its request, since a worker may be reading the message. */
struct planning_request {
    struct plan_ticket ticket;
    struct request *request; /* NULL once abandoned */
    struct server *server;
    struct account *account;
    struct message message;
};

static void answer(struct plan_ticket *ticket, struct stored_plan *plan,
                   const struct verdict *verdict, const struct mp_error *error)
{
    struct planning_request *self = CONTAINER_OF(ticket, struct planning_request, ticket);
    if (self->request && plan) {
        struct reply reply;
        struct mp_map result = request_result(self->request, &reply);
        reply_add_plan(&reply, &result, plan, verdict, plan->encoded.for_plan);
        request_reply(self->request, &reply);
    } else if (self->request) {
        request_fail(self->request, error);
    }
}

static void release(struct plan_ticket *ticket)
{
    struct planning_request *self = CONTAINER_OF(ticket, struct planning_request, ticket);
    server_drop_message(self->server, &self->message, self->account);
    free(self);
}

/* A client that is not reading gets none, so notifications never pile up. */
static void notify_progress(struct plan_ticket *ticket, uint64_t peak, uint64_t bound,
                            uint64_t elapsed_ms)
{
    const struct request *request = CONTAINER_OF(ticket, struct planning_request, ticket)->request;
    if (request->connection->outbox.queue)
        return;
    struct reply notification = {0};
    struct mp_map params = mp_put_notification(&notification.head, "progress");
    mp_put_number(mp_key(&params, "id"), request->id);
    mp_put_number(mp_key(&params, "peak"), peak);
    mp_put_number(mp_key(&params, "bound"), bound);
    mp_put_number(mp_key(&params, "elapsed_ms"), elapsed_ms);
    connection_send(request->connection, &notification);
}

static void hurry(void *work)
{
    struct planning_request *self = work;
    plan_ticket_hurry(&self->ticket);
}

static void abandon(void *work)
{
    struct planning_request *self = work;
    self->request = NULL;
    plan_ticket_abandon(&self->ticket);
}

static struct plan_ticket *ticket_for(struct request *request, struct message *message,
                                      size_t params_at)
{
    struct planning_request *self = must_allocate(sizeof *self);
    *self = (struct planning_request){
        {message->bytes + params_at, message->size - params_at, answer, notify_progress, release},
        request,
        request->connection->server,
        request->connection->account,
    };
    server_retain_message(self->server, &self->message, message);
    request->work = self;
    request->abandon = abandon;
    return &self->ticket;
}

void method_plan(struct request *request, struct message *message, size_t params_at)
{
    request->hurry = hurry;
    plan_ticket_solve(ticket_for(request, message, params_at),
                      &request->connection->account->plans);
}

void method_verify(struct request *request, struct message *message, size_t params_at)
{
    plan_ticket_verify(ticket_for(request, message, params_at),
                       &request->connection->account->plans);
}
