/*
 * usage: measure LIMIT_SECONDS COMMAND...
 * Runs a command without its standard output, and prints its exit code, its seconds, and the sum of
 * the peak resident KiB of every process that its main threads started, itself too. getrusage would
 * give only the largest of them, which leaves out either memplanctl or its private daemon.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const long trace_options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
                                  PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static long peak_kib(pid_t pid)
{
    static const char key[] = "VmHWM:";
    char line[256];
    (void)snprintf(line, sizeof line, "/proc/%d/status", pid);
    FILE *file = fopen(line, "re");
    if (!file)
        err(1, "%s", line);
    long kib = 0;
    while (fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0)
            kib = strtol(line + strlen(key), NULL, 10);
    (void)fclose(file);
    return kib;
}

static pid_t start_traced(char **command, unsigned limit_seconds)
{
    pid_t pid = fork();
    if (pid < 0)
        err(1, "fork");
    if (pid == 0) {
        alarm(limit_seconds);
        if (freopen("/dev/null", "w", stdout) && ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
            execvp(command[0], command);
        err(1, "cannot run and trace %s", command[0]);
    }
    int status;
    if (waitpid(pid, &status, 0) < 0 || !WIFSTOPPED(status))
        exit(1);
    if (ptrace(PTRACE_SETOPTIONS, pid, NULL, trace_options) < 0 ||
        ptrace(PTRACE_CONT, pid, NULL, NULL) < 0)
        err(1, "ptrace");
    return pid;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: measure LIMIT_SECONDS COMMAND...");
    double start = now();
    pid_t command = start_traced(argv + 2, (unsigned)strtoul(argv[1], NULL, 10));
    long kib = 0;
    int status;
    for (;;) {
        pid_t pid = wait(&status);
        if (pid < 0)
            err(1, "wait");
        if (WIFSTOPPED(status)) {
            if (status >> 16 == PTRACE_EVENT_EXIT)
                kib += peak_kib(pid);
            long number = WSTOPSIG(status);
            ptrace(PTRACE_CONT, pid, NULL, number == SIGTRAP || number == SIGSTOP ? 0 : number);
        } else if (pid == command) {
            break;
        }
    }
    printf("%d %f %ld\n", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
           now() - start, kib);
    return 0;
}
