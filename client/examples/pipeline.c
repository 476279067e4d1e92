/*
 * Three processes work on frames that never leave one region. The first produces them, the second
 * blurs them on two streams, and the third reduces each to a number.
 */
#include <memplan.h>

#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SIDE = 256,
    PIXELS = SIDE * SIDE,
    FRAMES = 16,   /* in each run */
    IN_FLIGHT = 3, /* how far the producer may be ahead of the reducer */
    RUNS = 8,
    TIMEOUT_MS = 60000 /* for a process that dies before it has joined */
};

/* Op number STAGES * frame + stage does that stage for that frame. */
enum stage {
    PRODUCE,
    BLUR,
    REDUCE,
    STAGES
};

/* ---- The arithmetic ---- */

static void produce(uint8_t *frame, uint64_t time)
{
    for (uint64_t i = 0; i < PIXELS; i++)
        frame[i] = (uint8_t)((i % SIDE + time) * (i / SIDE + 3 * time) >> 3);
}

static void blur(const uint8_t *frame, uint16_t *across, uint8_t *blurred)
{
    for (size_t i = 0; i < PIXELS; i++)
        across[i] = (uint16_t)(frame[i] + frame[(i + 1) % PIXELS]);
    for (size_t i = 0; i < PIXELS; i++)
        blurred[i] = (uint8_t)((across[i] + across[(i + SIDE) % PIXELS]) / 4);
}

static uint64_t reduce(const uint8_t *blurred)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < PIXELS; i++)
        sum += blurred[i] * (i + 1);
    return sum;
}

/* The same work with no pipeline, to compare with. */
static uint64_t expected_sum(uint64_t time)
{
    static uint8_t frame[PIXELS], blurred[PIXELS];
    static uint16_t across[PIXELS];
    produce(frame, time);
    blur(frame, across, blurred);
    return reduce(blurred);
}

/* ---- The graph ---- */

struct id {
    char text[32];
};

static struct id id(const char *word, int number)
{
    struct id made;
    snprintf(made.text, sizeof made.text, "%s%d", word, number);
    return made;
}

static void add_frame(memplan_problem *graph, int i)
{
    struct id frame = id("frame", i), blurred = id("blurred", i), sum = id("sum", i);
    memplan_problem_add_tensor(graph, frame.text, PIXELS, MEMPLAN_KIND_TEMPORARY);
    memplan_problem_add_tensor(graph, blurred.text, PIXELS, MEMPLAN_KIND_TEMPORARY);
    memplan_problem_add_tensor(graph, sum.text, sizeof(uint64_t), MEMPLAN_KIND_OUTPUT);

    size_t op = memplan_problem_add_op(graph, id("produce", i).text);
    memplan_problem_add_output(graph, op, frame.text);
    /* Without this, every frame could be live at once, and none could share bytes. */
    if (i >= IN_FLIGHT)
        memplan_problem_add_after(graph, op, id("reduce", i - IN_FLIGHT).text);

    op = memplan_problem_add_op(graph, id("blur", i).text);
    memplan_problem_set_stream(graph, op, 1 + (uint64_t)i % 2);
    memplan_problem_add_input(graph, op, frame.text);
    memplan_problem_add_output(graph, op, blurred.text);
    memplan_problem_add_in_place(graph, op, blurred.text, frame.text);
    memplan_problem_add_workspace(graph, op, PIXELS * sizeof(uint16_t));

    op = memplan_problem_add_op(graph, id("reduce", i).text);
    memplan_problem_set_stream(graph, op, 3);
    memplan_problem_add_input(graph, op, blurred.text);
    memplan_problem_add_output(graph, op, sum.text);
}

/* ---- Running it ---- */

static void check(const memplan_error *error)
{
    if (error)
        errx(1, "%s", memplan_error_message(error));
}

/* One stage of frames first, first + stride, and so on. */
struct stream {
    memplan_region *region;
    memplan_participant *participant;
    enum stage stage;
    size_t first, stride;
};

static void *first_of(const memplan_region *region, memplan_indexes buffers)
{
    return buffers.count ? memplan_region_at(region, buffers.items[0]) : NULL;
}

