#include "client/lib/connection/release.h"

#include <signal.h>
#include <stdlib.h>

enum {
    USUAL_PATIENCE = 0,
    /* Enough to reconnect to a daemon that is back already. */
    BRIEF_PATIENCE_MS = 200,
    LEAST_PATIENCE_MS = 1
};

struct mp_late_release {
    uint64_t hold;
    struct mp_late_release *older;
};

/* While there are any, the process has waited already, and does not for each connection again. */
static atomic_uint couriers;

static bool send_release(memplan_connection *connection, uint64_t hold, unsigned patience_ms,
                         bool *is_down, struct mp_error *error)
{
    MP_AUTO_CALL struct mp_call call = {.patience_ms = patience_ms};
    mp_begin_sequenced(connection, &call, "release");
    mp_put_number(mp_param(&call, "region"), hold);
    bool released = mp_perform(connection, &call, error);
    *is_down = call.is_overdue;
    return released;
}

bool mp_release(memplan_connection *connection, uint64_t hold, struct mp_error *error)
{
    bool is_down;
    return send_release(connection, hold, USUAL_PATIENCE, &is_down, error);
}

/* A repeat is harmless, since a hold's number is never used again. */
static void insist(memplan_connection *connection, uint64_t hold)
{
    struct mp_error ignored;
    for (bool is_down = true; is_down;)
        send_release(connection, hold, USUAL_PATIENCE, &is_down, &ignored);
}

/* Only the courier takes from the list, and each release is listed before it is counted. */
static uint64_t take_newest(struct mp_late_releases *late)
{
    struct mp_late_release *release = late->newest;
    while (!atomic_compare_exchange_weak(&late->newest, &release, release->older))
        continue;
    uint64_t hold = release->hold;
    free(release);
    return hold;
}

static void *deliver(void *context)
{
    memplan_connection *connection = context;
    do
        insist(connection, take_newest(&connection->late));
    while (atomic_fetch_sub(&connection->late.count, 1) > 1);
    couriers--;
    mp_connection_unref(connection);
    return NULL;
}

/* The program's signals must not go to it. Without a thread, the caller does the waiting. */
static void start_courier(memplan_connection *connection)
{
    sigset_t all, before;
    pthread_t thread;
    couriers++;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, deliver, mp_connection_ref(connection)) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    else
        deliver(connection);
}

static bool put_off(memplan_connection *connection, uint64_t hold, struct mp_error *error)
{
    struct mp_late_releases *late = &connection->late;
    struct mp_late_release *release = malloc(sizeof *release);
    if (!release)
        return mp_release(connection, hold, error);
    *release = (struct mp_late_release){hold, late->newest};
    while (!atomic_compare_exchange_weak(&late->newest, &release->older, release))
        continue;
    if (atomic_fetch_add(&late->count, 1) == 0)
        start_courier(connection);
    return true;
}

bool mp_release_promptly(memplan_connection *connection, uint64_t hold, struct mp_error *error)
{
    if (!mp_channel_check_process(&connection->channel, error))
        return false;
    bool is_down = connection->late.count > 0;
    unsigned patience_ms = couriers > 0 ? LEAST_PATIENCE_MS : BRIEF_PATIENCE_MS;
    return (!is_down && send_release(connection, hold, patience_ms, &is_down, error)) ||
           (is_down && put_off(connection, hold, error));
}
