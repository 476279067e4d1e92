#include "daemon/plan_task.h"

#include "daemon/envelope.h"
#include "daemon/graph_reader.h"
#include "daemon/log.h"
#include "daemon/planner/graph/plan_graph.h"
#include "daemon/planner/graph/verify_graph.h"
#include "daemon/planner/team.h"
#include "daemon/planner/verify.h"
#include "proto/array.h"
#include "proto/problem_codec.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    BUFFERS_WORTH_A_THREAD = 5000
};

/* A request, decoded. */
struct decoded {
    bool is_graph;
    struct mp_problem problem;
    struct graph graph;
    uint32_t *sequence;
    struct planner_options options;
    char strategy[64];
    bool offsets_are_pins, wants_progress;
    struct plan plan;
    struct stored_plan *stored;
};

typedef bool request_reader(struct decoded *request, const msgpack_object *params,
                            struct mp_error *error);
typedef bool request_runner(struct decoded *request, struct mp_error *error);

static bool read_problem(struct decoded *request, const msgpack_object *buffers,
                         const msgpack_object *graph, struct mp_error *error)
{
    if (!buffers == !graph)
        return mp_fail(error, MP_INVALID, "give either \"buffers\" or \"graph\"");
    if (buffers)
        return mp_read_problem(buffers, &request->problem, error);
    request->is_graph = true;
    if (!graph_read(graph, &request->graph, error))
        return false;
    request->sequence = mp_new_array(request->graph.op_count, sizeof *request->sequence);
    return request->sequence || mp_fail_allocation(error);
}

static bool check_placement(const struct decoded *request, uint64_t *peak, struct mp_error *error)
{
    return request->is_graph
               ? verify_graph(&request->graph, request->sequence, request->plan.offsets, peak,
                              error)
               : verify_placement(&request->problem, request->plan.offsets, peak, error);
}

static bool read_plan_params(struct decoded *request, const msgpack_object *params,
                             struct mp_error *error)
{
    const msgpack_object *buffers = NULL, *graph = NULL;
    msgpack_object_str strategy = {0};
    uint64_t threads = 0;
    const struct mp_field fields[] = {
        {"buffers", MP_MAP, &buffers},
        {"graph", MP_MAP, &graph},
        {"strategy", MP_TEXT, &strategy},
        {"capacity", MP_NUMBER, &request->options.capacity},
        {"time_limit_ms", MP_NUMBER, &request->options.time_limit_ms},
        {"threads", MP_NUMBER, &threads},
        {"progress", MP_FLAG, &request->wants_progress},
        {0},
    };
    if (!mp_read_params(params, "plan", fields, error))
        return false;
    if (strategy.size >= sizeof request->strategy)
        return mp_fail(error, MP_INVALID, "unknown strategy %s",
                       mp_quote_bytes(strategy.ptr, strategy.size).text);
    if (strategy.ptr)
        request->options.strategy = memcpy(request->strategy, strategy.ptr, strategy.size);
    if (threads > 0 && threads < request->options.threads)
        request->options.threads = (unsigned)threads;
    return read_problem(request, buffers, graph, error);
}

static bool check_own_plan(const struct decoded *request, struct mp_error *error)
{
    uint64_t peak;
    if (check_placement(request, &peak, error)) {
        if (peak == request->plan.peak && request->plan.bound <= peak &&
            peak <= request->options.capacity)
            return true;
        mp_error_set(error, MP_MISPLACED, MP_NO_INDEX, "its peak, bound and capacity disagree");
    }
    if (error->code != MP_MISPLACED)
        return false;
    log_line(LOG_ERR, "the planner made an invalid plan: %s", error->message);
    return mp_fail(error, MP_UNAVAILABLE,
                   "the planner made an invalid plan, which is a bug in memplan: %s",
                   error->message);
}

static void store(struct decoded *request, struct mp_error *error)
{
    request->stored = request->is_graph ? stored_graph_plan_new(&request->graph, request->sequence,
                                                                &request->plan, error)
                                        : stored_plan_new(&request->problem, &request->plan, error);
}

/* Checking and encoding a plan only read it, and for a large one take about as long as making it.
 */
struct finishing {
    struct decoded *request;
    bool is_valid;
    struct mp_error check_error, *store_error;
};

static void finish_part(void *context, size_t part)
{
    struct finishing *finishing = context;
    if (part == 0)
        store(finishing->request, finishing->store_error);
    else
        finishing->is_valid = check_own_plan(finishing->request, &finishing->check_error);
}

static bool solve(struct decoded *request, struct mp_error *error)
{
    if (request->is_graph
            ? !plan_graph(&request->graph, &request->options, request->sequence, &request->plan,
                          error)
            : !planner_plan(&request->problem, &request->options, &request->plan, error))
        return false;
    struct finishing finishing = {request, .store_error = error};
    bool is_large = request->problem.count + request->graph.buffer_count > BUFFERS_WORTH_A_THREAD;
    struct team *team =
        team_new(is_large && request->options.threads > 1 ? 2 : 1, finish_part, &finishing);
    if (!team)
        return mp_fail_allocation(error);
    team_run(team, 2);
    team_free(team);
    if (!finishing.is_valid)
        *error = finishing.check_error;
    return finishing.is_valid && request->stored;
}

