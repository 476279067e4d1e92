#include "client/ctl/commands/support/progress.h"

#include "client/ctl/base/number.h"
#include "client/ctl/commands/support/interrupt.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    QUIET_MS = 300 /* a shorter search shows nothing */
};

#define ERASE_TO_END "\033[K"

struct watcher {
    memplan_connection *connection;
    bool on_terminal, has_line;
};

/* A line that wrapped could not be drawn over, so it is cut to the terminal's width. */
static void draw_line(uint64_t peak, uint64_t bound, uint64_t elapsed_ms)
{
    char line[256];
    double seconds = (double)elapsed_ms / 1000;
    int length =
        peak == MEMPLAN_NONE
            ? snprintf(line, sizeof line, "no plan yet, %.1f s", seconds)
            : snprintf(line, sizeof line, "best peak %s, bound %s, %.1f s; Ctrl-C takes it",
                       format_count(peak).text, format_count(bound).text, seconds);
    struct winsize window;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 &&
        length >= window.ws_col)
        length = window.ws_col - 1;
    fprintf(stderr, "\r%.*s" ERASE_TO_END, length, line);
    fflush(stderr);
}

static void on_progress(void *context, uint64_t peak, uint64_t bound, uint64_t elapsed_ms)
{
    struct watcher *watcher = context;
    /* A Ctrl-C just before the solve began found nothing to cancel. */
    if (was_interrupted())
        memplan_cancel(watcher->connection);
    if (watcher->on_terminal && elapsed_ms >= QUIET_MS) {
        draw_line(peak, bound, elapsed_ms);
        watcher->has_line = true;
    }
}

memplan_plan *solve_watched(memplan_connection *connection, const memplan_problem *problem,
                            memplan_options *options, memplan_error **error)
{
    struct watcher watcher = {connection, .on_terminal = isatty(STDERR_FILENO)};
    memplan_options_set_progress(options, on_progress, &watcher);
    cancel_on_interrupt(connection);
    memplan_plan *plan = memplan_solve(connection, problem, options, error);
    stop_cancelling_on_interrupt();
    memplan_options_set_progress(options, NULL, NULL);
    if (watcher.has_line) {
        fputs("\r" ERASE_TO_END, stderr);
        fflush(stderr);
    }
    return plan;
}
