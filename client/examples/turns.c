/* Four workers take turns on the scratch memory of one. It needs a running daemon. */
#include <memplan.h>

#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WORKERS = 4,
    TURNS = 10,
    SCRATCH_BYTES = 8 << 20
};

static int work(int worker)
{
    memplan_error *error = NULL;
    memplan_connection *connection = memplan_connect(NULL, &error);
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_buffer(problem, "scratch", SCRATCH_BYTES, 0, 1);
    memplan_plan *plan = memplan_solve(connection, problem, NULL, &error);
    memplan_options *options = memplan_options_new();
    if (!options)
        errx(1, "out of memory");
    memplan_options_set_group(options, "turns-example", 1);
    memplan_options_set_wait(options, MEMPLAN_NONE);

    for (int turn = 0; turn < TURNS; turn++) {
        memplan_region *region = memplan_reserve(connection, plan, NULL, options, &error);
        if (!region)
            errx(1, "%s", memplan_error_message(error));
        memset(memplan_region_find(region, "scratch"), worker, SCRATCH_BYTES);
        memplan_release(region, NULL);
    }

    memplan_options_free(options);
    memplan_plan_free(plan);
    memplan_problem_free(problem);
    memplan_disconnect(connection);
    return 0;
}

int main(void)
{
    for (int worker = 0; worker < WORKERS; worker++)
        if (fork() == 0)
            return work(worker);
    int finished = 0;
    for (int status; wait(&status) > 0;)
        finished += status == 0;
    printf("%d workers took %d turns each\n", finished, TURNS);
    return finished != WORKERS;
}
