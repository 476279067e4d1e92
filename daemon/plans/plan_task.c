#include "daemon/plans/plan_task.h"

#include "daemon/base/log.h"
#include "daemon/base/params.h"
#include "daemon/base/workers.h"
#include "daemon/planner/graph/verify_graph.h"
#include "daemon/planner/shared/team.h"
#include "daemon/planner/verify.h"
#include "daemon/planner/verify_pools.h"
#include "daemon/plans/plan_encoder.h"
#include "daemon/plans/plan_params.h"
#include "daemon/plans/pool_bound.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    BUFFERS_WORTH_A_THREAD = 5000
};

/* Without pools, only the totals' peak is set. */
static bool check_placement(const struct decoded *decoded, struct pool_totals *totals,
                            struct mp_error *error)
{
    const struct plan *plan = &decoded->plan;
    const struct graph *graph = &decoded->graph;
    struct pooling pooling = pooling_of(&decoded->pooled);
    *totals = (struct pool_totals){0};
    if (pool_count(decoded) == 0)
        return decoded->is_graph
                   ? verify_graph(graph, decoded->sequence, plan->offsets, &totals->peak, error)
                   : verify_placement(&decoded->problem, plan->offsets, &totals->peak, error);
    return decoded->is_graph ? verify_graph_pools(graph, decoded->sequence, &pooling, plan->pools,
                                                  plan->offsets, totals, error)
                             : verify_pools(&decoded->problem, &pooling, plan->pools, plan->offsets,
                                            totals, error);
}

/* Checks the placement, and takes the plan's figures from the verifier. */
static bool measure(struct decoded *decoded, struct mp_error *error)
{
    struct plan *plan = &decoded->plan;
    struct pool_totals totals;
    if (!check_placement(decoded, &totals, error))
        return false;
    plan->peak = totals.peak;
    plan->spill = totals.spill;
    memcpy(plan->pool_peaks, totals.peaks, sizeof totals.peaks);
    memcpy(plan->pool_traffic, totals.traffic, sizeof totals.traffic);
    return true;
}

static bool pools_agree(const struct plan *plan, const struct pool_totals *totals, size_t count)
{
    for (size_t pool = 0; pool < count; pool++)
        if (plan->pool_peaks[pool] != totals->peaks[pool] ||
            plan->pool_traffic[pool] != totals->traffic[pool])
            return false;
    return count == 0 || (plan->spill == totals->spill && plan->spill_bound <= plan->spill);
}

static bool check_own_plan(const struct decoded *decoded, struct mp_error *error)
{
    const struct plan *plan = &decoded->plan;
    struct pool_totals totals;
    if (check_placement(decoded, &totals, error)) {
        if (totals.peak != plan->peak || plan->bound > plan->peak ||
            plan->peak > decoded->options.capacity)
            mp_error_set(error, MP_MISPLACED, MP_NO_INDEX, "its peak, bound and capacity disagree");
        else if (!pools_agree(plan, &totals, pool_count(decoded)))
            mp_error_set(error, MP_MISPLACED, MP_NO_INDEX, "its pools' figures are wrong");
        else
            return true;
    }
    if (error->code != MP_MISPLACED)
        return false;
    log_line(LOG_ERR, "the planner made an invalid plan: %s", error->message);
    return mp_fail(error, MP_UNAVAILABLE,
                   "the planner made an invalid plan, which is a bug in memplan: %s",
                   error->message);
}

static bool encode(struct decoded *decoded, struct mp_error *error)
{
    struct encoded_plan *encoded = &decoded->encoded;
    struct pooling pooling = pooling_of(&decoded->pooled);
    return decoded->is_graph
               ? encode_graph_plan(encoded, &decoded->graph, decoded->sequence, &pooling,
                                   &decoded->plan, error)
               : encode_plan(encoded, &decoded->problem, &pooling, &decoded->plan, error);
}

/* Checking and encoding a plan only read it, and for a large one take about as long as making it.
 */
struct finishing {
    struct decoded *decoded;
    bool is_valid, is_encoded;
    struct mp_error check_error, *encode_error;
};

static void finish_part(void *context, size_t part)
{
    struct finishing *finishing = context;
    if (part == 0)
        finishing->is_encoded = encode(finishing->decoded, finishing->encode_error);
    else
        finishing->is_valid = check_own_plan(finishing->decoded, &finishing->check_error);
}

static bool run_planner(struct decoded *decoded, struct mp_error *error)
{
    const struct planner_options *options = &decoded->options;
    struct pooling pooling = pooling_of(&decoded->pooled);
    struct plan *plan = &decoded->plan;
    if (pool_count(decoded) == 0)
        return decoded->is_graph
                   ? plan_graph(&decoded->graph, options, decoded->sequence, plan, error)
                   : planner_plan(&decoded->problem, options, plan, error);
    return decoded->is_graph ? plan_graph_pools(&decoded->graph, &pooling, options,
                                                decoded->sequence, plan, error)
                             : plan_pools(&decoded->problem, &pooling, options, plan, error);
}

