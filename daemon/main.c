/* mempland: starts the parts, runs the loop, and ends on a signal. */
#include "daemon/base/log.h"
#include "daemon/base/machine.h"
#include "daemon/ledger/audit.h"
#include "daemon/ledger/restore.h"
#include "daemon/methods/table.h"
#include "daemon/plans/plan_job.h"
#include "daemon/reload.h"
#include "daemon/rpc/audit.h"
#include "daemon/rpc/listener.h"
#include "daemon/state/admission.h"
#include "daemon/state/audit.h"
#include "proto/array.h"

#include <inttypes.h>
#include <signal.h>
#include <sodium.h>
#include <sys/resource.h>

enum {
    PRIVATE_SOCKET_FD = 3,
    STATUS_INTERVAL_MS = 5000,
};

static void stop(uv_signal_t *handle, int number)
{
    (void)number;
    uv_stop(handle->loop);
}

static void reload(uv_signal_t *handle, int number)
{
    (void)number;
    reload_settings(handle->data);
}

static bool watch_signals(struct daemon *daemon)
{
    static struct {
        int number;
        uv_signal_cb action;
        uv_signal_t handle;
    } signals[] = {{SIGTERM, stop}, {SIGINT, stop}, {SIGHUP, reload}};
    for (size_t k = 0; k < MP_COUNT_OF(signals); k++) {
        signals[k].handle.data = daemon;
        if (uv_signal_init(daemon->loop, &signals[k].handle) < 0 ||
            uv_signal_start(&signals[k].handle, signals[k].action, signals[k].number) < 0)
            return false;
    }
    return signal(SIGPIPE, SIG_IGN) != SIG_ERR && signal(SIGXFSZ, SIG_IGN) != SIG_ERR;
}

/* The usual soft limit is 1024. */
static uint64_t raise_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    bool raised = limit.rlim_cur < limit.rlim_max &&
                  setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0;
    return raised ? limit.rlim_max : limit.rlim_cur;
}

static void audit(const struct daemon *daemon)
{
    struct mp_error error;
    if (state_audit(&daemon->state, &error) && server_audit(&daemon->server, &error) &&
        ledger_audit(&daemon->ledger, &error))
        return;
    log_line(LOG_CRIT, "the audit failed: %s", error.message);
    abort();
}

static void settle(uv_prepare_t *before_sleep)
{
    struct daemon *daemon = before_sleep->data;
    admission_settle(&daemon->state);
    ledger_tidy(&daemon->ledger);
    if (daemon->audits)
        audit(daemon);
}

/* From the loop, so that the watchdog notices if that stalls. */
static void report(uv_timer_t *timer)
{
    struct daemon *daemon = timer->data;
    const struct state *state = &daemon->state;
    supervisor_tell(&daemon->supervisor,
                    "WATCHDOG=1\nSTATUS=%" PRIu64 " regions, %zu clients; %" PRIu64 " of %" PRIu64
                    " MiB used, %" PRIu64 " cached",
                    state->tally.granted_count, state->client_count, state->tally.granted >> 20,
                    daemon->settings.budget >> 20, daemon->memory.warmth.bytes >> 20);
}

static void start_reporting(struct daemon *daemon)
{
    static uv_timer_t timer;
    uint64_t watchdog_ms = supervisor_watchdog_ms() / 3;
    uint64_t interval =
        watchdog_ms > 0 && watchdog_ms < STATUS_INTERVAL_MS ? watchdog_ms : STATUS_INTERVAL_MS;
    timer.data = daemon;
    uv_timer_init(daemon->loop, &timer);
    uv_timer_start(&timer, report, interval, interval);
    report(&timer);
    supervisor_tell(&daemon->supervisor, "READY=1");
}

static bool serve_privately(struct daemon *daemon, struct mp_error *error)
{
    if (!server_accept(&daemon->server, PRIVATE_SOCKET_FD))
        return mp_fail(error, MP_INVALID, "--private needs a connected socket as descriptor 3");
    uv_run(daemon->loop, UV_RUN_DEFAULT);
    return true;
}

static bool serve(struct daemon *daemon, struct mp_error *error)
{
    static struct listener listener;
    if (!supervisor_init(&daemon->supervisor, daemon->loop))
        return mp_fail(error, MP_UNAVAILABLE, "cannot take over the service manager's descriptors");
    if (!listener_open(&listener, &daemon->server, supervisor_take_listener(&daemon->supervisor),
                       daemon->arguments.socket_path, daemon->arguments.socket_mode, error))
        return false;
    restore_and_start_ledger(&daemon->ledger);
    log_line(LOG_INFO, "listening on %s with a budget of %" PRIu64 " bytes",
             listener.address.sun_path, daemon->settings.budget);
    if (daemon->supervisor.present)
        start_reporting(daemon);
    uv_run(daemon->loop, UV_RUN_DEFAULT);
    ledger_flush(&daemon->ledger);
    listener_unlink(&listener);
    return true;
}

static bool start(struct daemon *daemon, struct mp_error *error)
{
    daemon->loop = uv_default_loop();
    if (!daemon->loop || sodium_init() < 0 || !watch_signals(daemon) ||
        !memory_init(&daemon->memory, daemon->loop, &daemon->settings) ||
        !plans_init(&daemon->plans, daemon->loop, &daemon->settings))
        return mp_fail(error, MP_UNAVAILABLE, "cannot start: out of memory or descriptors");
    daemon->state = (struct state){daemon->loop,
                                   &daemon->settings,
                                   &daemon->memory,
                                   &daemon->plans,
                                   .descriptor_limit = raise_descriptor_limit(),
                                   .pipe_pages = machine_pipe_pages(),
                                   .fd_store_size = daemon->arguments.fd_store_size};
    daemon->ledger = (struct ledger){&daemon->state, &daemon->supervisor};
    daemon->server = (struct server){&daemon->state, &daemon->ledger, methods_serve,
                                     .ends_with_connection = daemon->arguments.is_private,
                                     .unmapped = machine_unmapped_ids()};
    const char *audits = getenv("MEMPLAN_AUDIT");
    daemon->audits = audits && *audits;
    static uv_prepare_t before_sleep;
    before_sleep.data = daemon;
    uv_prepare_init(daemon->loop, &before_sleep);
    uv_prepare_start(&before_sleep, settle);
    return true;
}

static bool run(struct daemon *daemon, struct mp_error *error)
{
    const struct arguments *arguments = &daemon->arguments;
    if (!settings_load(&daemon->settings, &arguments->source, error))
        return false;
    if (arguments->only_checks_config) {
        printf("%s is valid\n", arguments->source.path);
        return true;
    }
    if (!start(daemon, error))
        return false;
    return arguments->is_private ? serve_privately(daemon, error) : serve(daemon, error);
}

int main(int argc, char **argv)
{
    /* Never torn down: ending the regions would take the pages from under clients that live on. */
    static struct daemon daemon;
    arguments_parse(&daemon.arguments, argc, argv);
    struct mp_error error;
    if (run(&daemon, &error))
        return EXIT_SUCCESS;
    log_line(LOG_ERR, "%s", error.message);
    return EXIT_FAILURE;
}
