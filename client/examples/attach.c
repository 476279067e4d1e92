/* One process fills a named region, and another attaches to it. It needs a running daemon. */
#include <memplan.h>

#include <err.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/* The reader needs neither the problem nor the plan: they come with the region. */
static int read_greeting(void)
{
    memplan_error *error = NULL;
    memplan_connection *connection = memplan_connect(NULL, &error);
    memplan_region *region = memplan_attach(connection, "attach-example", NULL, &error);
    if (!region)
        errx(1, "%s", memplan_error_message(error));
    printf("the other process wrote: %s\n", (char *)memplan_region_find(region, "greeting"));
    memplan_release(region, NULL);
    memplan_disconnect(connection);
    return 0;
}

int main(void)
{
    memplan_error *error = NULL;
    memplan_connection *connection = memplan_connect(NULL, &error);
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_buffer(problem, "greeting", 64, 0, 1);
    memplan_plan *plan = memplan_solve(connection, problem, NULL, &error);
    memplan_region *region = memplan_reserve(connection, plan, "attach-example", NULL, &error);
    if (!region)
        errx(1, "%s", memplan_error_message(error));
    memplan_plan_free(plan);
    memplan_problem_free(problem);
    snprintf(memplan_region_find(region, "greeting"), 64, "hello");

    /* A child inherits neither the connection nor the bytes, so it is like any other process. */
    pid_t reader = fork();
    int status = 0;
    if (reader == 0)
        status = read_greeting();
    else if (reader < 0 || waitpid(reader, &status, 0) < 0)
        err(1, "cannot run the reader");

    memplan_release(region, NULL);
    memplan_disconnect(connection);
    return status != 0;
}