static void do_ops(const struct stream *stream, uint64_t run)
{
    const memplan_region *region = stream->region;
    const memplan_plan *plan = memplan_region_plan(region);
    memplan_error *error = NULL;
    for (size_t frame = stream->first; frame < FRAMES; frame += stream->stride) {
        size_t op = STAGES * frame + stream->stage;
        void *input = first_of(region, memplan_plan_inputs(plan, op));
        void *output = first_of(region, memplan_plan_outputs(plan, op));
        memplan_begin_op(stream->participant, run, op, TIMEOUT_MS, &error);
        check(error);
        if (stream->stage == PRODUCE)
            produce(output, run * FRAMES + frame);
        else if (stream->stage == BLUR)
            blur(input, first_of(region, memplan_plan_workspaces(plan, op)), output);
        else
            *(uint64_t *)output = reduce(input);
        memplan_end_op(stream->participant, op, NULL, NULL, &error);
        check(error);
    }
}

static void *do_runs(void *stream)
{
    for (uint64_t run = 0; run < RUNS; run++)
        do_ops(stream, run);
    return NULL;
}

static void start_process(const char *socket_path, const char *name, enum stage stage)
{
    pid_t child = fork();
    if (child < 0)
        err(1, "cannot fork");
    if (child > 0)
        return;
    memplan_error *error = NULL;
    memplan_connection *connection = memplan_connect(socket_path, &error);
    memplan_region *region = memplan_attach(connection, name, NULL, &error);
    memplan_participant *participant = memplan_join(region, &error);
    check(error);
    if (stage == PRODUCE) {
        do_runs(&(struct stream){region, participant, PRODUCE, 0, 1});
    } else {
        struct stream even = {region, participant, BLUR, 0, 2};
        struct stream odd = {region, participant, BLUR, 1, 2};
        pthread_t thread;
        if (pthread_create(&thread, NULL, do_runs, &odd) != 0)
            errx(1, "cannot start a thread");
        do_runs(&even);
        pthread_join(thread, NULL);
    }
    /* To exit without leaving would count as a death, and break the run. */
    _exit(memplan_leave(participant, NULL) ? 0 : 1);
}

/* Starts each run, reduces its frames, and returns how many sums were wrong. */
static int lead(memplan_region *region, memplan_participant *participant)
{
    memplan_error *error = NULL;
    int wrong = 0;
    for (uint64_t run = 0; run < RUNS; run++) {
        memplan_start_run(participant, run, &error);
        check(error);
        do_ops(&(struct stream){region, participant, REDUCE, 0, 1}, run);
        memplan_await_run(participant, run, TIMEOUT_MS, &error);
        check(error);
        for (int i = 0; i < FRAMES; i++) {
            const uint64_t *sum = memplan_region_find(region, id("sum", i).text);
            wrong += *sum != expected_sum(run * FRAMES + (uint64_t)i);
        }
    }
    return wrong;
}

int main(int argc, char **argv)
{
    if (argc != 1 && (argc != 3 || strcmp(argv[1], "--socket") != 0)) {
        fprintf(stderr, "usage: pipeline [--socket PATH]\n");
        return 2;
    }
    const char *socket_path = argc == 3 ? argv[2] : NULL;
    struct id name = id("pipeline-", getpid());

    memplan_problem *graph = memplan_problem_new();
    memplan_problem_set_order(graph, MEMPLAN_ORDER_STREAMS);
    for (int i = 0; i < FRAMES; i++)
        add_frame(graph, i);
    memplan_error *error = NULL;
    memplan_connection *connection = memplan_connect(socket_path, &error);
    memplan_plan *plan = memplan_solve(connection, graph, NULL, &error);
    memplan_region *region = memplan_reserve(connection, plan, name.text, NULL, &error);
    memplan_participant *participant = memplan_join(region, &error);
    check(error);
    memplan_set_checking(participant, true);

    start_process(socket_path, name.text, PRODUCE);
    start_process(socket_path, name.text, BLUR);
    int wrong = lead(region, participant);
    bool failed = wrong > 0;
    for (int status; wait(&status) > 0;)
        failed |= status != 0;

    uint64_t apart = 0;
    for (size_t i = 0; i < memplan_plan_buffer_count(plan); i++)
        apart += memplan_plan_size(plan, i);
    printf("%d frames through three processes, %d wrong\n", RUNS * FRAMES, wrong);
    printf("peak %" PRIu64 " bytes, for buffers that add up to %" PRIu64 "\n",
           memplan_plan_peak(plan), apart);

    memplan_leave(participant, NULL);
    memplan_release(region, NULL);
    memplan_plan_free(plan);
    memplan_problem_free(graph);
    memplan_disconnect(connection);
    return failed;
}
