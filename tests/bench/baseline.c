#include "tests/bench/baseline.h"

#include <err.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MESSAGE_SIZE = 64,
    WARM_UP_TRIPS = 200
};

double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare_samples(const void *left, const void *right)
{
    const double *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

double median(double *samples, size_t count)
{
    qsort(samples, count, sizeof *samples, compare_samples);
    return samples[count / 2];
}

static void echo(int socket)
{
    char message[MESSAGE_SIZE];
    while (read(socket, message, sizeof message) == sizeof message &&
           write(socket, message, sizeof message) == sizeof message)
        continue;
}

static void make_trips(int socket, unsigned trips)
{
    char message[MESSAGE_SIZE] = {0};
    for (unsigned i = 0; i < trips; i++)
        if (write(socket, message, sizeof message) != sizeof message ||
            read(socket, message, sizeof message) != sizeof message)
            errx(1, "the echoing process stopped");
}

double socket_round_trip_ns(unsigned trips)
{
    int ends[2];
    pid_t child;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0 || (child = fork()) < 0)
        err(1, "cannot start an echoing process");
    close(ends[child == 0 ? 0 : 1]);
    if (child == 0) {
        echo(ends[1]);
        _exit(0);
    }
    make_trips(ends[0], WARM_UP_TRIPS);
    double start = now_ns();
    make_trips(ends[0], trips);
    double elapsed = now_ns() - start;
    close(ends[0]);
    waitpid(child, NULL, 0);
    return elapsed / trips;
}
