/* Random graphs, run on real threads in random legal interleavings, with every byte checked. */
#include "tests/support/harness.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SEEDS = 40,
    RUNS = 4,
    THREADS = 4,
    MAX_OPS = 40,
    MAX_TENSORS = 4 + 3 * MAX_OPS,
    MAX_BUFFERS = MAX_TENSORS + 2 * MAX_OPS
};

/* What the test knows of a tensor without asking the plan. */
struct tensor {
    char id[24];
    memplan_kind kind;
    size_t base;
    uint64_t size, offset_in_base;
    uint64_t users; /* of a base: a bit for each op */
};

struct trial {
    uint64_t seed, random;
    struct tensor tensors[MAX_TENSORS];
    size_t tensor_count, op_count;
    bool has_overlaps;           /* for its permissions, or else they are in place */
    size_t overwritten[MAX_OPS]; /* the base that the op may overwrite, or MEMPLAN_NO_INDEX */
    struct turn {
        size_t op, thread;
        bool yields;
    } turns[RUNS][MAX_OPS];
    memplan_region *region;
    const memplan_plan *plan;
    bool worked[MAX_OPS];         /* plain, so that TSan sees a death reported too early */
    unsigned deaths[MAX_BUFFERS]; /* likewise for one reported twice */
};

struct worker {
    struct trial *trial;
    size_t number;
    memplan_participant *participant;
    pthread_t thread;
};

static uint64_t scramble(uint64_t number)
{
    number *= 0x9e3779b97f4a7c15U;
    return number ^ number >> 32;
}

static size_t below(struct trial *trial, size_t limit)
{
    return scramble(scramble(++trial->random)) % limit;
}

static struct tensor *add_tensor(struct trial *trial, memplan_problem *problem, uint64_t size,
                                 memplan_kind kind)
{
    size_t index = trial->tensor_count++;
    struct tensor *tensor = &trial->tensors[index];
    *tensor = (struct tensor){.kind = kind, .base = index, .size = size};
    snprintf(tensor->id, sizeof tensor->id, "t%zu", index);
    assert_int_equal(memplan_problem_add_tensor(problem, tensor->id, size, kind), index);
    return tensor;
}

static const char *add_view(struct trial *trial, memplan_problem *problem, const struct tensor *of)
{
    uint64_t offset = below(trial, 2) ? 0 : below(trial, of->size);
    struct tensor *view =
        add_tensor(trial, problem, 1 + below(trial, of->size - offset), MEMPLAN_KIND_TEMPORARY);
    memplan_problem_set_view(problem, view->base, of->id, offset);
    view->base = of->base;
    view->offset_in_base = of->offset_in_base + offset;
    return view->id;
}

/* Mostly a recent one, so that buffers die and their bytes are reused. */
static const struct tensor *pick_tensor(struct trial *trial, size_t count)
{
    return &trial->tensors[count - 1 - below(trial, below(trial, 6) ? 4 : count)];
}

static void add_op(struct trial *trial, memplan_problem *problem, size_t op)
{
    char id[24];
    snprintf(id, sizeof id, "op%zu", op);
    memplan_problem_add_op(problem, id);
    memplan_problem_set_stream(problem, op, below(trial, 3));
    size_t known = trial->tensor_count;
    const struct tensor *input = NULL, *output = NULL;
    for (size_t n = below(trial, 8) ? 1 + below(trial, 2) : 0; n > 0; n--) {
        input = pick_tensor(trial, known);
        memplan_problem_add_input(problem, op, input->id);
        trial->tensors[input->base].users |= UINT64_C(1) << op;
    }
    for (size_t n = 1 + (below(trial, 4) == 0); n > 0; n--) {
        uint64_t size = input && below(trial, 2) ? input->size : 1 + below(trial, 600);
        output = add_tensor(trial, problem, size,
                            below(trial, 12) ? MEMPLAN_KIND_TEMPORARY : MEMPLAN_KIND_OUTPUT);
        memplan_problem_add_output(problem, op, output->id);
        trial->tensors[output->base].users |= UINT64_C(1) << op;
    }
    trial->overwritten[op] = input && below(trial, 2) ? input->base : MEMPLAN_NO_INDEX;
    if (input && trial->overwritten[op] != MEMPLAN_NO_INDEX && trial->has_overlaps)
        memplan_problem_add_overlap(problem, op, output->id, input->id, below(trial, 100));
    else if (input && trial->overwritten[op] != MEMPLAN_NO_INDEX)
        memplan_problem_add_in_place(problem, op, output->id, input->id);
    else if (input && trial->tensors[input->base].kind != MEMPLAN_KIND_EXTERNAL && below(trial, 2))
        memplan_problem_add_output(problem, op, add_view(trial, problem, input));
    for (size_t n = below(trial, 3) ? 0 : 1 + below(trial, 2); n > 0; n--)
        memplan_problem_add_workspace(problem, op, 1 + below(trial, 300));
    if (below(trial, 8) == 0)
        memplan_problem_add_shape_input(problem, op, pick_tensor(trial, known)->id);
    if (op > 0 && below(trial, 4) == 0) {
        snprintf(id, sizeof id, "op%zu", below(trial, op));
        memplan_problem_add_after(problem, op, id);
    }
}

