#include "client/lib/transport/dial.h"

#include "proto/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

const char *mp_environment(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static const char *default_path(char user_path[static PATH_MAX])
{
    const char *chosen = mp_environment("MEMPLAN_SOCKET");
    if (chosen)
        return chosen;
    const char *runtime = mp_environment("XDG_RUNTIME_DIR");
    if (runtime && snprintf(user_path, PATH_MAX, "%s/" MP_USER_SOCKET, runtime) < PATH_MAX &&
        access(user_path, F_OK) == 0)
        return user_path;
    return MP_SYSTEM_SOCKET;
}

/* Returns 0 or an errno. */
static int connect_to(const struct sockaddr_un *address, bool may_wait, struct mp_descriptor *end)
{
    int flags = may_wait ? 0 : SOCK_NONBLOCK;
    mp_hold_off_forks();
    mp_descriptor_own(end, socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
    int cause = errno;
    mp_allow_forks();
    if (!end->is_open)
        return cause;
    while (connect(mp_fd(end), (const struct sockaddr *)address, sizeof *address) < 0)
        if (errno != EINTR)
            return errno;
    return may_wait || fcntl(mp_fd(end), F_SETFL, 0) == 0 ? 0 : errno;
}

int mp_redial(const struct sockaddr_un *address, struct mp_descriptor *end)
{
    return connect_to(address, false, end);
}

/* So that reconnecting works after a chdir. A path that would get too long stays relative. */
static void make_absolute(struct sockaddr_un *address)
{
    char folder[sizeof address->sun_path], whole[sizeof address->sun_path];
    if (address->sun_path[0] != '/' && getcwd(folder, sizeof folder) &&
        snprintf(whole, sizeof whole, "%s/%s", folder, address->sun_path) < (int)sizeof whole)
        memcpy(address->sun_path, whole, strlen(whole) + 1);
}

static const char *way_out(int cause, bool is_default)
{
    if (cause == EACCES)
        return "ask its owner for access, or start your own daemon with `mempland --socket PATH`";
    if (cause == EAGAIN)
        return "the daemon takes no connections, so see whether it is stopped";
    if (cause == EMFILE || cause == ENFILE)
        return "close some files or raise the limit";
    if (is_default)
        return "start a daemon with `mempland`, or set MEMPLAN_SOCKET to a running one";
    return "start a daemon with `mempland --socket PATH`, or set MEMPLAN_SOCKET to a running one";
}

bool mp_dial(const char *path, bool may_wait, struct sockaddr_un *address,
             struct mp_descriptor *end, struct mp_error *error)
{
    char user_path[PATH_MAX];
    /* Then a plain mempland would listen where this call looks first. */
    bool is_default =
        !path && !mp_environment("MEMPLAN_SOCKET") && mp_environment("XDG_RUNTIME_DIR");
    if (!path)
        path = default_path(user_path);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (length == 0 || length >= sizeof address->sun_path)
        return mp_fail(error, MP_INVALID, "socket path %s has %zu bytes; it must have 1 to %zu",
                       mp_quote(path).text, length, sizeof address->sun_path - 1);
    memcpy(address->sun_path, path, length + 1);
    int cause = connect_to(address, may_wait, end);
    make_absolute(address);
    return cause == 0 || mp_fail(error, MP_UNAVAILABLE, "cannot connect to %s: %s; %s",
                                 mp_quote(path).text, strerror(cause), way_out(cause, is_default));
}
