/* An arena's free addresses, held against a plain map of pages. */
#include "daemon/memory/space.h"
#include "tests/support/unit.h"

#define PAGE ((uint64_t)4096)

enum {
    PAGES = 1500, /* room for requests that are placed for huge pages */
    SPACES = 2,
    SEEDS = 30,
    STEPS = 1500,
};

struct model {
    struct space space;
    enum extent_state pages[PAGES];
    struct extent *taken[PAGES];
    uint32_t taken_count;
};

static void mark(struct model *model, const struct extent *extent, enum extent_state state)
{
    for (uint64_t at = extent->base; at < extent->base + extent->size; at += PAGE)
        model->pages[at / PAGE] = state;
}

static uint64_t bytes_in(const struct model *model, uint64_t from, uint64_t to,
                         enum extent_state state)
{
    assert_true(to <= PAGES * PAGE);
    uint64_t bytes = 0;
    for (uint64_t at = from; at < to; at += PAGE)
        bytes += model->pages[at / PAGE] == state ? PAGE : 0;
    return bytes;
}

static bool has_room(const struct model *model, uint64_t size, uint64_t alignment)
{
    uint64_t free_above = 0;
    for (size_t page = PAGES; page-- > 0;) {
        free_above = model->pages[page] == EXTENT_TAKEN ? 0 : free_above + PAGE;
        if (free_above >= size && page * PAGE % alignment == 0)
            return true;
    }
    return false;
}

static void add_taken(struct model *model, struct extent *extent)
{
    assert_int_equal(bytes_in(model, extent->base, extent->base + extent->size, EXTENT_TAKEN), 0);
    mark(model, extent, EXTENT_TAKEN);
    model->taken[model->taken_count++] = extent;
}

static void take(struct model *model, uint64_t *seed, unsigned size_bits)
{
    uint64_t size = (1 + random_of_bits(seed, size_bits)) * PAGE;
    uint64_t alignment = random_below(seed, 4) ? PAGE : PAGE << random_below(seed, 10);
    struct range warm;
    struct extent *extent = space_take(&model->space, size, alignment, &warm);
    assert_int_equal(extent != NULL, has_room(model, size, alignment));
    if (!extent)
        return;
    assert_int_equal(extent->size, size);
    assert_int_equal(extent->base % alignment, 0);
    assert_int_equal(bytes_in(model, warm.from, warm.to, EXTENT_WARM), warm.to - warm.from);
    add_taken(model, extent);
}

static void give_back(struct model *model, uint64_t *seed, uint64_t now)
{
    if (model->taken_count == 0)
        return;
    struct extent **place = &model->taken[random_below(seed, model->taken_count)], *extent = *place;
    *place = model->taken[--model->taken_count];
    enum extent_state state = random_below(seed, 3) ? EXTENT_WARM : EXTENT_COLD;
    mark(model, extent, state);
    space_give_back(extent, state, now);
}

static void take_top_of_oldest(struct model models[SPACES], struct extent *oldest, uint64_t *seed)
{
    if (!oldest)
        return;
    struct model *model = &models[oldest->space != &models[0].space];
    uint64_t end = oldest->base + oldest->size;
    uint64_t size = (1 + random_below(seed, oldest->size / PAGE)) * PAGE;
    struct extent *top = space_take_top(oldest, size);
    assert_int_equal(top->base, end - size);
    assert_int_equal(top->size, size);
    add_taken(model, top);
}

static void check_extents(const struct model *model)
{
    uint64_t at = 0;
    const struct extent *below = NULL;
    for (const struct extent *extent = model->space.lowest; extent; extent = extent->above) {
        assert_ptr_equal(extent->below, below);
        assert_int_equal(extent->base, at);
        assert_int_not_equal(extent->size, 0);
        assert_int_equal(bytes_in(model, at, at + extent->size, extent->state), extent->size);
        if (below && extent->state == EXTENT_COLD)
            assert_int_not_equal(below->state, EXTENT_COLD);
        at += extent->size;
        below = extent;
    }
    assert_int_equal(at, PAGES * PAGE);
    assert_int_equal(model->space.warm_bytes, bytes_in(model, 0, at, EXTENT_WARM));
}

static void check_warmth(const struct warmth *warmth, const struct model models[SPACES])
{
    uint64_t bytes = 0, since = 0;
    for (const struct extent *extent = warmth->oldest; extent; extent = extent->newer) {
        assert_int_equal(extent->state, EXTENT_WARM);
        assert_true(extent->warm_since >= since);
        since = extent->warm_since;
        bytes += extent->size;
    }
    assert_int_equal(warmth->bytes, bytes);
    assert_int_equal(bytes, models[0].space.warm_bytes + models[1].space.warm_bytes);
}

static void replay(uint64_t seed)
{
    struct warmth warmth = {0};
    static struct model models[SPACES];
    memset(models, 0, sizeof models);
    for (size_t k = 0; k < SPACES; k++)
        space_init(&models[k].space, PAGES * PAGE, &warmth);
    unsigned size_bits = 5 + seed % 6;
    for (uint64_t now = 0; now < STEPS; now++) {
        struct model *model = &models[random_below(&seed, SPACES)];
        uint32_t choice = random_below(&seed, 20);
        /* The spaces fill up and then drain. */
        if (choice < (now < STEPS / 2 ? 13 : 6))
            take(model, &seed, size_bits);
        else if (choice < 19)
            give_back(model, &seed, now);
        else
            take_top_of_oldest(models, warmth.oldest, &seed);
        check_extents(model);
        check_warmth(&warmth, models);
    }
    for (size_t k = 0; k < SPACES; k++)
        space_clear(&models[k].space);
}

static void spaces_agree_with_a_map_of_pages(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        replay(seed);
}

static void a_warm_extent_grows_downwards_if_it_must(void **state)
{
    (void)state;
    struct warmth warmth = {0};
    struct space space;
    struct range warm;
    space_init(&space, PAGES * PAGE, &warmth);
    struct extent *low = space_take(&space, 4 * PAGE, PAGE, &warm);
    struct extent *middle = space_take(&space, 4 * PAGE, PAGE, &warm);
    assert_int_equal(space_take(&space, PAGE, PAGE, &warm)->base, 8 * PAGE);
    space_give_back(low, EXTENT_COLD, 0);
    space_give_back(middle, EXTENT_WARM, 0);
    assert_int_equal(space_take(&space, 6 * PAGE, PAGE, &warm)->base, 2 * PAGE);
    assert_int_equal(warm.from, 4 * PAGE);
    assert_int_equal(warm.to, 8 * PAGE);
    space_clear(&space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spaces_agree_with_a_map_of_pages),
        cmocka_unit_test(a_warm_extent_grows_downwards_if_it_must),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
