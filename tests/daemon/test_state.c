/* The state on its own, with real arenas and lifelines and no socket. Every step is audited. */
#include "tests/support/unit.h"

#include "daemon/base/allocate.h"
#include "daemon/base/machine.h"
#include "daemon/state/admission.h"
#include "daemon/state/audit.h"
#include "daemon/state/lifeline.h"
#include "daemon/state/queue.h"

#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

enum {
    BUDGET_PAGES = 16,
    FOREVER_MS = 1000000,
};

/* The pager's thread lasts, so all tests share these, and each leaves them empty. */
static struct settings settings;
static struct memory memory;
static struct plans plans;
static struct state state;

struct process {
    struct client *client;
    int lifeline;
};

struct outcome {
    struct claim *claim; /* NULL once it has ended */
    enum mp_code code;
    struct answer answer;
};

static void settle(void)
{
    struct mp_error error;
    admission_settle(&state);
    if (!state_audit(&state, &error))
        fail_msg("%s", error.message);
}

static void turn(void)
{
    uv_run(state.loop, UV_RUN_ONCE);
    settle();
}

static struct process join_as(uid_t uid)
{
    struct mp_error error;
    struct process process;
    struct catalog *catalog = catalog_open(&state, "arena", &error);
    process.client =
        client_new(account_of(&state, uid), catalog, 1, NULL, &process.lifeline, &error);
    assert_non_null(process.client);
    client_confirm(process.client);
    catalog_unref(catalog);
    return process;
}

static void leave(struct process process)
{
    size_t before = state.client_count;
    close(process.lifeline);
    while (state.client_count == before)
        turn();
}

static void record(void *context, const struct answer *answer, const struct region *region,
                   const struct mp_error *error)
{
    struct outcome *outcome = context;
    assert_non_null(outcome->claim);
    assert_true(error || region->base == answer->base);
    *outcome = error ? (struct outcome){.code = error->code} : (struct outcome){.answer = *answer};
}

/* With no pages, it is an attach. */
static void ask(struct outcome *outcome, struct process process, unsigned pages, struct terms terms)
{
    struct stored_plan *plan = pages ? must_allocate(sizeof *plan) : NULL;
    if (plan) {
        plan->encoded.peak = pages * machine_page_size();
        plan->encoded.alignment = machine_page_size();
        snprintf(plan->encoded.id, sizeof plan->encoded.id, "%u", pages);
        plan = plan_store_adopt(&process.client->account->plans, plan);
    }
    *outcome = (struct outcome){claim_new(process.client, plan, &terms, MP_NONE, record, outcome)};
    plan_unref(plan);
    claim_start(outcome->claim);
    settle();
}

static enum mp_code await(const struct outcome *outcome)
{
    while (outcome->claim)
        turn();
    return outcome->code;
}

static struct hold *hold_of(struct process process, const struct outcome *outcome)
{
    struct mp_error error;
    assert_int_equal(await(outcome), MP_OK);
    return hold_find(process.client, outcome->answer.hold, &error);
}

static struct hold *reserve(struct process process, unsigned pages, struct terms terms)
{
    struct outcome outcome;
    ask(&outcome, process, pages, terms);
    return hold_of(process, &outcome);
}

static void release(struct hold *hold)
{
    hold_release(hold);
    settle();
}

static void a_release_finishes_waiters_in_their_order(void **unused)
{
    (void)unused;
    struct process holder = join_as(1), large = join_as(1), small = join_as(1), other = join_as(2);
    struct hold *held = reserve(holder, 10, (struct terms){0});
    struct outcome first, second;
    ask(&first, large, 12, (struct terms){.wait_ms = FOREVER_MS});
    ask(&second, small, 1, (struct terms){.wait_ms = FOREVER_MS});
    reserve(other, 1, (struct terms){0});
    assert_true(first.claim && second.claim && second.claim->obstacle == OBSTACLE_QUEUE);
    release(held);
    assert_true(await(&first) == MP_OK && await(&second) == MP_OK);
    assert_int_equal(state.tally.granted, 14 * machine_page_size());
    leave(holder), leave(large), leave(small), leave(other);
}

