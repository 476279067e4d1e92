/* A request, from its arrival until its one reply. */
#pragma once

#include "daemon/rpc/connection.h"
#include "proto/reader.h"

struct request {
    struct connection *connection;
    uint64_t id;
    uint64_t seq; /* or MP_NONE */
    bool needs_client;

    /* Set by a method that answers later. After `abandon`, the work must not touch the request. */
    void (*abandon)(void *work);
    void (*hurry)(void *work); /* or NULL: answers soon, on `cancel` or at the deadline */
    void *work;
    uv_timer_t *deadline;

    struct request *prev, *next;
};

/* Only one that can last is subject to the limit, so that waits can always be ended. */
struct request *request_new(struct connection *connection, uint64_t id, bool can_last,
                            struct mp_error *error);

/* Does nothing if it has a deadline already. */
void request_set_deadline(struct request *request, uint64_t milliseconds);

/* Starts a reply, and returns the result to fill in before request_reply. */
struct mp_map request_result(const struct request *request, struct reply *reply);
/* Ends the result with a plan's summary and an excerpt of it. */
void reply_add_plan(struct reply *reply, struct mp_map *result, struct stored_plan *plan,
                    const struct verdict *verdict, struct excerpt excerpt);

/* These free the request. */
void request_reply(struct request *request, struct reply *reply);
void request_reply_empty(struct request *request);
void request_fail(struct request *request, const struct mp_error *error);

/* Fails the requests that needed the connection's client. */
void requests_abort_for_client(struct connection *connection, const struct mp_error *error);
/* Abandons all of a closing connection's requests. */
void requests_drop(struct connection *connection);
