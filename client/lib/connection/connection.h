/*
 * A connection: its channel, its arena, and its private daemon if it has one.
 *
 * Each descriptor has one owner at a time. One that comes with a reply is the inbox's until the
 * reply is whole, then the call's, and is closed with the call unless its last owner has taken it.
 *
 *                 last owner   a resume      a forked child   closed
 *     socket      channel      replaces it   closes it        with the connection
 *     lifeline    channel      keeps it      closes it        with the connection, once unmapped
 *     memfd       arena        keeps it      closes it        with the connection
 *     tether      region       keeps it      keeps it         with the region, once unmapped
 *
 * A break only shuts the socket down. The next dial, which waits until nobody reads or sends,
 * closes it and empties the inbox. The connection ends with its last reference.
 */
#pragma once

#include "client/lib/connection/arena.h"
#include "client/lib/transport/channel.h"
#include "memplan.h"

#include <sys/types.h>

/* Holds that have ended here, of which the daemon has yet to hear. */
struct mp_late_releases {
    atomic_size_t count;
    _Atomic(struct mp_late_release *) newest;
};

struct memplan_connection {
    atomic_size_t references; /* the user's, each region's and each call's */
    atomic_uint requests;     /* those that the user polls */
    bool knows_patient;       /* the daemon does, which one of release 0.1.0 does not */
    struct mp_late_releases late;
    struct mp_channel channel;
    struct mp_arena arena;
    pid_t private_daemon; /* or 0 */
};

memplan_connection *mp_connection_ref(memplan_connection *connection);
void mp_connection_unref(memplan_connection *connection);

/* As mp_channel_begin and mp_channel_call. */
void mp_begin(memplan_connection *connection, struct mp_call *call, const char *method);
/* For the methods that must take effect once, however often they are sent. */
void mp_begin_sequenced(memplan_connection *connection, struct mp_call *call, const char *method);
bool mp_perform(memplan_connection *connection, struct mp_call *call, struct mp_error *error);
