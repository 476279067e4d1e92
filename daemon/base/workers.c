#include "daemon/base/workers.h"

#include "daemon/base/log.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
#include <utlist.h>

static void enqueue(struct workers *workers, struct job *job)
{
    job->queued = true;
    DL_APPEND(workers->queue, job);
}

static void dequeue(struct workers *workers, struct job *job)
{
    job->queued = false;
    DL_DELETE(workers->queue, job);
}

static void mark_done(struct workers *workers, struct job *job)
{
    DL_APPEND(workers->done, job);
    uv_async_send(&workers->finished);
}

static struct job *next_job(const struct workers *workers)
{
    struct job *job, *chosen = NULL;
    bool crowded = workers->threads - workers->idle >= workers->max_threads / 2;
    unsigned fewest = crowded ? 1 : workers->max_per_share;
    DL_FOREACH (workers->queue, job) {
        if (job->share->running < fewest) {
            chosen = job;
            fewest = job->share->running;
        }
        if (fewest == 0)
            break;
    }
    return chosen;
}

static uint64_t read_ms(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_nsec / 1000000;
}

uint64_t workers_cpu_ms(struct workers *workers, const struct job *job)
{
    uv_mutex_lock(&workers->mutex);
    uint64_t used = job->running ? read_ms(job->clock) - job->began_ms : 0;
    uv_mutex_unlock(&workers->mutex);
    return used;
}

static void run_step(struct workers *workers, struct job *job)
{
    dequeue(workers, job);
    job->share->running++;
    job->running = true;
    pthread_getcpuclockid(pthread_self(), &job->clock);
    job->began_ms = read_ms(job->clock);
    workers->idle--;
    uv_mutex_unlock(&workers->mutex);
    bool done = job->step(job);
    uv_mutex_lock(&workers->mutex);
    workers->idle++;
    job->share->running--;
    job->running = false;
    if (done || job->stop)
        mark_done(workers, job);
    else
        enqueue(workers, job);
}

static _Noreturn void *work(void *argument)
{
    struct workers *workers = argument;
    /* On Linux this is per thread, and the threads of a search inherit it. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, 0) + workers->niceness);
    uv_mutex_lock(&workers->mutex);
    for (;;) {
        struct job *job = next_job(workers);
        if (job)
            run_step(workers, job);
        else
            uv_cond_wait(&workers->wake, &workers->mutex);
    }
}

static void finish_jobs(uv_async_t *handle)
{
    struct workers *workers = handle->data;
    uv_mutex_lock(&workers->mutex);
    struct job *done = workers->done, *job, *following;
    workers->done = NULL;
    uv_mutex_unlock(&workers->mutex);
    DL_FOREACH_SAFE (done, job, following)
        job->finish(job);
}

static bool start_thread(struct workers *workers)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, workers) != 0)
        return false;
    pthread_detach(thread);
    workers->threads++;
    workers->idle++;
    return true;
}

bool workers_init(struct workers *workers, uv_loop_t *loop, unsigned max_threads,
                  unsigned max_per_share, int niceness)
{
    *workers = (struct workers){
        .max_threads = max_threads, .max_per_share = max_per_share, .niceness = niceness};
    workers->finished.data = workers;
    return uv_mutex_init(&workers->mutex) == 0 && uv_cond_init(&workers->wake) == 0 &&
           uv_async_init(loop, &workers->finished, finish_jobs) == 0;
}

static bool needs_thread(const struct workers *workers)
{
    if (workers->threads == workers->max_threads)
        return false;
    unsigned runnable = 0;
    const struct job *job;
    DL_FOREACH (workers->queue, job)
        runnable += job->share->running < workers->max_per_share;
    return runnable > workers->idle;
}

void workers_submit(struct workers *workers, struct job *job)
{
    uv_mutex_lock(&workers->mutex);
    enqueue(workers, job);
    if (needs_thread(workers) && !start_thread(workers) && workers->threads == 0) {
        log_line(LOG_CRIT, "cannot start a thread");
        _exit(EXIT_FAILURE);
    }
    uv_mutex_unlock(&workers->mutex);
    uv_cond_signal(&workers->wake);
}

void workers_cancel(struct workers *workers, struct job *job)
{
    uv_mutex_lock(&workers->mutex);
    job->stop = true;
    if (job->queued) {
        dequeue(workers, job);
        mark_done(workers, job);
    }
    uv_mutex_unlock(&workers->mutex);
}
