#include "client/ctl/commands/support/interrupt.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

/* A handler may not call memplan_cancel, so it wakes a thread that does. */
static struct {
    sem_t wake;
    pthread_t thread;
    bool has_thread;
    atomic_bool interrupted;
} watch;

static void on_interrupt(int signal)
{
    (void)signal;
    watch.interrupted = true;
    sem_post(&watch.wake);
}

static void *cancel_when_woken(void *connection)
{
    while (sem_wait(&watch.wake) < 0)
        continue;
    if (watch.interrupted)
        memplan_cancel(connection);
    return NULL;
}

void cancel_on_interrupt(memplan_connection *connection)
{
    struct sigaction action;
    sigaction(SIGINT, NULL, &action);
    if (action.sa_handler == SIG_IGN)
        return;
    sem_init(&watch.wake, 0, 0);
    watch.has_thread = pthread_create(&watch.thread, NULL, cancel_when_woken, connection) == 0;
    action = (struct sigaction){.sa_handler = on_interrupt,
                                .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    if (watch.has_thread)
        sigaction(SIGINT, &action, NULL);
}

void stop_cancelling_on_interrupt(void)
{
    if (!watch.has_thread)
        return;
    signal(SIGINT, SIG_DFL);
    sem_post(&watch.wake);
    pthread_join(watch.thread, NULL);
    watch.has_thread = false;
}

bool was_interrupted(void)
{
    return watch.interrupted;
}
