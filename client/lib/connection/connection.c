#include "client/lib/connection/connection.h"

#include "client/lib/base/errors.h"
#include "client/lib/transport/dial.h"
#include "client/lib/transport/private_daemon.h"
#include "proto/numbers.h"

#include <limits.h>
#include <stdlib.h>

const char *memplan_version(void)
{
    return PACKAGE_VERSION;
}

static memplan_connection *new_connection(struct mp_error *error)
{
    if (!mp_watch_forks(error))
        return NULL;
    memplan_connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        mp_fail_allocation(error);
        return NULL;
    }
    mp_channel_init(&connection->channel);
    connection->arena = (struct mp_arena){.lock = PTHREAD_MUTEX_INITIALIZER};
    atomic_init(&connection->references, 1);
    return connection;
}

memplan_connection *mp_connection_ref(memplan_connection *connection)
{
    atomic_fetch_add(&connection->references, 1);
    return connection;
}

void mp_connection_unref(memplan_connection *connection)
{
    if (!connection || atomic_fetch_sub(&connection->references, 1) > 1)
        return;
    bool forked = mp_channel_is_inherited(&connection->channel);
    if (!forked)
        mp_arena_close(&connection->arena);
    else if (connection->arena.usable)
        mp_windows_forget(&connection->arena.windows);
    mp_channel_clear(&connection->channel);
    if (!forked && connection->private_daemon)
        mp_private_daemon_reap(connection->private_daemon);
    free(connection);
}

void mp_begin(memplan_connection *connection, struct mp_call *call, const char *method)
{
    mp_channel_begin(&connection->channel, call, method);
}

void mp_begin_sequenced(memplan_connection *connection, struct mp_call *call, const char *method)
{
    mp_begin(connection, call, method);
    mp_put_number(mp_param(call, "seq"), call->id);
}

bool mp_perform(memplan_connection *connection, struct mp_call *call, struct mp_error *error)
{
    /* The reference keeps a child forked meanwhile from freeing a half-changed inbox. */
    bool succeeded = mp_channel_call(&mp_connection_ref(connection)->channel, call, error);
    mp_connection_unref(connection);
    return succeeded;
}

static bool greet(memplan_connection *connection, struct mp_error *error)
{
    MP_AUTO_CALL struct mp_call call = {0};
    const struct mp_field fields[] = {{"patient", MP_FLAG, &connection->knows_patient}, {0}};
    mp_begin(connection, &call, "hello");
    return mp_channel_call(&connection->channel, &call, error) &&
           mp_call_check_version(&call, error) && mp_call_read(&call, fields, error);
}

static bool dial(struct mp_channel *channel, const char *path, uint64_t limit_ms,
                 struct mp_error *error)
{
    channel->limit_ms = limit_ms > INT_MAX ? 0 : (unsigned)larger(limit_ms, 1);
    return mp_dial(path, channel->limit_ms == 0, &channel->address, &channel->socket, error);
}

memplan_connection *memplan_connect_within(const char *socket_path, uint64_t milliseconds,
                                           memplan_error **error)
{
    struct mp_error failure;
    memplan_connection *connection = new_connection(&failure);
    if (connection && dial(&connection->channel, socket_path, milliseconds, &failure) &&
        greet(connection, &failure))
        return connection;
    mp_connection_unref(connection);
    return mp_report(error, &failure);
}

memplan_connection *memplan_connect(const char *socket_path, memplan_error **error)
{
    return memplan_connect_within(socket_path, MEMPLAN_NONE, error);
}

memplan_connection *memplan_connect_rescue(const char *socket_path, memplan_error **error)
{
    struct mp_error failure;
    memplan_connection *connection = new_connection(&failure);
    if (connection && dial(&connection->channel, socket_path, MEMPLAN_NONE, &failure)) {
        connection->channel.skips_hello = true;
        return connection;
    }
    mp_connection_unref(connection);
    return mp_report(error, &failure);
}

static bool start_and_greet(memplan_connection *connection, const char *program,
                            struct mp_error *error)
{
    if (!mp_private_daemon_start(program, &connection->channel.socket, &connection->private_daemon,
                                 error))
        return false;
    return greet(connection, error) ||
           mp_fail(error, error->code, "cannot use the private daemon %s: %s",
                   mp_quote(program).text, error->message);
}

memplan_connection *memplan_connect_private(const char *mempland_path, memplan_error **error)
{
    struct mp_error failure;
    const char *program = mempland_path ? mempland_path : mp_private_daemon_program();
    memplan_connection *connection = new_connection(&failure);
    if (connection && start_and_greet(connection, program, &failure))
        return connection;
    mp_connection_unref(connection);
    return mp_report(error, &failure);
}

void memplan_disconnect(memplan_connection *connection)
{
    mp_connection_unref(connection);
}

void memplan_cancel(memplan_connection *connection)
{
    if (connection)
        mp_channel_cancel(&connection->channel, NULL);
}

bool memplan_guard(memplan_connection *connection, memplan_error **error)
{
    struct mp_error failure;
    bool guarded = mp_given(connection, "connection", &failure) &&
                   mp_channel_check_process(&connection->channel, &failure) &&
                   mp_arena_guard(&connection->arena, &failure);
    return mp_outcome(guarded, &failure, error);
}

bool memplan_use_arena(memplan_connection *connection, const char *name, memplan_error **error)
{
    struct mp_error failure;
    bool chosen = mp_given(connection, "connection", &failure) &&
                  mp_given(name, "arena's name", &failure) &&
                  mp_channel_check_process(&connection->channel, &failure) &&
                  mp_arena_choose(&connection->arena, name, &failure);
    return mp_outcome(chosen, &failure, error);
}