static void a_wait_ends_once_whatever_ends_it(void **unused)
{
    (void)unused;
    struct process holder = join_as(1), waiter = join_as(1), evicted = join_as(1);
    struct terms turn_terms = {.group = "g", .slots = 1, .wait_ms = 1};
    reserve(holder, 1, turn_terms);
    struct outcome timed, hurried, abandoned, denied, orphaned;
    ask(&timed, waiter, 1, turn_terms);
    assert_int_equal(await(&timed), MP_TIMEOUT);
    turn_terms.wait_ms = FOREVER_MS;
    ask(&hurried, waiter, 1, turn_terms);
    ask(&abandoned, waiter, 1, turn_terms);
    ask(&orphaned, waiter, 0, (struct terms){"absent", .wait_ms = FOREVER_MS});
    ask(&denied, evicted, 1, turn_terms);
    assert_int_equal(waiter.client->waiting, 3);
    claim_hurry(hurried.claim);
    claim_free(abandoned.claim);
    client_evict(evicted.client);
    leave(waiter);
    assert_true(hurried.code == MP_TIMEOUT && denied.code == MP_DENIED);
    assert_true(orphaned.code == MP_STATE_LOST && abandoned.claim);
    leave(holder), leave(evicted);
}

static void a_waiter_takes_over_a_draft_and_the_rest_attach(void **unused)
{
    (void)unused;
    struct process first = join_as(1), second = join_as(1), reader = join_as(1);
    struct terms terms = {"weights", .wait_ms = FOREVER_MS, .draft = true, .or_attach = true};
    reserve(first, 2, terms);
    struct outcome successor, attached;
    ask(&successor, second, 2, terms);
    ask(&attached, reader, 0, (struct terms){"weights", .wait_ms = FOREVER_MS});
    leave(first);
    struct region *draft = hold_of(second, &successor)->region;
    assert_true(attached.claim && !successor.answer.published);
    assert_true(admission_publish(draft, &(struct mp_error){0}));
    assert_true(!attached.claim && attached.answer.published);
    assert_ptr_equal(hold_of(reader, &attached)->region, draft);
    leave(second), leave(reader);
}

static void an_eviction_frees_the_budget_but_not_the_addresses(void **unused)
{
    (void)unused;
    struct process stuck = join_as(1), next = join_as(1);
    const struct region *lost = reserve(stuck, BUDGET_PAGES, (struct terms){"mine"})->region;
    client_evict(stuck.client);
    const struct region *fresh = reserve(next, BUDGET_PAGES, (struct terms){"mine"})->region;
    assert_int_equal(lost->state, REGION_EVICTED);
    assert_true(fresh->base >= lost->base + lost->size || lost->base >= fresh->base + fresh->size);
    leave(stuck), leave(next);
}

static void a_commit_can_be_abandoned(void **unused)
{
    (void)unused;
    struct process process = join_as(1);
    struct outcome outcome;
    ask(&outcome, process, BUDGET_PAGES, (struct terms){0});
    assert_non_null(outcome.claim->commit);
    claim_free(outcome.claim);
    reserve(process, BUDGET_PAGES, (struct terms){0});
    assert_non_null(outcome.claim);
    leave(process);
}

static void waiters_for_a_full_group_stand_aside(void **unused)
{
    (void)unused;
    struct process holder = join_as(1), waiter = join_as(1);
    struct terms terms = {.group = "g", .slots = 1, .wait_ms = FOREVER_MS};
    struct hold *slot = reserve(holder, 1, terms);
    struct outcome outcomes[20];
    for (size_t k = 0; k < MP_COUNT_OF(outcomes); k++)
        ask(&outcomes[k], waiter, 1, terms);
    for (size_t k = 0; k < MP_COUNT_OF(outcomes); k++) {
        assert_null(state.line);
        assert_non_null(outcomes[k].claim);
        release(slot);
        slot = hold_of(waiter, &outcomes[k]);
    }
    leave(holder), leave(waiter);
}

static struct terms random_terms(uint64_t *seed)
{
    struct terms terms = {.wait_ms = random_below(seed, 8) ? FOREVER_MS : 0};
    terms.slots = random_below(seed, 4);
    if (terms.slots > 0)
        snprintf(terms.group, sizeof terms.group, "%u", (unsigned)terms.slots);
    if (random_below(seed, 4) == 0) {
        snprintf(terms.name, sizeof terms.name, "%u", random_below(seed, 3));
        terms.draft = terms.or_attach = random_below(seed, 2);
        terms.keep = random_below(seed, 4) == 0;
    }
    return terms;
}

