/* Three buffers in the space of two: "input" is dead before "output" is born. */
#include <memplan.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

int main(void)
{
    memplan_error *error = NULL;
    memplan_connection *connection = memplan_connect_private(NULL, &error);
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_buffer(problem, "input", 4096, 0, 2);
    memplan_problem_add_buffer(problem, "hidden", 8192, 1, 3);
    memplan_problem_add_buffer(problem, "output", 4096, 2, 4);
    memplan_plan *plan = memplan_solve(connection, problem, NULL, &error);
    memplan_region *region = memplan_reserve(connection, plan, NULL, NULL, &error);

    if (region) {
        memset(memplan_region_find(region, "input"), 1, 4096);
        printf("3 buffers in %" PRIu64 " bytes\n", memplan_plan_peak(plan));
    } else {
        fprintf(stderr, "hello: %s\n", memplan_error_message(error));
    }

    int status = region ? 0 : 1;
    memplan_release(region, NULL);
    memplan_plan_free(plan);
    memplan_problem_free(problem);
    memplan_disconnect(connection);
    memplan_error_free(error);
    return status;
}
