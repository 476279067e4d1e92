#include "client/lib/transport/private_daemon.h"

#include "client/lib/transport/dial.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Where `mempland --private` expects its client. */
enum {
    DAEMON_SOCKET = 3
};

const char *mp_private_daemon_program(void)
{
    static const char installed[] = BINDIR "/mempland";
    const char *chosen = mp_environment("MEMPLAND");
    if (chosen)
        return chosen;
    /* A setuid program must not run what its user's $PATH names. */
    return access(installed, X_OK) == 0 || getauxval(AT_SECURE) ? installed : "mempland";
}

/* Like posix_spawn, the static functions here return 0 or an errno. */

static int pass_only_socket_and_stderr(posix_spawn_file_actions_t *actions, int socket)
{
    int cause = posix_spawn_file_actions_adddup2(actions, socket, DAEMON_SOCKET);
    if (!cause)
        cause = posix_spawn_file_actions_addclosefrom_np(actions, DAEMON_SOCKET + 1);
    if (!cause)
        cause = posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!cause)
        cause = posix_spawn_file_actions_addopen(actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    return cause;
}

/* In a process group of its own, the daemon outlives a Ctrl-C that its client handles. */
static void detach_from_signals(posix_spawnattr_t *attributes)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(attributes, &none);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                             POSIX_SPAWN_SETSIGDEF);
}

static int spawn(const char *program, int socket, pid_t *pid)
{
    char *const arguments[] = {"mempland", "--private", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    detach_from_signals(&attributes);
    int cause = pass_only_socket_and_stderr(&actions, socket);
    if (!cause)
        cause = posix_spawnp(pid, program, &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

static int spawn_on_socketpair(const char *program, struct mp_descriptor *end, pid_t *pid)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return errno;
    mp_descriptor_own(end, ends[0]);
    int cause = spawn(program, ends[1], pid);
    close(ends[1]);
    return cause;
}

bool mp_private_daemon_start(const char *program, struct mp_descriptor *end, pid_t *pid,
                             struct mp_error *error)
{
    mp_hold_off_forks();
    int cause = spawn_on_socketpair(program, end, pid);
    mp_allow_forks();
    return cause == 0 ||
           mp_fail(error, MP_UNAVAILABLE,
                   "cannot start the private daemon %s: %s; install mempland, or set MEMPLAND to "
                   "its path",
                   mp_quote(program).text, strerror(cause));
}

void mp_private_daemon_reap(pid_t pid)
{
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}
