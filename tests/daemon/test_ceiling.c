/* No request within the budget lacks addresses, by chance or by design. */
#include "tests/support/unit.h"

#include "daemon/base/machine.h"
#include "daemon/memory/ceiling.h"
#include "daemon/memory/space.h"
#include "proto/numbers.h"

#include <stdlib.h>

#define PAGE machine_page_size()

enum {
    RESERVES = 1000000,
    MOST_HELD = 4096,
    MOST_RETURNING = 8,
};

struct held {
    struct extent *extent;
    uint64_t counted, until;
};

struct run {
    struct warmth warmth;
    struct space space;
    uint64_t budget, used, seed;
    struct held held[MOST_HELD];
    struct extent *returning[MOST_RETURNING];
    uint32_t count, returning_count;
};

static struct run *run_new(uint64_t budget, uint64_t addresses)
{
    struct run *run = calloc(1, sizeof *run);
    assert_non_null(run);
    run->budget = run->seed = budget;
    space_init(&run->space, addresses, &run->warmth);
    return run;
}

static void run_free(struct run *run)
{
    space_clear(&run->space);
    free(run);
}

static void finish_returns(struct run *run)
{
    while (run->returning_count > 0)
        space_give_back(run->returning[--run->returning_count], EXTENT_COLD, 0);
}

static void start_return(struct run *run, struct extent *extent)
{
    if (run->returning_count == MOST_RETURNING)
        finish_returns(run);
    extent->is_returning = true;
    run->returning[run->returning_count++] = extent;
}

static void release(struct run *run, uint32_t index)
{
    struct held held = run->held[index];
    run->held[index] = run->held[--run->count];
    run->used -= held.counted;
    if (random_below(&run->seed, 4) == 0)
        start_return(run, held.extent);
    else
        space_give_back(held.extent, EXTENT_WARM, 0);
    while (run->warmth.bytes > run->budget / 4)
        start_return(run, space_take_top(run->warmth.oldest, run->warmth.oldest->size));
}

/* False for a refusal. Like the daemon, it first waits for what is returning. */
static bool reserve(struct run *run, uint64_t size, uint64_t alignment, uint64_t until)
{
    struct range warm;
    struct extent *extent = space_take(&run->space, size, alignment, &warm);
    if (!extent) {
        finish_returns(run);
        extent = space_take(&run->space, size, alignment, &warm);
    }
    if (!extent)
        return false;
    if (run->space.sure_budget >= run->budget)
        assert_true(extent->base + size <= ceiling_of(run->budget, size, alignment));
    run->held[run->count++] = (struct held){extent, size + alignment - PAGE, until};
    run->used += size + alignment - PAGE;
    return true;
}

static uint32_t next_to_end(const struct run *run)
{
    uint32_t next = 0;
    for (uint32_t k = 1; k < run->count; k++)
        next = run->held[k].until < run->held[next].until ? k : next;
    return next;
}

/* Each order of magnitude of size and of lifetime is as likely as any other. */
static void churn(unsigned budget_bits, bool large_ones_insist)
{
    uint64_t budget = PAGE << budget_bits, whole_budgets = 0;
    struct run *run = run_new(budget, ceiling_highest(budget));
    assert_true(reserve(run, PAGE, PAGE, UINT64_MAX));
    const struct extent *first = run->held[0].extent;
    for (uint64_t now = 0; now < RESERVES; now++) {
        for (uint32_t k = run->count; k-- > 0;)
            if (run->held[k].until <= now)
                release(run, k);
        uint64_t size = (1 + random_of_bits(&run->seed, budget_bits + 1)) * PAGE;
        uint64_t alignment = PAGE << (random_below(&run->seed, 16) ? 0 : now % 6);
        /* A request that insists ends others early. The rest take what is left. */
        bool insists = large_ones_insist && now % 1000 == 0;
        size = smaller(size, budget - (alignment - PAGE));
        while (run->count == 128 || run->used + (insists ? size : PAGE) + alignment - PAGE > budget)
            release(run, insists || run->count == 128 ? next_to_end(run) : run->count - 1);
        size = smaller(size, budget - run->used - (alignment - PAGE));
        whole_budgets += size == budget;
        assert_true(reserve(run, size, alignment, now + 1 + random_of_bits(&run->seed, 20)));
    }
    if (large_ones_insist)
        assert_int_not_equal(whole_budgets, 0);
    else
        assert_ptr_equal(run->held[0].extent, first);
    run_free(run);
}

static void a_million_reserves_within_the_budget_all_succeed(void **state)
{
    (void)state;
    for (unsigned budget_bits = 12; budget_bits <= 24; budget_bits += 12) {
        churn(budget_bits, true);
        churn(budget_bits, false);
    }
}

static int by_base(const void *left, const void *right)
{
    const struct held *a = left, *b = right;
    return (a->extent->base > b->extent->base) - (a->extent->base < b->extent->base);
}

/* Fills the budget, keeps just the regions that spoil every hole for a larger size, and repeats. */
static bool survives_adversary(uint64_t budget, uint64_t addresses, uint64_t growth)
{
    struct run *run = run_new(budget, addresses);
    bool survives = true;
    for (uint64_t size = PAGE; size <= budget && survives; size *= growth) {
        while (survives && run->used + size <= budget)
            survives = reserve(run, size, PAGE, 0);
        qsort(run->held, run->count, sizeof *run->held, by_base);
        uint64_t kept_base = UINT64_MAX;
        for (uint32_t k = run->count; k-- > 0;) {
            const struct extent *below = k ? run->held[k - 1].extent : NULL;
            if (kept_base - (below ? below->base + below->size : 0) < size * growth)
                release(run, k);
            else
                kept_base = run->held[k].extent->base;
        }
    }
    run_free(run);
    return survives;
}

static void an_adversary_defeats_four_budgets_but_not_the_ceilings(void **state)
{
    (void)state;
    uint64_t budget = MOST_HELD * PAGE;
    assert_false(survives_adversary(budget, 4 * budget, 4));
    for (uint64_t growth = 2; growth <= 8; growth++)
        assert_true(survives_adversary(budget, ceiling_highest(budget), growth));
}

static void a_small_region_waits_for_low_addresses_only_if_they_are_coming(void **state)
{
    (void)state;
    uint64_t budget = 64 * PAGE;
    struct range warm;
    struct run *run = run_new(budget, ceiling_highest(budget));
    struct extent *low = space_take(&run->space, budget, PAGE, &warm);
    assert_int_equal(space_take(&run->space, PAGE, PAGE, &warm)->base, budget);
    start_return(run, low);
    assert_null(space_take(&run->space, PAGE, PAGE, &warm));
    finish_returns(run);
    assert_int_equal(space_take(&run->space, PAGE, PAGE, &warm)->base, 0);
    run_free(run);
}

/* The ledger keeps only the size. */
static void an_arenas_size_tells_its_budget(void **state)
{
    (void)state;
    for (uint64_t seed = 0, k = 0; k < 1000; k++) {
        uint64_t budget = (1 + random_of_bits(&seed, 28)) * PAGE;
        assert_int_equal(ceiling_budget_within(ceiling_highest(budget)), budget);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_million_reserves_within_the_budget_all_succeed),
        cmocka_unit_test(an_adversary_defeats_four_budgets_but_not_the_ceilings),
        cmocka_unit_test(a_small_region_waits_for_low_addresses_only_if_they_are_coming),
        cmocka_unit_test(an_arenas_size_tells_its_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
