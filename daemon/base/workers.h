/* Threads for work that the loop must not wait for. libuv's own pool has one queue for everything.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <uv.h>

/*
 * Jobs that are under one limit on threads. The share with the fewest running goes next, and half
 * of the threads are for shares with none.
 */
struct thread_share {
    unsigned running;
};

struct job {
    /* On a worker. Returns false to go to the back of the queue and be called again. */
    bool (*step)(struct job *job);
    /* On the loop, exactly once: after the last step, or with none after a cancellation. */
    void (*finish)(struct job *job);
    struct thread_share *share;
    atomic_bool stop; /* asks a running step to end early */
    bool queued, running;
    clockid_t clock; /* of the thread that runs it */
    uint64_t began_ms;
    struct job *prev, *next;
};

struct workers {
    uv_mutex_t mutex;
    uv_cond_t wake;
    uv_async_t finished;
    struct job *queue, *done;
    unsigned threads, idle, max_threads, max_per_share;
    int niceness;
};

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Threads start when they are first needed, and last. */
bool workers_init(struct workers *workers, uv_loop_t *loop, unsigned max_threads,
                  unsigned max_per_share, int niceness);
void workers_submit(struct workers *workers, struct job *job);
/* The job takes no further step. It still finishes, in a later turn of the loop. */
void workers_cancel(struct workers *workers, struct job *job);
/* The CPU time of the step under way, without threads of its own; 0 if there is none. */
uint64_t workers_cpu_ms(struct workers *workers, const struct job *job);
