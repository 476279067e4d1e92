/*
 * restart_worker SEED: takes, checks and releases regions of every kind until its stdin ends, and
 * then prints how many it took. Any failed call or changed byte ends it with an error.
 */
#include <memplan.h>

#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PLANS = 4,
    PLACES = 8,
    WAIT_MS = 120000
};

enum kind {
    ANONYMOUS,
    NAMED,
    KEPT,
    SHARED,
    GROUPED,
    KINDS
};

struct place {
    enum kind kind;
    memplan_region *region; /* NULL if the place is free, or the daemon alone keeps the region */
    uint64_t stamp;         /* 0 if the place is free */
    char name[64];
};

static memplan_connection *connection;
static memplan_plan *plans[PLANS];
static memplan_error *error;

#define CHECK(condition)   \
    ((condition) ? (void)0 \
                 : errx(1, "line %d: %s: %s", __LINE__, #condition, memplan_error_message(error)))

static unsigned pick(unsigned count)
{
    return (unsigned)random() % count;
}

static void fill(const memplan_region *region, uint64_t stamp)
{
    uint64_t *words = memplan_region_data(region),
             count = memplan_region_size(region) / sizeof *words;
    for (uint64_t i = 0; i < count; i++)
        words[i] = stamp * (2 * i + 1);
}

static bool is_intact(const memplan_region *region, uint64_t stamp)
{
    const uint64_t *words = memplan_region_data(region);
    uint64_t count = memplan_region_size(region) / sizeof *words, differences = 0;
    for (uint64_t i = 0; i < count; i++)
        differences |= words[i] ^ stamp * (2 * i + 1);
    return count > 0 && differences == 0;
}

static memplan_plan *solve(uint64_t size)
{
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_buffer(problem, "data", size, 0, 1);
    memplan_plan *plan = memplan_solve(connection, problem, NULL, &error);
    memplan_problem_free(problem);
    CHECK(plan);
    return plan;
}

static memplan_region *reserve(const char *name, const memplan_options *options)
{
    const memplan_plan *plan = plans[pick(PLANS)];
    if (pick(4) > 0)
        return memplan_reserve(connection, plan, name, options, &error);
    memplan_request *request = memplan_request_reserve(connection, plan, name, options, &error);
    struct pollfd entry = {.fd = memplan_request_descriptor(request), .events = POLLIN};
    while (!memplan_request_ready(request))
        CHECK(poll(&entry, 1, WAIT_MS) == 1);
    return memplan_request_finish(request, &error);
}

/* All workers compete to draft these, and know what a published one must hold. */
static void take_shared(struct place *place, const memplan_options *options)
{
    place->stamp = 1 + pick(32);
    snprintf(place->name, sizeof place->name, "shared-%u", (unsigned)place->stamp);
    place->region = memplan_get_or_create(connection, plans[place->stamp % PLANS], place->name,
                                          options, &error);
    CHECK(place->region);
    if (!memplan_region_is_published(place->region)) {
        fill(place->region, place->stamp);
        CHECK(memplan_publish(place->region, &error));
    }
}

static void take_own(struct place *place, memplan_options *options, unsigned serial)
{
    place->stamp = (uint64_t)getpid() << 32 | serial;
    snprintf(place->name, sizeof place->name, "%d-%u", getpid(), serial);
    memplan_options_set_keep(options, place->kind == KEPT);
    if (place->kind == GROUPED)
        memplan_options_set_group(options, "turns", 1);
    bool has_name = place->kind == NAMED || place->kind == KEPT;
    place->region = reserve(has_name ? place->name : NULL, options);
    CHECK(place->region);
    fill(place->region, place->stamp);
}

static void give_back(struct place *place)
{
    if (place->kind == NAMED || place->kind == KEPT) {
        memplan_region *again = memplan_attach(connection, place->name, NULL, &error);
        CHECK(again && is_intact(again, place->stamp));
        CHECK(memplan_release(again, &error));
    }
    if (place->kind == KEPT)
        CHECK(memplan_remove(connection, place->name, &error));
    CHECK(!place->region || is_intact(place->region, place->stamp));
    CHECK(memplan_release(place->region, &error));
    *place = (struct place){0};
}

static void take(struct place *place, unsigned serial)
{
    memplan_options *options = memplan_options_new();
    memplan_options_set_wait(options, WAIT_MS);
    place->kind = pick(KINDS);
    if (place->kind == SHARED)
        take_shared(place, options);
    else
        take_own(place, options, serial);
    memplan_options_free(options);
    if (place->kind == GROUPED) {
        give_back(place);
    } else if (place->kind == KEPT) {
        CHECK(memplan_release(place->region, &error));
        place->region = NULL;
    }
}

static bool holds_anything(void)
{
    memplan_table *holds = memplan_list_holds(connection, &error);
    CHECK(holds);
    bool found = false;
    for (size_t row = 0; row < memplan_table_rows(holds); row++)
        found |= memplan_table_number(holds, row, "pid") == (uint64_t)getpid();
    memplan_table_free(holds);
    return found;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    srandom((unsigned)strtoul(argv[1], NULL, 10));
    connection = memplan_connect(NULL, &error);
    for (unsigned i = 0; i < PLANS; i++)
        plans[i] = solve((uint64_t)4096 << 2 * i);

    struct place places[PLACES] = {0};
    unsigned taken = 0;
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) == 0) {
        struct place *place = &places[pick(PLACES)];
        if (place->stamp)
            give_back(place);
        take(place, ++taken);
    }
    for (unsigned i = 0; i < PLACES; i++)
        give_back(&places[i]);

    /* Exiting would hide a hold that was granted twice. Tethers end without a reply. */
    for (unsigned waited_ms = 0; holds_anything(); waited_ms += 10) {
        CHECK(waited_ms < WAIT_MS / 10);
        usleep(10000);
    }
    for (unsigned i = 0; i < PLANS; i++)
        memplan_plan_free(plans[i]);
    memplan_disconnect(connection);
    printf("%u\n", taken);
    return 0;
}
