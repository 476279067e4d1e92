/* mempland: starts the parts, runs the loop, and ends on a signal. */
#include "daemon/connection.h"
#include "daemon/listener.h"
#include "daemon/log.h"
#include "daemon/name_wait.h"
#include "daemon/queue.h"

#include <inttypes.h>
#include <signal.h>
#include <sodium.h>
#include <sys/resource.h>

enum {
    PRIVATE_SOCKET_FD = 3,
    PLANS_AT_ONCE = 16,
    PLANS_AT_ONCE_PER_UID = 4,
    /* Below the loop and the pager, so that a search delays no reserve. */
    PLANNER_NICENESS = 5,
};

static void stop(uv_signal_t *handle, int number)
{
    (void)number;
    uv_stop(handle->loop);
}

static bool watch_signals(uv_loop_t *loop)
{
    static uv_signal_t terminate, interrupt;
    return signal(SIGPIPE, SIG_IGN) != SIG_ERR && uv_signal_init(loop, &terminate) == 0 &&
           uv_signal_init(loop, &interrupt) == 0 &&
           uv_signal_start(&terminate, stop, SIGTERM) == 0 &&
           uv_signal_start(&interrupt, stop, SIGINT) == 0;
}

/* A client takes two descriptors, and the usual soft limit is 1024. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void wake_waiters(uv_prepare_t *before_sleep)
{
    struct daemon *daemon = before_sleep->data;
    while (daemon->room_changed || daemon->names_changed) {
        bool names_changed = daemon->names_changed;
        daemon->room_changed = daemon->names_changed = false;
        queue_advance(daemon);
        if (names_changed)
            name_waits_advance(daemon);
    }
}

static bool serve_privately(struct daemon *daemon, struct mp_error *error)
{
    if (!connection_open(daemon, PRIVATE_SOCKET_FD))
        return mp_fail(error, MP_INVALID, "--private needs a connected socket as descriptor 3");
    uv_run(daemon->loop, UV_RUN_DEFAULT);
    return true;
}

static bool serve(struct daemon *daemon, struct mp_error *error)
{
    static struct listener listener;
    if (!listener_open(&listener, daemon, error))
        return false;
    log_line(LOG_INFO, "listening on %s with a budget of %" PRIu64 " bytes",
             daemon->settings.socket_path, daemon->settings.budget);
    uv_run(daemon->loop, UV_RUN_DEFAULT);
    listener_unlink(&listener);
    return true;
}

static bool start(struct daemon *daemon, struct mp_error *error)
{
    raise_descriptor_limit();
    daemon->loop = uv_default_loop();
    if (!daemon->loop || sodium_init() < 0 || !watch_signals(daemon->loop) ||
        !workers_init(&daemon->planners, daemon->loop, PLANS_AT_ONCE, PLANS_AT_ONCE_PER_UID,
                      PLANNER_NICENESS) ||
        !pager_init(&daemon->pager, daemon->loop))
        return mp_fail(error, MP_UNAVAILABLE, "cannot start: out of memory or descriptors");
    garbage_init(daemon);
    static uv_prepare_t before_sleep;
    before_sleep.data = daemon;
    uv_prepare_init(daemon->loop, &before_sleep);
    uv_prepare_start(&before_sleep, wake_waiters);
    return true;
}

int main(int argc, char **argv)
{
    /* Never torn down: ending the regions would take the pages from under clients that live on. */
    static struct daemon daemon;
    settings_from_arguments(&daemon.settings, argc, argv);
    struct mp_error error;
    if (start(&daemon, &error) &&
        (daemon.settings.is_private ? serve_privately : serve)(&daemon, &error))
        return EXIT_SUCCESS;
    log_line(LOG_ERR, "%s", error.message);
    return EXIT_FAILURE;
}
