#include "daemon/rpc/listener.h"

#include "daemon/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ACCEPTS_PER_TURN = 16,
    PAUSE_MS = 100
};

/* Cuts the path back to the nearest part that can be seen, which is what bars the way. */
static bool find_obstacle(char *path, struct stat *status)
{
    while (lstat(path, status) < 0) {
        const char *parent = dirname(path);
        if (strcmp(parent, ".") == 0 || strcmp(parent, "/") == 0)
            return false;
    }
    return true;
}

static bool fail_on(const char *action, const char *path, struct mp_error *error)
{
    int cause = errno;
    char obstacle[sizeof((struct listener *)NULL)->lock_path];
    snprintf(obstacle, sizeof obstacle, "%s", path);
    struct stat status;
    if ((cause != EACCES && cause != EPERM) || !find_obstacle(obstacle, &status) ||
        status.st_uid == geteuid())
        return mp_fail(error, MP_UNAVAILABLE, "cannot %s %s: %s", action, path, strerror(cause));
    if (S_ISDIR(status.st_mode))
        return mp_fail(error, MP_UNAVAILABLE,
                       "the folder %s belongs to uid %u, and uid %u may not make files in it; have "
                       "its owner or root hand it over, or choose another --socket",
                       obstacle, status.st_uid, geteuid());
    return mp_fail(error, MP_UNAVAILABLE,
                   "%s belongs to uid %u, whose daemon is running or was killed; if none runs, "
                   "remove it as that user or root, or else choose another --socket",
                   obstacle, status.st_uid);
}

static bool fail_as_running(const struct listener *listener, struct mp_error *error)
{
    return mp_fail(error, MP_EXISTS,
                   "a daemon is already running on %s; stop it, or choose another --socket",
                   listener->address.sun_path);
}

static bool make_folder(const struct listener *listener, struct mp_error *error)
{
    struct sockaddr_un copy = listener->address;
    const char *folder = dirname(copy.sun_path);
    return mkdir(folder, 0755) == 0 || errno == EEXIST || fail_on("make the folder", folder, error);
}

static bool take_lock(struct listener *listener, struct mp_error *error)
{
    for (;;) {
        listener->lock_fd =
            open(listener->lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
        if (listener->lock_fd < 0)
            return fail_on("open", listener->lock_path, error);
        if (flock(listener->lock_fd, LOCK_EX | LOCK_NB) < 0)
            return errno == EWOULDBLOCK ? fail_as_running(listener, error)
                                        : fail_on("lock", listener->lock_path, error);
        /* A daemon that was ending may have removed the file between the two calls. */
        struct stat status;
        if (fstat(listener->lock_fd, &status) < 0 || status.st_nlink > 0)
            return true;
        close(listener->lock_fd);
    }
}

/* A killed daemon leaves its socket behind. Anything else at the path is not ours to remove. */
static bool clear_path(const struct listener *listener, struct mp_error *error)
{
    const char *path = listener->address.sun_path;
    struct stat status;
    if (lstat(path, &status) < 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return mp_fail(error, MP_EXISTS, "%s exists and is not a socket; choose another --socket",
                       path);
    if (connect(listener->fd, (const struct sockaddr *)&listener->address,
                sizeof listener->address) == 0)
        return fail_as_running(listener, error);
    if (errno == EACCES)
        return fail_on("try", path, error);
    if (errno != ECONNREFUSED)
        return fail_as_running(listener, error);
    return unlink(path) == 0 || fail_on("remove", path, error);
}

static bool bind_socket(struct listener *listener, mode_t mode, struct mp_error *error)
{
    const char *path = listener->address.sun_path;
    listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener->fd < 0)
        return fail_on("make", path, error);
    if (!clear_path(listener, error))
        return false;
    /* Through the umask, so that it never has a wider mode. */
    mode_t mask = umask(~mode & 0777);
    int status =
        bind(listener->fd, (const struct sockaddr *)&listener->address, sizeof listener->address);
    umask(mask);
    return (status == 0 && listen(listener->fd, SOMAXCONN) == 0) ||
           fail_on("listen on", path, error);
}

static void accept_connections(uv_poll_t *poll, int status, int events);

static void resume_accepting(uv_timer_t *pause)
{
    struct listener *listener = pause->data;
    uv_poll_start(&listener->poll, UV_READABLE, accept_connections);
}

static void accept_connections(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct listener *listener = poll->data;
    for (int turn = 0; turn < ACCEPTS_PER_TURN; turn++) {
        int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd >= 0) {
            server_accept(listener->server, fd);
            continue;
        }
        if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
            /* The socket stays readable while descriptors are short, and the loop would spin. */
            log_line(LOG_WARNING, "cannot accept a connection: %s", strerror(errno));
            uv_poll_stop(poll);
            uv_timer_start(&listener->pause, resume_accepting, PAUSE_MS, 0);
        }
        return;
    }
}

static bool make_socket(struct listener *listener, const char *path, mode_t mode,
                        struct mp_error *error)
{
    if (strlen(path) >= sizeof listener->address.sun_path)
        return mp_fail(error, MP_INVALID, "the socket path %s is too long; the limit is %zu bytes",
                       mp_quote(path).text, sizeof listener->address.sun_path - 1);
    memcpy(listener->address.sun_path, path, strlen(path));
    snprintf(listener->lock_path, sizeof listener->lock_path, "%s.lock",
             listener->address.sun_path);
    if (!make_folder(listener, error) || !take_lock(listener, error))
        return false;
    if (!bind_socket(listener, mode, error)) {
        unlink(listener->lock_path);
        return false;
    }
    return true;
}

bool listener_open(struct listener *listener, struct server *server, int inherited,
                   const char *path, mode_t mode, struct mp_error *error)
{
    *listener = (struct listener){server, inherited, .address.sun_family = AF_UNIX};
    if (listener->fd >= 0)
        getsockname(listener->fd, (struct sockaddr *)&listener->address,
                    &(socklen_t){sizeof listener->address - 1});
    else if (!make_socket(listener, path, mode, error))
        return false;
    listener->poll.data = listener->pause.data = listener;
    uv_timer_init(server->state->loop, &listener->pause);
    if (uv_poll_init(server->state->loop, &listener->poll, listener->fd) < 0)
        return fail_on("watch", listener->address.sun_path, error);
    resume_accepting(&listener->pause);
    return true;
}

void listener_unlink(const struct listener *listener)
{
    if (!listener->lock_path[0])
        return;
    unlink(listener->address.sun_path);
    unlink(listener->lock_path);
}