static bool read_sequence(struct decoded *request, const msgpack_object_array *sequence,
                          struct mp_error *error)
{
    const struct graph *graph = &request->graph;
    if (sequence && (!request->is_graph || sequence->size != graph->op_count))
        return mp_fail(error, MP_INVALID,
                       "verify: \"sequence\" must have an item for each op of a graph");
    for (size_t k = 0; k < graph->op_count; k++) {
        uint64_t op = graph->sequence[k];
        if (sequence &&
            (!mp_read_value(&sequence->ptr[k], MP_NUMBER, &op) || op >= graph->op_count))
            return mp_fail(error, MP_INVALID, "verify: sequence[%zu] must be the index of an op",
                           k);
        request->sequence[k] = (uint32_t)op;
    }
    return true;
}

static bool read_verify_params(struct decoded *request, const msgpack_object *params,
                               struct mp_error *error)
{
    const msgpack_object *buffers = NULL, *graph = NULL;
    const msgpack_object_array *offsets = NULL, *sequence = NULL;
    const struct mp_field fields[] = {
        {"buffers", MP_MAP, &buffers},
        {"graph", MP_MAP, &graph},
        {"offsets", MP_ARRAY, &offsets},
        {"sequence", MP_ARRAY, &sequence},
        {"capacity", MP_NUMBER, &request->options.capacity},
        {0},
    };
    if (!mp_read_params(params, "verify", fields, error) ||
        !read_problem(request, buffers, graph, error) || !read_sequence(request, sequence, error))
        return false;
    if (graph && !offsets)
        return mp_fail(error, MP_INVALID, "verify: a graph needs \"offsets\"");
    size_t count = graph ? request->graph.buffer_count : request->problem.count;
    if (offsets && offsets->size != count)
        return mp_fail(error, MP_INVALID, "verify: there are %u offsets for %zu buffers",
                       offsets->size, count);
    request->plan.offsets = mp_new_array(count, sizeof *request->plan.offsets);
    if (!request->plan.offsets)
        return mp_fail_allocation(error);
    if (offsets)
        return mp_read_numbers(offsets, "offsets", request->plan.offsets, error);
    for (size_t i = 0; i < count; i++)
        request->plan.offsets[i] = request->problem.buffers[i].pin;
    request->offsets_are_pins = true;
    return true;
}

/* The offsets under test must not count as constraints, or every placement would be optimal. */
static bool bound_without_pins(struct decoded *request, struct mp_error *error)
{
    struct mp_buffer *buffers = request->problem.buffers;
    for (size_t i = 0; i < request->problem.count; i++)
        buffers[i].pin = MP_NONE;
    bool found = planner_bound(&request->problem, &request->plan.bound, error);
    for (size_t i = 0; i < request->problem.count; i++)
        buffers[i].pin = request->plan.offsets[i];
    return found;
}

static bool find_bound(struct decoded *request, struct mp_error *error)
{
    if (request->is_graph)
        return plan_graph_bound(&request->graph, &request->plan.bound, error);
    return request->offsets_are_pins
               ? bound_without_pins(request, error)
               : planner_bound(&request->problem, &request->plan.bound, error);
}

static bool verify(struct decoded *request, struct mp_error *error)
{
    struct plan *plan = &request->plan;
    if (!check_placement(request, &plan->peak, error))
        return false;
    if (plan->peak > request->options.capacity)
        return mp_fail(error, MP_MISPLACED,
                       "the placement needs %" PRIu64 " bytes, above the capacity of %" PRIu64,
                       plan->peak, request->options.capacity);
    if (!find_bound(request, error))
        return false;
    plan->optimal = plan->peak == plan->bound;
    plan->strategy = "given";
    store(request, error);
    return request->stored != NULL;
}

static void carry_out(struct plan_task *task, request_reader *read, request_runner *run)
{
    struct decoded request = {.options = {.capacity = MP_NONE,
                                          .time_limit_ms = MP_NONE,
                                          .threads = task->max_threads,
                                          .stop = task->stop,
                                          .progress = &task->progress}};
    struct mp_error *error = &task->error;
    msgpack_unpacked unpacked;
    const msgpack_object *params =
        envelope_unpack_params(&unpacked, task->params, task->params_size, error);
    bool understood = params && read(&request, params, error);
    msgpack_unpacked_destroy(&unpacked);
    task->wants_progress = understood && request.wants_progress;

    if (understood && run(&request, error))
        task->result = request.stored;
    else
        stored_plan_free(request.stored);
    task->repeatable = request.plan.repeatable;
    free(request.plan.offsets);
    free(request.sequence);
    mp_problem_clear(&request.problem);
    graph_clear(&request.graph);
}

void plan_task_solve(struct plan_task *task)
{
    carry_out(task, read_plan_params, solve);
}

void plan_task_verify(struct plan_task *task)
{
    carry_out(task, read_verify_params, verify);
}
