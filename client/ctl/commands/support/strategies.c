#include "client/ctl/commands/support/strategies.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/commands/support/interrupt.h"
#include "client/ctl/commands/support/progress.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

static const struct {
    const char *name;
    bool is_classic;
} strategies[STRATEGY_COUNT] = {
    {"auto", false},
    {"chronological", true},
    {"compact", true},
    {"chronological-largest-first", true},
    {"earliest-end-first", true},
    {"latest-end-first", true},
    {"longest-lifetime-first", true},
    {"shortest-lifetime-first", true},
    {"basic", false},
};

enum exit_status read_with_offsets(struct job *job, const struct arguments *arguments)
{
    struct input_settings settings = input_settings_of(arguments);
    settings.prefers_offsets = !settings.ignores_offsets && settings.pools.count == 0;
    return job_read(job, arguments, settings);
}

bool is_placed(const struct input *input)
{
    return !input->is_graph && input->count > 0 && input->pin_count == input->count;
}

static struct attempt *attempt_for(struct comparison *comparison, const char *strategy)
{
    for (; comparison->count < STRATEGY_COUNT; comparison->count++)
        comparison->attempts[comparison->count] = (struct attempt){
            strategies[comparison->count].name, OUTCOME_NOT_RUN, MEMPLAN_NONE, MEMPLAN_NONE};
    for (size_t i = 0; i < STRATEGY_COUNT; i++)
        if (strcmp(strategies[i].name, strategy) == 0)
            return &comparison->attempts[i];
    return NULL;
}

void enter_plan(struct comparison *comparison, const memplan_plan *plan)
{
    struct attempt *attempt = attempt_for(comparison, memplan_plan_strategy(plan));
    comparison->bound = MAX(comparison->bound, memplan_plan_bound(plan));
    comparison->has_bound = true;
    if (!attempt)
        return;
    bool cut_short = was_interrupted() && !memplan_plan_is_optimal(plan);
    attempt->outcome = cut_short ? OUTCOME_INTERRUPTED : OUTCOME_FINISHED;
    attempt->peak = memplan_plan_peak(plan);
}

static uint64_t microseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static enum exit_status run_strategy(struct comparison *comparison, struct job *job,
                                     struct attempt *attempt)
{
    AUTO(memplan_error) *error = NULL;
    memplan_options_set_strategy(job->options, attempt->strategy);
    uint64_t start = microseconds_now();
    memplan_problem *problem = job->input.unplaced ? job->input.unplaced : job->input.problem;
    AUTO(memplan_plan) *plan = solve_watched(job->connection, problem, job->options, &error);
    attempt->microseconds = microseconds_now() - start;

    if (plan) {
        enter_plan(comparison, plan);
        return EXIT_DONE;
    }
    if (memplan_error_code(error) != MEMPLAN_UNDECIDED || !was_interrupted())
        return job_report_error(job, error);
    /* There is nothing to show yet, so Ctrl-C means what it usually does. */
    if (!comparison->has_bound)
        raise(SIGINT);
    attempt->outcome = OUTCOME_INTERRUPTED;
    return EXIT_DONE;
}

enum exit_status check_placement(struct job *job, uint64_t *valid_peak)
{
    enum exit_status status = job_connect(job);
    if (status != EXIT_DONE)
        return status;
    AUTO(memplan_error) *error = NULL;
    AUTO(memplan_plan) *valid = memplan_verify(job->connection, job->input.problem, NULL, &error);
    if (!valid && memplan_error_code(error) != MEMPLAN_MISPLACED)
        return job_report_error(job, error);
    if (valid && valid_peak)
        *valid_peak = memplan_plan_peak(valid);
    return EXIT_DONE;
}

enum exit_status enter_placement(struct comparison *comparison, struct job *job)
{
    uint64_t peak = MEMPLAN_NONE;
    enum exit_status status = check_placement(job, &peak);
    if (status != EXIT_DONE)
        return status;
    for (size_t i = 0; i < job->input.count; i++)
        memplan_problem_set_offset(job->input.problem, i, MEMPLAN_NONE);

    /* Any plan comes with the bound, and this one is the cheapest. */
    status = run_strategy(comparison, job, attempt_for(comparison, "basic"));
    if (peak != MEMPLAN_NONE)
        comparison->attempts[comparison->count++] =
            (struct attempt){"file", OUTCOME_FINISHED, peak, MEMPLAN_NONE};
    return status;
}

enum exit_status compare_strategies(struct comparison *comparison, struct job *job,
                                    bool with_classic)
{
    enum exit_status status = job_connect(job);
    if (status != EXIT_DONE || was_interrupted())
        return status;
    for (size_t i = 0; i < STRATEGY_COUNT && status == EXIT_DONE && !was_interrupted(); i++) {
        struct attempt *attempt = attempt_for(comparison, strategies[i].name);
        if (attempt->outcome != OUTCOME_NOT_RUN)
            continue;
        if (strategies[i].is_classic && !with_classic)
            attempt->outcome = OUTCOME_TOO_LARGE;
        else
            status = run_strategy(comparison, job, attempt);
    }
    if (was_interrupted())
        say("note: interrupted; the remaining strategies were not run");
    return status;
}
