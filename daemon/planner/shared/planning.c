#include "daemon/planner/shared/planning.h"

#include "daemon/planner/shared/cutoff.h"
#include "daemon/planner/shared/sort.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <inttypes.h>

bool planning_is_out_of_time(const struct planning *planning)
{
    return planning->peak != MP_NONE && now_ms() >= planning->deadline_ms;
}

static bool list_pins(struct planning *planning, struct mp_error *error)
{
    const struct mp_problem *problem = planning->problem;
    MP_AUTO_FREE struct sort_item *items = mp_new_array(2 * problem->count, sizeof *items);
    if (!items)
        return mp_fail_allocation(error);
    size_t count = 0;
    for (uint32_t i = 0; i < problem->count; i++)
        if (problem->buffers[i].pin != MP_NONE && problem->buffers[i].size > 0)
            items[count++] = (struct sort_item){problem->buffers[i].pin, i};
    sort_items(items, count);

    planning->pins = mp_new_array(count, sizeof *planning->pins);
    if (!planning->pins)
        return mp_fail_allocation(error);
    for (size_t k = 0; k < count; k++)
        planning->pins[k] = items[k].index;
    planning->pin_count = count;
    return true;
}

bool planning_begin(struct planning *planning, const struct mp_problem *problem,
                    const struct planner_options *options, struct mp_error *error)
{
    *planning = (struct planning){
        .problem = problem,
        .options = options,
        .trial = mp_new_array(problem->count, sizeof *planning->trial),
        .best = mp_new_array(problem->count, sizeof *planning->best),
        .peak = MP_NONE,
        .deadline_ms =
            options->time_limit_ms == MP_NONE ? MP_NONE : now_ms() + options->time_limit_ms,
    };
    if (!planning->trial || !planning->best)
        return mp_fail_allocation(error);
    bool ready = planning_may_go_on(planning, error) &&
                 sections_build(&planning->sections, problem, error) &&
                 planning_may_go_on(planning, error) &&
                 bound_find(&planning->bound, problem, &planning->sections, error) &&
                 list_pins(planning, error);
    planning->proved = planning->bound.bytes;
    return ready;
}

void planning_clear(struct planning *planning)
{
    sections_clear(&planning->sections);
    free(planning->pins);
    free(planning->trial);
    free(planning->best);
    *planning = (struct planning){0};
}

uint64_t planning_peak_of(const struct planning *planning, const uint64_t *offsets)
{
    uint64_t peak = 0;
    for (size_t i = 0; i < planning->problem->count; i++)
        if (planning->problem->buffers[i].size > 0)
            peak = larger(peak, offsets[i] + planning->problem->buffers[i].size);
    return peak;
}

static void report_progress(const struct planning *planning)
{
    struct planner_progress *progress = planning->options->progress;
    if (progress) {
        progress->bound = planning->proved;
        progress->peak = planning->peak;
    }
}

void planning_offer(struct planning *planning, const char *strategy)
{
    uint64_t *offsets = planning->trial;
    uint64_t peak = planning_peak_of(planning, offsets);
    if (peak >= planning->peak)
        return;
    planning->trial = planning->best;
    planning->best = offsets;
    planning->peak = peak;
    planning->winner = strategy;
    struct plan_watcher *watcher = planning->options->watcher;
    if (watcher)
        watcher->see(watcher, &(struct plan){offsets, peak, .strategy = strategy}, NULL);
    report_progress(planning);
}

void planning_prove(struct planning *planning, uint64_t bytes)
{
    planning->proved = larger(planning->proved, bytes);
    report_progress(planning);
}

bool planning_would_settle(const struct planning *planning, uint64_t peak, uint64_t proved)
{
    uint64_t capacity = planning->options->capacity;
    return capacity == MP_NONE ? peak <= proved : peak <= capacity || proved > capacity;
}

uint64_t planning_halfway(const struct planning *planning)
{
    uint64_t now = now_ms(), deadline = planning->deadline_ms;
    return deadline == MP_NONE || deadline <= now ? deadline : now + (deadline - now) / 2;
}

struct planner_options planning_nested_options(const struct planning *planning)
{
    struct planner_options options = *planning->options;
    options.progress = NULL;
    if (planning->deadline_ms != MP_NONE)
        options.time_limit_ms = planning->deadline_ms - smaller(planning->deadline_ms, now_ms());
    return options;
}

bool planning_conclude(struct planning *planning, bool finished, const char *strategy,
                       bool names_winner, struct plan *plan, struct mp_error *error)
{
    uint64_t capacity = planning->options->capacity;
    /* A strategy that was stopped still gives the best plan that it had. */
    if (!finished && (error->code != MP_UNDECIDED || planning->peak == MP_NONE))
        return false;
    if (planning->proved > capacity)
        return mp_fail(
            error, MP_NO_FIT,
            "the problem does not fit in %" PRIu64 " bytes: every step fits on its own, but a "
            "complete search shows that no placement does; the lowest peak found is %" PRIu64,
            capacity, planning->peak);
    if (planning->peak == MP_NONE)
        return mp_fail(error, MP_UNDECIDED,
                       "strategy \"%s\" found no plan within %" PRIu64
                       " bytes, though one may exist: the bound is %" PRIu64,
                       strategy, capacity, planning->proved);
    if (planning->peak > capacity)
        return mp_fail(error, MP_UNDECIDED,
                       "strategy \"%s\" found no plan within %" PRIu64 " bytes%s, though one may "
                       "exist: its lowest peak is %" PRIu64 " and the bound is %" PRIu64,
                       strategy, capacity, finished ? "" : " in the time that it had",
                       planning->peak, planning->proved);

    *plan = (struct plan){
        .offsets = planning->best,
        .peak = planning->peak,
        .bound = planning->proved,
        .optimal = planning->peak == planning->proved,
        .repeatable = finished && planning->deadline_ms == MP_NONE,
        .strategy = names_winner ? planning->winner : strategy,
    };
    planning->best = NULL;
    return true;
}