static bool solve(struct decoded *decoded, struct mp_error *error)
{
    if (decoded->is_graph && !graph_plan_may_fit(&decoded->graph, error))
        return false;
    if (!run_planner(decoded, error))
        return false;
    struct finishing finishing = {decoded, .encode_error = error};
    bool is_large = decoded->problem.count + decoded->graph.buffer_count > BUFFERS_WORTH_A_THREAD;
    struct team *team =
        team_new(is_large && decoded->options.threads > 1 ? 2 : 1, finish_part, &finishing);
    if (!team)
        return mp_fail_allocation(error);
    team_run(team, 2);
    team_free(team);
    if (!finishing.is_valid)
        *error = finishing.check_error;
    return finishing.is_valid && finishing.is_encoded;
}

/* The offsets under test must not count as constraints, or every placement would be optimal. */
static bool bound_without_pins(struct decoded *decoded, struct mp_error *error)
{
    struct mp_buffer *buffers = decoded->problem.buffers;
    for (size_t i = 0; i < decoded->problem.count; i++)
        buffers[i].pin = MP_NONE;
    bool found = planner_bound(&decoded->problem, &decoded->plan.bound, error);
    for (size_t i = 0; i < decoded->problem.count; i++)
        buffers[i].pin = decoded->plan.offsets[i];
    return found;
}

static bool find_bound(struct decoded *decoded, struct mp_error *error)
{
    if (pool_count(decoded) > 0)
        return decoded->is_graph ? pool_graph_bound(&decoded->graph, &decoded->plan, error)
                                 : pool_bound(&decoded->problem, &decoded->plan, error);
    if (decoded->is_graph)
        return plan_graph_bound(&decoded->graph, &decoded->plan.bound, error);
    return decoded->offsets_are_pins
               ? bound_without_pins(decoded, error)
               : planner_bound(&decoded->problem, &decoded->plan.bound, error);
}

/* With several pools, that is plain to see only if all but the first are empty. */
static bool is_plainly_optimal(const struct decoded *decoded)
{
    const struct plan *plan = &decoded->plan;
    return pool_count(decoded) > 1 ? plan->peak == plan->pool_peaks[0] : plan->peak == plan->bound;
}

static bool verify(struct decoded *decoded, struct mp_error *error)
{
    struct plan *plan = &decoded->plan;
    if (!measure(decoded, error))
        return false;
    if (plan->peak > decoded->options.capacity)
        return mp_fail(error, MP_MISPLACED,
                       "the placement needs %" PRIu64 " bytes, above the capacity of %" PRIu64,
                       plan->peak, decoded->options.capacity);
    if (!find_bound(decoded, error))
        return false;
    plan->optimal = is_plainly_optimal(decoded);
    plan->strategy = "given";
    return encode(decoded, error);
}

typedef bool params_reader(struct decoded *decoded, const msgpack_object *params,
                           struct mp_error *error);

static bool decode(struct decoded *decoded, struct plan_task *task, params_reader *read,
                   struct mp_error *error)
{
    *decoded = (struct decoded){.options = {.capacity = MP_NONE,
                                            .time_limit_ms = MP_NONE,
                                            .threads = task->threads,
                                            .stop = task->stop,
                                            .progress = &task->progress}};
    msgpack_unpacked unpacked;
    const msgpack_object *params = params_unpack(&unpacked, task->params, task->params_size, error);
    bool understood = params && read(decoded, params, error);
    msgpack_unpacked_destroy(&unpacked);
    return understood;
}

static void hand_over(struct decoded *decoded, struct plan_outcome *outcome)
{
    outcome->repeatable = decoded->plan.repeatable;
    if (!outcome->succeeded) {
        mp_writer_clear(&decoded->encoded.wire);
        return;
    }
    outcome->result = decoded->encoded;
    outcome->verdict = (struct verdict){decoded->plan.bound, decoded->plan.optimal,
                                        .spill_bound = decoded->plan.spill_bound};
    outcome->merit = plan_merit_of(&decoded->plan, pool_count(decoded));
    snprintf(outcome->verdict.strategy, sizeof outcome->verdict.strategy, "%s",
             decoded->plan.strategy);
}

/* Keeps a copy of the planner's best plan. */
struct watch {
    struct plan_watcher watcher;
    struct plan_task *task;
    struct decoded best; /* borrows the problem, and owns its offsets, pools and sequence */
    struct plan_merit merit;
};

