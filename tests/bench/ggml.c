/* usage: ggml MEMPLAND. Sets the ggml adapter beside ggml_gallocr, on one transformer block. */
#include "tests/bench/baseline.h"
#include "tests/bench/ggml_block.h"

#include <err.h>
#include <memplan-ggml.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WIDTH = 512,
    WORKERS = 4,
    WORKER_TOKENS = 1024,
    ROUNDS = 21,
    PATIENCE_MS = 60000
};

static char folder[] = "/tmp/memplan-XXXXXX", socket_path[64];

/* One block and its graph, placed by gallocr or, if there is a connection, by memplan. */
struct model {
    struct block block;
    struct pass pass;
    ggml_backend_t cpu;
    ggml_gallocr_t gallocr;
    memplan_connection *connection;
    memplan_plan *plan;
    memplan_options *options;
    memplan_region *region;
    memplan_ggml_binding *binding;
};

static void check(const memplan_error *error)
{
    if (error)
        errx(1, "%s", memplan_error_message(error));
}

static pid_t fork_child(void)
{
    fflush(stdout);
    pid_t child = fork();
    if (child < 0)
        err(1, "fork");
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGTERM);
    return child;
}

static void end_child(pid_t child)
{
    kill(child, SIGTERM);
    waitpid(child, NULL, 0);
}

static pid_t start_daemon(const char *program)
{
    pid_t daemon = fork_child();
    if (daemon == 0) {
        execl(program, program, "--socket", socket_path, "--memory", "1G", NULL);
        err(1, "%s", program);
    }
    for (int waited = 0; waited < PATIENCE_MS; waited++, usleep(1000)) {
        memplan_connection *connection = memplan_connect(socket_path, NULL);
        memplan_disconnect(connection);
        if (connection)
            return daemon;
    }
    errx(1, "%s did not start", program);
}

static struct model model_new(int tokens, bool shares)
{
    struct model model = {.block = block_new(WIDTH, 0), .cpu = ggml_backend_cpu_init()};
    model.pass = pass_new(&model.block, tokens, 0);
    ggml_backend_cpu_set_n_threads(model.cpu, 1);
    if (!shares) {
        model.gallocr = ggml_gallocr_new(ggml_backend_cpu_buffer_type());
        if (!ggml_gallocr_alloc_graph(model.gallocr, model.pass.graph))
            errx(1, "gallocr is out of memory");
        return model;
    }
    memplan_error *error = NULL;
    model.connection = memplan_connect(socket_path, &error);
    model.plan = memplan_ggml_solve(model.connection, model.pass.graph, NULL, &error);
    check(error);
    model.options = memplan_options_new();
    memplan_options_set_group(model.options, "compute", 1);
    memplan_options_set_wait(model.options, PATIENCE_MS);
    return model;
}

static void model_free(struct model *model)
{
    memplan_options_free(model->options);
    memplan_plan_free(model->plan);
    memplan_disconnect(model->connection);
    ggml_gallocr_free(model->gallocr);
    ggml_backend_free(model->cpu);
    pass_free(&model->pass);
    block_free(&model->block);
}

static void begin_turn(struct model *model)
{
    if (!model->connection)
        return;
    memplan_error *error = NULL;
    model->region = memplan_reserve(model->connection, model->plan, NULL, model->options, &error);
    model->binding = memplan_ggml_bind(model->pass.graph, model->region, &error);
    check(error);
}

static void end_turn(struct model *model)
{
    memplan_error *error = NULL;
    memplan_ggml_unbind(model->binding);
    memplan_release(model->region, &error);
    check(error);
}

/* Returns the time that it took. */
static double compute(const struct model *model)
{
    double start = now_ns();
    float *output = pass_compute(&model->pass, model->cpu, 1);
    if (!output)
        errx(1, "ggml could not compute the block");
    free(output);
    return now_ns() - start;
}

static void time_turns(int tokens)
{
    struct model own = model_new(tokens, false), shared = model_new(tokens, true);
    double own_ns[ROUNDS], shared_ns[ROUNDS], turn_ns[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        own_ns[round] = compute(&own);
        double start = now_ns();
        begin_turn(&shared);
        shared_ns[round] = compute(&shared);
        end_turn(&shared);
        turn_ns[round] = now_ns() - start - shared_ns[round];
    }
    size_t own_bytes = ggml_gallocr_get_buffer_size(own.gallocr, 0);
    double baseline = median(own_ns, ROUNDS), turn = median(turn_ns, ROUNDS);
    printf("%6d %13zu %13.3f %10.2f %17.2f %8.0f %13.2f%%\n", tokens, own_bytes,
           (double)memplan_plan_peak(shared.plan) / (double)own_bytes, baseline / 1e6,
           median(shared_ns, ROUNDS) / baseline, turn / 1e3, 100 * turn / baseline);
    model_free(&own);
    model_free(&shared);
}