static void remove_a_name(const struct catalog *catalog)
{
    if (catalog->names && region_is_granted(catalog->names))
        region_remove_name(catalog->names);
}

/* The audit looks at every waiter after each step. */
static void no_waiter_that_could_move_is_overlooked(void **unused)
{
    (void)unused;
    struct process processes[12];
    struct outcome outcomes[24] = {0};
    for (size_t k = 0; k < MP_COUNT_OF(processes); k++)
        processes[k] = join_as(k % 3);
    const struct catalog *catalog = processes[0].client->catalog;
    uint64_t seed = 1;
    for (int step = 0; step < 40000; step++) {
        uint32_t k = random_below(&seed, MP_COUNT_OF(outcomes)), choice = random_below(&seed, 12);
        struct process process = processes[k % MP_COUNT_OF(processes)];
        struct hold *hold = process.client->holds;
        while (hold && !hold->confirmed)
            hold = hold->hh.next;
        struct terms terms = random_terms(&seed);
        if (hold && choice < 7)
            hold_release(hold);
        else if (hold && choice == 7)
            admission_publish(hold->region, &(struct mp_error){0});
        else if (choice == 8)
            remove_a_name(catalog);
        else if (!outcomes[k].claim)
            ask(&outcomes[k], process, random_below(&seed, 9) + !*terms.name, terms);
        else if (choice == 9)
            claim_hurry(outcomes[k].claim);
        settle();
        while (state.tally.placed_count > state.tally.granted_count)
            turn();
    }
    for (size_t k = 1; k < MP_COUNT_OF(processes); k++)
        leave(processes[k]);
    client_evict(processes[0].client);
    while (catalog->names)
        remove_a_name(catalog);
    leave(processes[0]);
}

static void the_audit_notices_a_wrong_counter(void **unused)
{
    (void)unused;
    struct process process = join_as(1);
    struct region *region = reserve(process, 1, (struct terms){"n", "g", .slots = 1})->region;
    struct account *account = region->account;
    uint64_t *counters[] = {&memory.used,
                            &memory.warmth.bytes,
                            &state.tally.kept,
                            &account->tally.granted,
                            &account->usage[RESOURCE_MEMORY],
                            &account->usage[RESOURCE_NAMES],
                            &account->usage[RESOURCE_HOLDS],
                            &account->plans.bytes,
                            &region->catalog->tally.granted_count,
                            &region->group->tally.placed_count,
                            &process.client->held_bytes};
    for (size_t k = 0; k < MP_COUNT_OF(counters); k++) {
        ++*counters[k];
        assert_false(state_audit(&state, &(struct mp_error){0}));
        --*counters[k];
    }
    leave(process);
}

static int expect_empty(void **unused)
{
    (void)unused;
    while (memory.returns)
        turn();
    return state.catalogs || memory.arenas || memory.used > 0 || state.line ||
           queue_has_changed(&state);
}

#define STATE_TEST(test) cmocka_unit_test_teardown(test, expect_empty)

int main(void)
{
    settings.budget = BUDGET_PAGES * machine_page_size();
    for (size_t k = 0; k < RESOURCE_COUNT; k++)
        settings.limits[k] = MP_MAX_NUMBER;
    plans = (struct plans){uv_default_loop(), &settings};
    state = (struct state){plans.loop,
                           &settings,
                           &memory,
                           &plans,
                           .descriptor_limit = 1024,
                           .pipe_pages = MP_NONE,
                           .fd_store_size = MP_NONE};
    if (sodium_init() < 0 || !memory_init(&memory, state.loop, &settings))
        return 1;
    const struct CMUnitTest tests[] = {
        STATE_TEST(a_release_finishes_waiters_in_their_order),
        STATE_TEST(a_wait_ends_once_whatever_ends_it),
        STATE_TEST(a_waiter_takes_over_a_draft_and_the_rest_attach),
        STATE_TEST(an_eviction_frees_the_budget_but_not_the_addresses),
        STATE_TEST(a_commit_can_be_abandoned),
        STATE_TEST(waiters_for_a_full_group_stand_aside),
        STATE_TEST(no_waiter_that_could_move_is_overlooked),
        STATE_TEST(the_audit_notices_a_wrong_counter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