static memplan_problem *random_graph(struct trial *trial, memplan_order order)
{
    static const memplan_kind given[] = {MEMPLAN_KIND_EXTERNAL, MEMPLAN_KIND_PERSISTENT,
                                         MEMPLAN_KIND_INPUT, MEMPLAN_KIND_INPUT};
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_set_order(problem, order);
    memplan_problem_set_default_alignment(problem, below(trial, 2) ? 1 : 64);
    for (size_t i = 0; i < sizeof given / sizeof *given; i++)
        add_tensor(trial, problem, 1 + below(trial, 600), given[i]);
    /* Large graphs with overlaps take the search long. */
    trial->op_count = 1 + below(trial, trial->has_overlaps ? MAX_OPS / 4 : MAX_OPS);
    for (size_t op = 0; op < trial->op_count; op++)
        add_op(trial, problem, op);
    return problem;
}

/* Each thread takes its ops in one shared legal order, so they cannot deadlock. */
static void deal_turns(struct trial *trial, struct turn *turns)
{
    bool dealt[MAX_OPS] = {0};
    for (size_t count = 0; count < trial->op_count;) {
        size_t op = below(trial, trial->op_count);
        memplan_indexes earlier = memplan_plan_predecessors(trial->plan, op);
        bool ready = !dealt[op];
        for (size_t i = 0; i < earlier.count; i++)
            ready &= dealt[earlier.items[i]];
        if (ready) {
            dealt[op] = true;
            turns[count] = (struct turn){.op = op, .thread = below(trial, THREADS)};
            turns[count++].yields = below(trial, 2);
        }
    }
}

static struct tensor describe(const struct trial *trial, size_t index)
{
    if (index < trial->tensor_count)
        return trial->tensors[index];
    return (struct tensor){.base = index, .size = memplan_plan_size(trial->plan, index)};
}

/* Writes the buffer's own bytes for this run, or checks them. A view has its base's. */
static void touch(const struct trial *trial, uint64_t run, size_t index, bool writes)
{
    struct tensor tensor = describe(trial, index);
    memplan_kind kind = describe(trial, tensor.base).kind;
    unsigned char *bytes = memplan_region_at(trial->region, index);
    REQUIRE((bytes == NULL) == (kind == MEMPLAN_KIND_EXTERNAL));
    if (!bytes || (writes && tensor.base != index))
        return;
    uint64_t salt = scramble((kind == MEMPLAN_KIND_PERSISTENT ? 0 : run) << 32 | (tensor.base + 1));
    for (uint64_t at = 0; at < tensor.size; at++) {
        unsigned char expected = scramble(salt + tensor.offset_in_base + at) % MEMPLAN_DEAD_BYTE;
        if (writes) {
            bytes[at] = expected;
        } else if (bytes[at] != expected) {
            fprintf(stderr, "seed %d, run %d: %s is damaged\n", (int)trial->seed, (int)run,
                    memplan_plan_id(trial->plan, index));
            _Exit(1);
        }
    }
}

static void touch_all(const struct trial *trial, uint64_t run, memplan_indexes buffers, bool writes)
{
    for (size_t i = 0; i < buffers.count; i++)
        touch(trial, run, buffers.items[i], writes);
}

static void work(struct trial *trial, uint64_t run, struct turn turn)
{
    memplan_indexes inputs = memplan_plan_inputs(trial->plan, turn.op);
    memplan_indexes outputs = memplan_plan_outputs(trial->plan, turn.op);
    memplan_indexes workspaces = memplan_plan_workspaces(trial->plan, turn.op);
    touch_all(trial, run, workspaces, true);
    touch_all(trial, run, inputs, false);
    touch_all(trial, run, outputs, true);
    if (turn.yields)
        sched_yield();
    touch_all(trial, run, workspaces, false);
    touch_all(trial, run, outputs, false);
    for (size_t i = 0; i < inputs.count; i++)
        if (trial->tensors[inputs.items[i]].base != trial->overwritten[turn.op])
            touch(trial, run, inputs.items[i], false);
    trial->worked[turn.op] = true;
}

static void note_death(void *context, size_t index)
{
    struct trial *trial = context;
    uint64_t users = describe(trial, describe(trial, index).base).users;
    for (size_t op = 0; op < trial->op_count; op++)
        REQUIRE(!(users >> op & 1) || trial->worked[op]);
    trial->deaths[index]++;
}

