#include "daemon/planner/search/spacing.h"
#include "daemon/planner/shared/random.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    MOST_ITEMS = 6,
    PLANTED_ITEMS = 60,
    LONG_RUN = 3000,
};

static bool is_kept(const struct spacing_ban *ban, const uint64_t *offsets)
{
    int64_t difference = (int64_t)(offsets[ban->second] - offsets[ban->first]);
    return difference <= ban->low || difference >= ban->high;
}

static void assert_valid(const struct spacing *spacing)
{
    uint64_t peak = 0;
    for (size_t i = 0; i < spacing->item_count; i++) {
        const struct spacing_item *item = &spacing->items[i];
        assert_int_equal(spacing->offsets[i] % item->alignment, 0);
        assert_true(item->pin == MP_NONE || item->pin == spacing->offsets[i]);
        peak = larger(peak, spacing->offsets[i] + item->size);
    }
    assert_int_equal(peak, spacing->peak);
    for (size_t b = 0; b < spacing->ban_count; b++)
        assert_true(is_kept(&spacing->bans[b], spacing->offsets));
}

static bool can_place(const struct spacing *spacing, uint64_t *offsets, size_t index, uint64_t peak)
{
    if (index == spacing->item_count)
        return true;
    const struct spacing_item *item = &spacing->items[index];
    for (offsets[index] = 0; offsets[index] + item->size <= peak;
         offsets[index] += item->alignment) {
        bool clear = item->pin == MP_NONE || item->pin == offsets[index];
        for (const struct spacing_ban *ban = spacing->bans;
             clear && ban < spacing->bans + spacing->ban_count; ban++)
            clear = larger(ban->first, ban->second) != index || is_kept(ban, offsets);
        if (clear && can_place(spacing, offsets, index + 1, peak))
            return true;
    }
    return false;
}

static void small_problems_agree_with_brute_force(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 3000; seed++) {
        struct random random = {seed};
        struct spacing_item items[MOST_ITEMS];
        struct spacing_ban bans[MOST_ITEMS * MOST_ITEMS];
        uint64_t offsets[MOST_ITEMS], scratch[MOST_ITEMS];
        struct spacing spacing = {
            items,  2 + seed % (MOST_ITEMS - 1), bans, 0, MP_NONE, SPACING_BUDGET, CUTOFF_NEVER,
            offsets};
        uint32_t scale = 1 + random_below(&random, 2);
        for (uint32_t i = 0; i < spacing.item_count; i++) {
            items[i] = (struct spacing_item){(uint64_t)scale * (1 + random_below(&random, 4)),
                                             seed % 2 ? 1 + random_below(&random, 4) : 1, MP_NONE};
            offsets[i] = UINT64_C(24) * i;
            for (uint32_t k = 0; k < 2 * i; k++) {
                int64_t low = (int64_t)random_below(&random, 6) - 4;
                if (random_below(&random, 3) > 0)
                    bans[spacing.ban_count++] = (struct spacing_ban){
                        k / 2, i, scale * low, scale * (low + 1 + random_below(&random, 5))};
            }
        }
        if (seed % 7 == 0)
            items[0].pin = offsets[0] = items[0].alignment;
        if (seed % 3 == 0)
            spacing.capacity = 4 + random_below(&random, 10);
        assert_true(spacing_lower(&spacing));
        assert_valid(&spacing);
        assert_false(spacing.bound > 0 && can_place(&spacing, scratch, 0, spacing.bound - 1));
        if (spacing.capacity == MP_NONE)
            assert_int_equal(spacing.peak, spacing.bound);
        else
            assert_true(spacing.peak <= spacing.capacity || spacing.bound > spacing.capacity);
    }
}

/* Too large for brute force, and hard enough to need lessons. */
static void no_bound_passes_a_planted_plan(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 4; seed++) {
        struct random random = {seed};
        struct spacing_item items[PLANTED_ITEMS];
        struct spacing_ban bans[PLANTED_ITEMS * PLANTED_ITEMS];
        uint64_t offsets[PLANTED_ITEMS], planted[PLANTED_ITEMS];
        struct spacing spacing = {items,   PLANTED_ITEMS,      bans,         0,
                                  MP_NONE, SPACING_BUDGET / 8, CUTOFF_NEVER, offsets};
        for (uint32_t i = 0; i < PLANTED_ITEMS; i++) {
            items[i] = (struct spacing_item){10 + random_below(&random, 20), 1 + i % 3, MP_NONE};
            planted[i] = random_below(&random, 101 - (uint32_t)items[i].size);
            planted[i] -= planted[i] % items[i].alignment;
            offsets[i] = UINT64_C(30) * i;
            for (uint32_t k = 0; k < i; k++) {
                bans[spacing.ban_count] =
                    (struct spacing_ban){k, i, -(int64_t)items[i].size, (int64_t)items[k].size};
                spacing.ban_count +=
                    is_kept(&bans[spacing.ban_count], planted) && random_below(&random, 5) > 0;
            }
        }
        assert_true(spacing_lower(&spacing));
        assert_valid(&spacing);
        assert_in_range(spacing.bound, 30, 100);
        assert_true(spacing.bound <= spacing.peak);
    }
}

/* Each item may start 10 below the one before, so the run sinks until it can jump back up. */
static void a_long_run_is_broken_in_the_right_places(void **state)
{
    (void)state;
    static struct spacing_item items[LONG_RUN];
    static struct spacing_ban bans[LONG_RUN];
    static uint64_t offsets[LONG_RUN];
    for (uint32_t i = 0; i < LONG_RUN; i++) {
        items[i] = (struct spacing_item){i % 5 == 4 ? 20 : 100, 1, MP_NONE};
        offsets[i] = UINT64_C(100) * (i % 2);
        if (i > 0)
            bans[i - 1] = (struct spacing_ban){i - 1, i, -10, (int64_t)items[i - 1].size};
    }
    struct spacing spacing = {items,   LONG_RUN,       bans,         LONG_RUN - 1,
                              MP_NONE, SPACING_BUDGET, CUTOFF_NEVER, offsets};
    assert_true(spacing_lower(&spacing));
    assert_valid(&spacing);
    assert_int_equal(spacing.peak, 130);
    assert_int_equal(spacing.bound, 130);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_problems_agree_with_brute_force),
        cmocka_unit_test(no_bound_passes_a_planted_plan),
        cmocka_unit_test(a_long_run_is_broken_in_the_right_places),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
