/* restart_scenes SCENE: the client's side of each test in test_restart.py. */
#include <memplan.h>

#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WAIT_MS = 120000
};

static memplan_connection *connection;
static memplan_plan *plan;
static memplan_options *options;
static _Thread_local memplan_error *error;

#define CHECK(condition)   \
    ((condition) ? (void)0 \
                 : errx(1, "line %d: %s: %s", __LINE__, #condition, memplan_error_message(error)))

static void say(const char *word)
{
    puts(word);
    fflush(stdout);
}

/* Lets the test act, until it answers with a line. */
static void pause_at(const char *word)
{
    say(word);
    CHECK(getchar() == '\n');
}

static void expect(memplan_code code, const char *words)
{
    CHECK(memplan_error_code(error) == code && strstr(memplan_error_message(error), words));
    memplan_error_free(error);
    error = NULL;
}

static char *data_of(const memplan_region *region)
{
    CHECK(region);
    return memplan_region_data(region);
}

static memplan_region *reserve_marked(const char *name)
{
    memplan_region *region = memplan_reserve(connection, plan, name, options, &error);
    *data_of(region) = 42;
    return region;
}

static void release_marked(memplan_region *region)
{
    CHECK(*data_of(region) == 42 && memplan_release(region, &error));
}

static void idle(void)
{
    pause_at("connected");
    memplan_region *region = reserve_marked("mine");
    CHECK(chdir("/") == 0);
    pause_at("holding");
    release_marked(memplan_attach(connection, "mine", NULL, &error));
    release_marked(region);
}

static atomic_bool stopping;

static void *cycle(void *unused)
{
    while (!stopping)
        release_marked(reserve_marked(NULL));
    return unused;
}

static void threads(void)
{
    pthread_t all[16];
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        CHECK(pthread_create(&all[i], NULL, cycle, NULL) == 0);
    pause_at("busy");
    stopping = true;
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        pthread_join(all[i], NULL);
    pause_at("released");
}

static void waiter(void)
{
    memplan_options_set_wait(options, WAIT_MS);
    CHECK(memplan_release(memplan_attach(connection, "late", options, &error), &error) && !error);
}

static void polling_waiter(void)
{
    memplan_options_set_wait(options, WAIT_MS);
    memplan_request *request = memplan_request_attach(connection, "late", options, &error);
    struct pollfd entry = {.fd = memplan_request_descriptor(request), .events = POLLIN};
    for (unsigned wakings = 0; !memplan_request_ready(request); wakings++)
        CHECK(poll(&entry, 1, WAIT_MS) == 1 && wakings < 5000);
    CHECK(memplan_release(memplan_request_finish(request, &error), &error) && !error);
}

static void *time_out(void *unused)
{
    memplan_options_set_wait(options, WAIT_MS);
    CHECK(!memplan_attach(connection, "never", options, &error));
    expect(MEMPLAN_TIMEOUT, "");
    return unused;
}

static void cancelled(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, time_out, NULL) == 0);
    pause_at("waiting");
    memplan_cancel(connection);
    say("cancelled");
    pthread_join(thread, NULL);
}

static void forked(void)
{
    memplan_options_set_draft(options, true);
    memplan_region *region = reserve_marked("weights");
    CHECK(memplan_publish(region, &error));
    pid_t child = fork();
    if (child == 0) {
        pause_at("forked");
        release_marked(region);
        _exit(0);
    }
    release_marked(region);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void lost(void)
{
    memplan_region *region = reserve_marked(NULL);
    pause_at("holding");
    CHECK(!memplan_status(connection, &error));
    expect(MEMPLAN_STATE_LOST, "lost its state; regions that you hold stay mapped");
    CHECK(*data_of(region) == 42 && !memplan_release(region, &error));
    expect(MEMPLAN_STATE_LOST, "lost its state");
}

static void outlasted(void)
{
    memplan_region *region = reserve_marked(NULL);
    pause_at("holding");
    CHECK(!memplan_reserve(connection, plan, NULL, NULL, &error));
    expect(MEMPLAN_UNAVAILABLE, "has not come back");
    pause_at("gave up");
    release_marked(region);
    pause_at("released");
}

static void cut_off(void)
{
    CHECK(!memplan_trim(connection, NULL, &error));
    expect(MEMPLAN_UNAVAILABLE, "not sent again");
    memplan_region *region = reserve_marked(NULL);
    CHECK(!memplan_use_arena(connection, "late", &error));
    expect(MEMPLAN_INVALID, "before the connection's first");
    release_marked(region);
}

static void one_of_each(void)
{
    memplan_options_set_keep(options, true);
    release_marked(reserve_marked("kept"));
    release_marked(memplan_attach(connection, "kept", NULL, &error));
    CHECK(memplan_remove(connection, "kept", &error));
    memplan_options_set_keep(options, false);
    memplan_options_set_draft(options, true);
    memplan_region *draft = reserve_marked("draft");
    CHECK(memplan_publish(draft, &error));
    release_marked(draft);
    pause_at("released");
}

int main(int argc, char **argv)
{
#define SCENE(name) \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {SCENE(idle),      SCENE(threads),    SCENE(waiter), SCENE(polling_waiter),
                  SCENE(cancelled), SCENE(forked),     SCENE(lost),   SCENE(outlasted),
                  SCENE(cut_off),   SCENE(one_of_each)};
    size_t scene = 0;
    CHECK(argc == 2);
    while (strcmp(scenes[scene].name, argv[1]) != 0) {
        scene++;
        CHECK(scene < sizeof scenes / sizeof *scenes);
    }
    connection = memplan_connect(NULL, &error);
    options = memplan_options_new();
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_buffer(problem, "data", 4096, 0, 1);
    plan = memplan_solve(connection, problem, NULL, &error);
    memplan_problem_free(problem);
    CHECK(plan);
    scenes[scene].play();
    memplan_plan_free(plan);
    memplan_options_free(options);
    memplan_disconnect(connection);
    return 0;
}
