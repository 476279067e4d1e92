/* Hands each message to its method. */
#pragma once

#include "daemon/rpc/connection.h"

/* Takes the message over. Returns false if it is not a request. */
bool dispatch(struct connection *connection, struct message *message);
/* Answers with the error, if the bytes begin like a request. */
void dispatch_refusal(struct connection *connection, const char *bytes, size_t size,
                      const struct mp_error *error);
/* Writes the methods' names as an array. */
void dispatch_put_methods(struct mp_writer *writer);
