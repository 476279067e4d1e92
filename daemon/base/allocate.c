#include "daemon/base/allocate.h"

#include "daemon/base/log.h"

#include <unistd.h>

void *must_allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory) {
        log_line(LOG_CRIT, "out of memory");
        _exit(EXIT_FAILURE);
    }
    return memory;
}

uv_timer_t *timer_new(uv_loop_t *loop, void *data)
{
    uv_timer_t *timer = must_allocate(sizeof *timer);
    uv_timer_init(loop, timer);
    timer->data = data;
    return timer;
}

void timer_start_deadline(uv_timer_t *timer, uv_timer_cb action, uint64_t milliseconds)
{
    /* The loop's clock is cut to milliseconds, and a wait must not end early. */
    uv_update_time(timer->loop);
    uv_timer_start(timer, action, milliseconds + 1, 0);
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

void timer_free(uv_timer_t *timer)
{
    if (timer)
        uv_close((uv_handle_t *)timer, free_handle);
}