static void keep_if_best(struct plan_watcher *watcher, const struct plan *plan,
                         const uint32_t *sequence)
{
    struct watch *watch = CONTAINER_OF(watcher, struct watch, watcher);
    struct decoded *best = &watch->best;
    struct plan_merit merit = plan_merit_of(plan, pool_count(best));
    pthread_mutex_lock(&watch->task->mutex);
    best->plan.spill_bound = larger(best->plan.spill_bound, plan->spill_bound);
    if (plan_merit_is_better(&merit, &watch->merit)) {
        watch->merit = merit;
        watch->task->kept_peak = best->plan.peak = plan->peak;
        /* As in a finished plan, only "best" names its winner. */
        const char *asked =
            best->options.strategy ? best->options.strategy : planner_strategy_name(0);
        best->plan.strategy = strcmp(asked, "best") == 0 ? plan->strategy : asked;
        memcpy(best->plan.offsets, plan->offsets, buffer_count(best) * sizeof *plan->offsets);
        if (plan->pools)
            memcpy(best->plan.pools, plan->pools, buffer_count(best));
        if (sequence)
            memcpy(best->sequence, sequence, best->graph.op_count * sizeof *sequence);
    }
    pthread_mutex_unlock(&watch->task->mutex);
}

static void show_watch(struct plan_task *task, struct watch *watch)
{
    pthread_mutex_lock(&task->mutex);
    task->watch = watch;
    task->has_ended = !watch;
    pthread_mutex_unlock(&task->mutex);
}

static bool solve_watched(struct decoded *decoded, struct plan_task *task, struct mp_error *error)
{
    MP_AUTO_FREE uint64_t *offsets = mp_new_array(buffer_count(decoded), sizeof *offsets);
    MP_AUTO_FREE uint32_t *sequence = mp_new_array(decoded->graph.op_count, sizeof *sequence);
    bool has_pools = pool_count(decoded) > 0;
    MP_AUTO_FREE uint8_t *pools =
        has_pools ? mp_new_array(buffer_count(decoded), sizeof *pools) : NULL;
    if (!offsets || !sequence || (has_pools && !pools))
        return mp_fail_allocation(error);
    struct watch watch = {{keep_if_best}, task, *decoded, .merit = {{MP_NONE}}};
    watch.best.plan = (struct plan){offsets, MP_NONE, .pools = pools};
    watch.best.sequence = sequence;
    decoded->options.watcher = &watch.watcher;
    show_watch(task, &watch);
    bool solved = solve(decoded, error);
    show_watch(task, NULL);
    decoded->options.watcher = NULL;
    return solved;
}

static bool finish_early(struct decoded *copy, uint64_t proved, struct mp_error *error)
{
    struct plan *plan = &copy->plan;
    if (!measure(copy, error) || !find_bound(copy, error))
        return false;
    /* What is proved for one sequence or one choice of pools says nothing about the others. */
    if (pool_count(copy) == 0 && (!copy->is_graph || copy->graph.order != MP_BEST))
        plan->bound = larger(plan->bound, proved);
    plan->optimal = is_plainly_optimal(copy);
    return encode(copy, error);
}

bool plan_task_best_so_far(struct plan_task *task, struct plan_outcome *outcome)
{
    pthread_mutex_lock(&task->mutex);
    bool has_ended = task->has_ended;
    const struct decoded *best = task->watch ? &task->watch->best : NULL;
    if (best && best->plan.peak != MP_NONE && best->plan.peak <= best->options.capacity) {
        struct decoded copy = *best;
        outcome->succeeded = finish_early(&copy, task->progress.bound, &outcome->error);
        hand_over(&copy, outcome);
    }
    pthread_mutex_unlock(&task->mutex);
    return !has_ended;
}

void plan_task_init(struct plan_task *task, const atomic_bool *stop)
{
    *task = (struct plan_task){.stop = stop, .progress.peak = MP_NONE, .kept_peak = MP_NONE};
    pthread_mutex_init(&task->mutex, NULL);
}

void plan_task_clear(struct plan_task *task)
{
    pthread_mutex_destroy(&task->mutex);
}

void plan_task_prepare(struct plan_task *task, const char *params, size_t size, unsigned threads)
{
    task->params = params;
    task->params_size = size;
    task->threads = threads;
    task->has_ended = false;
}

void plan_task_solve(struct plan_task *task, struct plan_outcome *outcome)
{
    struct decoded decoded;
    outcome->succeeded = decode(&decoded, task, read_plan_params, &outcome->error) &&
                         solve_watched(&decoded, task, &outcome->error);
    hand_over(&decoded, outcome);
    decoded_clear(&decoded);
}

void plan_task_verify(struct plan_task *task, struct plan_outcome *outcome)
{
    struct decoded decoded;
    outcome->succeeded = decode(&decoded, task, read_verify_params, &outcome->error) &&
                         verify(&decoded, &outcome->error);
    hand_over(&decoded, outcome);
    decoded_clear(&decoded);
}
