/*
 * Replays a named region's steps in two processes. One writes each buffer at its first step, and
 * the other checks every byte at its last, which fails if two live buffers share bytes or the
 * processes do not. A buffer with gaps may rightly fail, since its contents are lost in them.
 */
#include <memplan.h>

#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct event {
    uint64_t step;
    size_t buffer;
};

/* One of the two processes. */
struct player {
    bool writes;
    int from_peer, to_peer;
    uint64_t salt; /* so that bytes left by an earlier replay do not pass */
    memplan_region *region;
    const memplan_plan *plan;
    uint64_t bytes_checked;
    size_t damaged;
};

static int compare_events(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    return (a->step > b->step) - (a->step < b->step);
}

static struct event *sorted_events(const memplan_plan *plan,
                                   uint64_t (*step_of)(const memplan_plan *, size_t))
{
    size_t count = memplan_plan_buffer_count(plan);
    struct event *events = calloc(count + 1, sizeof *events);
    if (!events) {
        perror("replay");
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        events[i] = (struct event){step_of(plan, i), i};
    qsort(events, count, sizeof *events, compare_events);
    return events;
}

static uint64_t scramble(uint64_t number)
{
    number *= 0x9e3779b97f4a7c15U;
    return number ^ number >> 32;
}

/* The eight bytes that belong at `position` of a buffer. */
static uint64_t pattern(const struct player *player, size_t buffer, uint64_t position)
{
    return scramble(scramble(player->salt << 32 | buffer) + position);
}

static void write_buffer(const struct player *player, size_t buffer)
{
    char *bytes = memplan_region_at(player->region, buffer);
    uint64_t size = memplan_plan_size(player->plan, buffer), at = 0, word;
    for (; size - at >= sizeof word; at += sizeof word) {
        word = pattern(player, buffer, at);
        memcpy(bytes + at, &word, sizeof word);
    }
    word = pattern(player, buffer, at);
    memcpy(bytes + at, &word, size - at);
}

static void check_buffer(struct player *player, size_t buffer)
{
    const char *bytes = memplan_region_at(player->region, buffer);
    uint64_t size = memplan_plan_size(player->plan, buffer), at = 0, word, differences = 0;
    for (; size - at >= sizeof word; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        differences |= word ^ pattern(player, buffer, at);
    }
    word = pattern(player, buffer, at);
    player->damaged += differences != 0 || memcmp(bytes + at, &word, size - at) != 0;
    player->bytes_checked += size;
}

/* Both fail if the other process has gone. */
static bool give_turn(const struct player *player)
{
    return write(player->to_peer, "", 1) == 1;
}

static bool await_turn(const struct player *player)
{
    char token;
    return read(player->from_peer, &token, 1) == 1;
}

/* A round writes all that is born before the next deaths, and then checks those that die. */
static bool play_rounds(struct player *player, const struct event *births,
                        const struct event *deaths)
{
    size_t count = memplan_plan_buffer_count(player->plan), born = 0, dead = 0;
    while (dead < count) {
        uint64_t upper = deaths[dead].step;
        for (; player->writes && born < count && births[born].step < upper; born++)
            write_buffer(player, births[born].buffer);
        if (!(player->writes ? give_turn(player) : await_turn(player)))
            return false;
        for (; dead < count && deaths[dead].step == upper; dead++)
            if (!player->writes)
                check_buffer(player, deaths[dead].buffer);
        if (!(player->writes ? await_turn(player) : give_turn(player)))
            return false;
    }
    return true;
}

static bool play_region(struct player *player)
{
    player->plan = memplan_region_plan(player->region);
    struct event *births = sorted_events(player->plan, memplan_plan_lower);
    struct event *deaths = sorted_events(player->plan, memplan_plan_upper);
    bool finished = births && deaths && play_rounds(player, births, deaths);
    free(births);
    free(deaths);
    if (player->writes)
        return finished;
    if (finished)
        printf("replayed %zu buffers in two processes: %" PRIu64 " bytes checked in a region of "
               "%" PRIu64 ", %zu buffers damaged\n",
               memplan_plan_buffer_count(player->plan), player->bytes_checked,
               memplan_region_size(player->region), player->damaged);
    else
        fprintf(stderr, "replay: the writing process stopped early\n");
    return finished && player->damaged == 0;
}

/* The writer attaches only once the checker has, so that a wrong name is reported once. */
static bool play(struct player *player, const char *socket_path, const char *name)
{
    if (player->writes && !await_turn(player))
        return false;
    memplan_error *error = NULL;
    memplan_connection *connection = memplan_connect(socket_path, &error);
    player->region = memplan_attach(connection, name, NULL, &error);
    bool passed = player->region && (player->writes || give_turn(player)) && play_region(player);
    passed &= memplan_release(player->region, &error);
    if (error)
        fprintf(stderr, "replay: %s\n", memplan_error_message(error));
    memplan_error_free(error);
    memplan_disconnect(connection);
    return passed;
}

static bool replay(const char *socket_path, const char *name)
{
    struct player player = {.salt = (uint64_t)getpid()};
    int to_checker[2], to_writer[2];
    pid_t writer;
    if (pipe(to_checker) < 0 || pipe(to_writer) < 0 || (writer = fork()) < 0) {
        perror("replay");
        return false;
    }
    player.writes = writer == 0;
    const int *incoming = player.writes ? to_writer : to_checker;
    const int *outgoing = player.writes ? to_checker : to_writer;
    player.from_peer = incoming[0];
    player.to_peer = outgoing[1];
    close(incoming[1]);
    close(outgoing[0]);

    bool passed = play(&player, socket_path, name);
    close(player.from_peer);
    close(player.to_peer);
    int status;
    return player.writes ? passed : waitpid(writer, &status, 0) == writer && status == 0 && passed;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"socket", required_argument, NULL, 's'}, {0}};
    const char *socket_path = NULL;
    int option;
    while ((option = getopt_long(argc, argv, "", options, NULL)) == 's')
        socket_path = optarg;
    if (option != -1 || optind != argc - 1) {
        fprintf(stderr, "usage: replay [--socket PATH] NAME\n");
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    return replay(socket_path, argv[optind]) ? 0 : 1;
}
