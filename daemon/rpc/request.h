/* A request, from its arrival until its one reply. */
#pragma once

#include "daemon/rpc/connection.h"

struct request {
    struct connection *connection;
    uint64_t id;
    uint64_t seq; /* or MP_NONE */
    bool needs_client;

    /* Set by a method that answers later. After `abandon`, the work must not touch the request. */
    void (*abandon)(void *work);
    void (*hurry)(void *work); /* or NULL: answers soon, on `cancel` */
    void *work;

    struct request *prev, *next;
};

/* Only one that can last is subject to the limit, so that waits can always be ended. */
struct request *request_new(struct connection *connection, uint64_t id, bool can_last,
                            struct mp_error *error);

/* Starts a reply, and returns the result to fill in before request_reply. */
struct mp_map request_result(const struct request *request, struct reply *reply);

/* These free the request. */
void request_reply(struct request *request, struct reply *reply);
void request_reply_empty(struct request *request);
void request_fail(struct request *request, const struct mp_error *error);
/* Fails a message that has not become a request. */
void request_refuse(struct connection *connection, uint64_t id, const struct mp_error *error);

/* Fails the requests that needed the connection's client. */
void requests_abort_for_client(struct connection *connection, const struct mp_error *error);
/* Abandons all of a closing connection's requests. */
void requests_drop(struct connection *connection);