static void *take_turns(void *argument)
{
    const struct worker *worker = argument;
    struct trial *trial = worker->trial;
    for (uint64_t run = 0; run < RUNS; run++)
        for (size_t i = 0; i < trial->op_count; i++) {
            struct turn turn = trial->turns[run][i];
            if (turn.thread != worker->number)
                continue;
            REQUIRE(memplan_begin_op(worker->participant, run, turn.op, MEMPLAN_NONE, NULL));
            work(trial, run, turn);
            REQUIRE(memplan_end_op(worker->participant, turn.op, note_death, trial, NULL));
        }
    return NULL;
}

static void check_ended_run(struct trial *trial, uint64_t run)
{
    for (size_t i = 0; i < memplan_plan_buffer_count(trial->plan); i++) {
        struct tensor base = describe(trial, describe(trial, i).base);
        bool lasts = base.kind == MEMPLAN_KIND_OUTPUT || base.kind == MEMPLAN_KIND_PERSISTENT;
        if (lasts)
            touch(trial, run, i, false);
        bool dies = base.kind == MEMPLAN_KIND_EXTERNAL
                        ? memplan_plan_last_ops(trial->plan, i).count > 0
                        : !lasts && (base.users || i >= trial->tensor_count);
        REQUIRE(trial->deaths[i] == dies);
        trial->deaths[i] = 0;
    }
    for (size_t op = 0; op < trial->op_count; op++) {
        REQUIRE(trial->worked[op]);
        trial->worked[op] = false;
    }
}

static void conduct(struct trial *trial, memplan_participant *participant)
{
    for (uint64_t run = 0; run < RUNS; run++) {
        for (size_t i = 0; i < trial->tensor_count; i++)
            if (trial->tensors[i].kind == MEMPLAN_KIND_INPUT ||
                (trial->tensors[i].kind == MEMPLAN_KIND_PERSISTENT && run == 0))
                touch(trial, run, i, true);
        memplan_set_checking(participant, run % 2);
        REQUIRE(memplan_start_run(participant, run, NULL));
        REQUIRE(memplan_await_run(participant, run, MEMPLAN_NONE, NULL));
        check_ended_run(trial, run);
    }
}

/* Two threads share each participant. */
static void run_on_threads(struct trial *trial)
{
    memplan_participant *participants[THREADS / 2];
    for (size_t i = 0; i < THREADS / 2; i++)
        assert_non_null(participants[i] = memplan_join(trial->region, NULL));
    struct worker workers[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){trial, i, participants[i / 2], 0};
        REQUIRE(pthread_create(&workers[i].thread, NULL, take_turns, &workers[i]) == 0);
    }
    conduct(trial, participants[0]);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (size_t i = 0; i < THREADS / 2; i++)
        assert_true(memplan_leave(participants[i], NULL));
}

static size_t count_heirs(const struct trial *trial)
{
    size_t count = 0;
    for (size_t i = 0; i < trial->tensor_count; i++)
        count += memplan_plan_heir(trial->plan, i) != MEMPLAN_NO_INDEX;
    return count;
}

static void try_order(const struct fixture *fixture, memplan_order order)
{
    memplan_options *options = memplan_options_new();
    size_t in_place = 0, overlaps = 0;
    for (uint64_t seed = (uint64_t)order * SEEDS; seed < ((uint64_t)order + 1) * SEEDS; seed++) {
        struct trial trial = {.seed = seed, .random = seed << 32, .has_overlaps = seed % 4 == 0};
        memplan_error *error = NULL;
        memplan_problem *problem = random_graph(&trial, order);
        memplan_options_set_strategy(options, seed % 4 ? "best" : "auto");
        memplan_plan *plan = memplan_solve(fixture->connection, problem, options, &error);
        trial.plan = plan;
        trial.region = memplan_reserve(fixture->connection, plan, NULL, NULL, &error);
        if (error)
            fail_msg("seed %d: %s", (int)seed, memplan_error_message(error));
        for (size_t run = 0; run < RUNS; run++)
            deal_turns(&trial, trial.turns[run]);
        run_on_threads(&trial);
        *(trial.has_overlaps ? &overlaps : &in_place) += count_heirs(&trial);
        assert_true(memplan_release(trial.region, NULL));
        memplan_plan_free(plan);
        memplan_problem_free(problem);
    }
    memplan_options_free(options);
    assert_true(in_place > 0);
    assert_true(overlaps > 0);
}

static void listed_graphs_keep_their_bytes(void **state)
{
    try_order(*state, MEMPLAN_ORDER_LISTED);
}

static void graphs_on_streams_keep_their_bytes(void **state)
{
    try_order(*state, MEMPLAN_ORDER_STREAMS);
}

static void graphs_in_any_order_keep_their_bytes(void **state)
{
    try_order(*state, MEMPLAN_ORDER_ANY);
}

static void reordered_graphs_keep_their_bytes(void **state)
{
    try_order(*state, MEMPLAN_ORDER_BEST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(listed_graphs_keep_their_bytes),
        DAEMON_TEST(graphs_on_streams_keep_their_bytes),
        DAEMON_TEST(graphs_in_any_order_keep_their_bytes),
        DAEMON_TEST(reordered_graphs_keep_their_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
