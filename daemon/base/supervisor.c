#include "daemon/base/supervisor.h"

#include "daemon/base/allocate.h"
#include "daemon/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#ifdef HAVE_SYSTEMD
#include <systemd/sd-daemon.h>
#else
/* Without libsystemd there is never a service manager. */
#define SD_LISTEN_FDS_START 3
#define sd_listen_fds_with_names(unset, names) ((void)(names), 0)
#define sd_is_socket(fd, family, type, listening) 0
#define sd_watchdog_enabled(unset, microseconds) 0
#define sd_pid_notify_with_fds(pid, unset, text, fds, count) 0
#define sd_notify_barrier(unset, microseconds) 0
#endif

enum {
    NAME_BYTES = 48,
    BARRIER_MICROSECONDS = 5000000,
};

struct notice {
    struct job job;
    int fd; /* its own copy, or -1 */
    char text[320];
};

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct inherited *)left)->name, ((const struct inherited *)right)->name);
}

bool supervisor_init(struct supervisor *supervisor, uv_loop_t *loop)
{
#ifdef HAVE_SYSTEMD
    supervisor->present = getenv("NOTIFY_SOCKET") != NULL;
#endif
    char **names = NULL;
    int count = sd_listen_fds_with_names(true, &names);
    if (count > 0) {
        supervisor->inherited_count = (size_t)count;
        supervisor->inherited = must_allocate((size_t)count * sizeof *supervisor->inherited);
        for (int k = 0; k < count; k++)
            supervisor->inherited[k] = (struct inherited){SD_LISTEN_FDS_START + k, names[k]};
        qsort(supervisor->inherited, (size_t)count, sizeof *supervisor->inherited, compare_names);
    }
    free(names);
    return count >= 0 && workers_init(&supervisor->messenger, loop, 1, 1, 0);
}

static int take(struct inherited *inherited)
{
    int fd = inherited->fd;
    inherited->fd = -1;
    return fd;
}

int supervisor_take_listener(struct supervisor *supervisor)
{
    for (size_t k = 0; k < supervisor->inherited_count; k++)
        if (sd_is_socket(supervisor->inherited[k].fd, AF_UNIX, SOCK_STREAM, true) > 0)
            return take(&supervisor->inherited[k]);
    return -1;
}

int supervisor_take(struct supervisor *supervisor, const char *kind, uint64_t id)
{
    if (supervisor->inherited_count == 0)
        return -1;
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "%s-%" PRIu64, kind, id);
    struct inherited *found = bsearch(&(struct inherited){.name = name}, supervisor->inherited,
                                      supervisor->inherited_count, sizeof *found, compare_names);
    return found ? take(found) : -1;
}

bool supervisor_passed(const struct supervisor *supervisor, const char *kind)
{
    for (size_t k = 0; k < supervisor->inherited_count; k++)
        if (strncmp(supervisor->inherited[k].name, kind, strlen(kind)) == 0)
            return true;
    return false;
}

void supervisor_discard_rest(struct supervisor *supervisor)
{
    for (size_t k = 0; k < supervisor->inherited_count; k++) {
        const struct inherited *inherited = &supervisor->inherited[k];
        if (inherited->fd >= 0) {
            close(inherited->fd);
            supervisor_tell(supervisor, "FDSTOREREMOVE=1\nFDNAME=%s", inherited->name);
        }
        free(inherited->name);
    }
    free(supervisor->inherited);
    supervisor->inherited = NULL;
    supervisor->inherited_count = 0;
}

uint64_t supervisor_watchdog_ms(void)
{
    uint64_t microseconds = 0;
    return sd_watchdog_enabled(false, &microseconds) > 0 ? microseconds / 1000 : 0;
}

static bool send_notice(struct job *job)
{
    struct notice *notice = CONTAINER_OF(job, struct notice, job);
    int status = sd_pid_notify_with_fds(0, false, notice->text, &notice->fd, notice->fd >= 0);
    if (status < 0)
        log_line(LOG_WARNING, "cannot notify the service manager: %s", strerror(-status));
    if (notice->fd >= 0)
        close(notice->fd);
    return true;
}

static void free_notice(struct job *job)
{
    free(CONTAINER_OF(job, struct notice, job));
}

static struct notice *notice_new(struct supervisor *supervisor, int fd)
{
    struct notice *notice = must_allocate(sizeof *notice);
    notice->job.step = send_notice;
    notice->job.finish = free_notice;
    notice->job.share = &supervisor->share;
    notice->fd = fd;
    return notice;
}

void supervisor_tell(struct supervisor *supervisor, const char *format, ...)
{
    if (!supervisor->present)
        return;
    struct notice *notice = notice_new(supervisor, -1);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(notice->text, sizeof notice->text, format, arguments);
    va_end(arguments);
    workers_submit(&supervisor->messenger, &notice->job);
}

void supervisor_store(struct supervisor *supervisor, int fd, const char *kind, uint64_t id)
{
    if (!supervisor->present)
        return;
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) {
        log_line(LOG_WARNING, "%s-%" PRIu64 " will not survive a restart: %s", kind, id,
                 strerror(errno));
        return;
    }
    struct notice *notice = notice_new(supervisor, copy);
    /* Without FDPOLL=0, a lifeline that hung up during an outage would look the same as one that
     * was lost. */
    snprintf(notice->text, sizeof notice->text, "FDSTORE=1\nFDPOLL=0\nFDNAME=%s-%" PRIu64, kind,
             id);
    workers_submit(&supervisor->messenger, &notice->job);
}

void supervisor_unstore(struct supervisor *supervisor, const char *kind, uint64_t id)
{
    supervisor_tell(supervisor, "FDSTOREREMOVE=1\nFDNAME=%s-%" PRIu64, kind, id);
}

static bool pass_barrier(struct job *job)
{
    (void)job;
    int status = sd_notify_barrier(false, BARRIER_MICROSECONDS);
    if (status < 0)
        log_line(LOG_WARNING, "the service manager did not confirm that it has our descriptors: %s",
                 strerror(-status));
    return true;
}

void supervisor_await(struct supervisor *supervisor, struct job *job)
{
    job->step = pass_barrier;
    job->share = &supervisor->share;
    workers_submit(&supervisor->messenger, job);
}