/* Times planning and binding, per node, on a chain of ops. */
static void time_chain(size_t nodes)
{
    size_t size = (nodes + 1) * ggml_tensor_overhead() + ggml_graph_overhead_custom(nodes, false);
    struct ggml_context *c =
        ggml_init((struct ggml_init_params){.mem_size = size, .no_alloc = true});
    struct ggml_cgraph *graph = ggml_new_graph_custom(c, nodes, false);
    struct ggml_tensor *x = ggml_new_tensor_1d(c, GGML_TYPE_F32, WIDTH);
    for (size_t n = 0; n < nodes; n++)
        ggml_build_forward_expand(graph, x = n % 2 ? ggml_dup(c, x) : ggml_sqr(c, x));
    memplan_error *error = NULL;
    memplan_connection *connection = memplan_connect(socket_path, &error);
    double start = now_ns();
    memplan_plan *plan = memplan_ggml_solve(connection, graph, NULL, &error);
    double solve_ns = now_ns() - start, bind_ns[ROUNDS];
    memplan_region *region = memplan_reserve(connection, plan, NULL, NULL, &error);
    for (int round = 0; round < ROUNDS; round++) {
        start = now_ns();
        memplan_ggml_unbind(memplan_ggml_bind(graph, region, &error));
        bind_ns[round] = now_ns() - start;
    }
    memplan_release(region, &error);
    check(error);
    printf("%7zu %17.0f %16.0f\n", nodes, solve_ns / (double)nodes,
           median(bind_ns, ROUNDS) / (double)nodes);
    memplan_plan_free(plan);
    memplan_disconnect(connection);
    ggml_free(c);
}

static double pss_mib(pid_t pid)
{
    char path[64], line[256];
    snprintf(path, sizeof path, "/proc/%d/smaps_rollup", (int)pid);
    FILE *file = fopen(path, "re");
    double kib = -1;
    while (file && kib < 0 && fgets(line, sizeof line, file))
        if (strncmp(line, "Pss:", 4) == 0)
            kib = strtod(line + 4, NULL);
    if (kib < 0)
        errx(1, "%s gives no Pss", path);
    fclose(file);
    return kib / 1024;
}

/* Stops itself once it is loaded, and again after its turns. The last one stops within a turn. */
static void work(bool shares, bool is_last)
{
    struct model model = model_new(WORKER_TOKENS, shares);
    raise(SIGSTOP);
    for (int turn = 0; turn < 2; turn++) {
        begin_turn(&model);
        compute(&model);
        if (is_last && turn == 1)
            break;
        end_turn(&model);
    }
    raise(SIGSTOP);
    _exit(0);
}

static void await_stop(pid_t worker)
{
    int status;
    if (waitpid(worker, &status, WUNTRACED) != worker || !WIFSTOPPED(status))
        errx(1, "a worker failed");
}

static double total_pss_mib(const pid_t *workers, pid_t daemon)
{
    double total = daemon ? pss_mib(daemon) : 0;
    for (int w = 0; w < WORKERS; w++)
        total += pss_mib(workers[w]);
    return total;
}

/* Without a daemon, the workers use gallocr. Returns what computing added. */
static double measure_workers(pid_t daemon)
{
    pid_t workers[WORKERS];
    for (int w = 0; w < WORKERS; w++) {
        if ((workers[w] = fork_child()) == 0)
            work(daemon != 0, w == WORKERS - 1);
        await_stop(workers[w]);
    }
    double loaded = total_pss_mib(workers, daemon);
    for (int w = 0; w < WORKERS; w++) {
        kill(workers[w], SIGCONT);
        await_stop(workers[w]);
    }
    double total = total_pss_mib(workers, daemon);
    for (int w = 0; w < WORKERS; w++) {
        kill(workers[w], SIGCONT);
        waitpid(workers[w], NULL, 0);
    }
    printf("%-24s %8.1f %15.1f %8.1f\n", daemon ? "memplan, with the daemon" : "gallocr", loaded,
           total, total - loaded);
    return total - loaded;
}

int main(int count, char **arguments)
{
    if (count != 2)
        errx(2, "usage: ggml MEMPLAND");
    if (!mkdtemp(folder))
        err(1, "%s", folder);
    snprintf(socket_path, sizeof socket_path, "%s/socket", folder);
    pid_t daemon = start_daemon(arguments[1]);

    printf("PSS in MiB of %d workers at %d tokens\n%-24s %8s %15s %8s\n", WORKERS, WORKER_TOKENS,
           "", "loaded", "after computing", "added");
    double own = measure_workers(0), shared = measure_workers(daemon);
    printf("memplan adds %.3f of what gallocr adds\n\n", shared / own);

    puts("tokens gallocr bytes peak/gallocr  gallocr ms compute/gallocr's  turn us turn/gallocr's");
    for (int tokens = 1; tokens <= 256; tokens *= tokens == 1 ? 16 : 4)
        time_turns(tokens);
    puts("\n  nodes solve ns per node bind ns per node");
    for (size_t nodes = 1000; nodes <= 100000; nodes *= 10)
        time_chain(nodes);

    end_child(daemon);
    char lock_path[sizeof socket_path + sizeof ".lock"];
    snprintf(lock_path, sizeof lock_path, "%s.lock", socket_path);
    unlink(lock_path);
    rmdir(folder);
}
