/*
 * The fewest are hard to find: with gaps, this is set cover. So owners are taken greedily while
 * they relieve a full column, and then each is put back if it can be. Putting one back only adds
 * bytes, so an owner that could not be spared then cannot be spared at the end either.
 */
#include "client/ctl/explain/shrink.h"

#include "client/ctl/explain/excess.h"
#include "client/ctl/explain/shares.h"

#include <sys/param.h>

struct candidate {
    double area;    /* its bytes, summed over the full columns */
    uint64_t bytes; /* the most in one of them */
    uint32_t owner;
};

struct cover {
    const struct picture *picture;
    struct shares shares;
    uint32_t *full_before; /* for each column, how many before it are over the limit */
    struct excess excess;  /* of those columns */
    struct candidate *candidates;
    size_t count;
    bool *is_gone; /* for each owner */
};

static void cover_clear(struct cover *cover)
{
    shares_clear(&cover->shares);
    free(cover->full_before);
    free(cover->excess.tree);
    free(cover->candidates);
    free(cover->is_gone);
}

// NOLINTBEGIN(bugprone-macro-parentheses): `share` is declared here
#define EACH_SHARE(share, cover, owner)                                                     \
    for (const struct share *share = (cover)->shares.items + (cover)->shares.starts[owner]; \
         (share) < (cover)->shares.items + (cover)->shares.starts[(owner) + 1]; (share)++)
// NOLINTEND(bugprone-macro-parentheses)

static void find_candidates(struct cover *cover)
{
    for (uint32_t owner = 0; owner < cover->picture->count; owner++) {
        struct candidate candidate = {.owner = owner};
        EACH_SHARE(share, cover, owner)
        {
            uint32_t columns = cover->full_before[share->end] - cover->full_before[share->first];
            candidate.area += (double)share->bytes * columns;
            if (columns > 0 && share->bytes > 0)
                candidate.bytes = MAX(candidate.bytes, (uint64_t)share->bytes);
        }
        if (candidate.bytes > 0)
            cover->candidates[cover->count++] = candidate;
    }
}

static bool cover_init(struct cover *cover, const struct picture *picture, uint64_t limit)
{
    uint32_t *before = calloc(picture->column_count + 1, sizeof *before);
    *cover = (struct cover){.picture = picture,
                            .full_before = before,
                            .candidates = calloc(picture->count + 1, sizeof *cover->candidates),
                            .is_gone = calloc(picture->count + 1, sizeof *cover->is_gone)};
    if (!before || !cover->candidates || !cover->is_gone)
        return fail_allocation();
    for (size_t i = 0; i < picture->column_count; i++)
        before[i + 1] = before[i] + (picture->live[i] > limit);
    if (!shares_find(&cover->shares, picture) ||
        !excess_init(&cover->excess, before[picture->column_count]))
        return false;
    for (size_t i = 0; i < picture->column_count; i++)
        excess_add(&cover->excess, before[i], before[i + 1], (int64_t)(picture->live[i] - limit));
    find_candidates(cover);
    return true;
}

static bool is_freed(const struct cover *cover, const struct share *share)
{
    return share->partner == NO_BUFFER || cover->is_gone[share->partner];
}

static void set_gone(struct cover *cover, uint32_t owner, bool is_gone)
{
    cover->is_gone[owner] = is_gone;
    EACH_SHARE(share, cover, owner)
    {
        if (is_freed(cover, share))
            excess_add(&cover->excess, cover->full_before[share->first],
                       cover->full_before[share->end], is_gone ? -share->bytes : share->bytes);
    }
}

static bool relieves(const struct cover *cover, uint32_t owner)
{
    EACH_SHARE(share, cover, owner)
    {
        if (excess_highest(&cover->excess, cover->full_before[share->first],
                           cover->full_before[share->end]) > 0)
            return true;
    }
    return false;
}

/* Prefers the candidates that come first. Returns how many are gone. */
static size_t choose(struct cover *cover)
{
    size_t seen = 0, count = 0;
    for (; seen < cover->count && excess_remains(&cover->excess); seen++)
        if (relieves(cover, cover->candidates[seen].owner))
            set_gone(cover, cover->candidates[seen].owner, true);
    while (seen-- > 0) {
        uint32_t owner = cover->candidates[seen].owner;
        if (!cover->is_gone[owner])
            continue;
        set_gone(cover, owner, false);
        if (excess_remains(&cover->excess))
            set_gone(cover, owner, true);
        count += cover->is_gone[owner];
    }
    return count;
}

static bool find_most_live(const struct cover *cover, uint64_t *most)
{
    const struct picture *picture = cover->picture;
    uint64_t *changes = calloc(picture->column_count + 1, sizeof *changes);
    if (!changes)
        return fail_allocation();
    for (uint32_t owner = 0; owner < picture->count; owner++)
        EACH_SHARE(share, cover, owner)
        {
            /* Of a share that two have, the first one's counts. */
            if (cover->is_gone[owner] && is_freed(cover, share) && owner < share->partner) {
                changes[share->first] += (uint64_t)share->bytes;
                changes[share->end] -= (uint64_t)share->bytes;
            }
        }
    uint64_t freed = 0;
    *most = 0;
    for (size_t i = 0; i < picture->column_count; i++) {
        freed += changes[i];
        *most = MAX(*most, picture->live[i] - freed);
    }
    free(changes);
    return true;
}

#define LARGER_FIRST(a, b) (((a) < (b)) - ((a) > (b)))

static int by_area(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    return a->area != b->area ? LARGER_FIRST(a->area, b->area) : LARGER_FIRST(b->owner, a->owner);
}

static int by_bytes(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    return a->bytes != b->bytes ? LARGER_FIRST(a->bytes, b->bytes) : by_area(first, second);
}

static struct culprit blame(const struct picture *picture, const struct candidate *candidate)
{
    struct culprit culprit = {.buffer = candidate->owner, .bytes = candidate->bytes};
    for (uint32_t at = candidate->owner; (at = heir_in_place_of(picture, at)) != NO_BUFFER;)
        culprit.heir_count++;
    return culprit;
}

/* Takes the owners that are gone, if they are fewer than the explanation has, or gain more. */
static bool keep_if_better(struct explanation *explanation, const struct cover *cover, size_t count)
{
    uint64_t most;
    if (!find_most_live(cover, &most))
        return false;
    if (explanation->shrink &&
        (count != explanation->shrink_count ? count > explanation->shrink_count
                                            : most >= explanation->most_live_without))
        return true;
    free(explanation->shrink);
    explanation->shrink = calloc(count + 1, sizeof *explanation->shrink);
    if (!explanation->shrink)
        return fail_allocation();
    explanation->most_live_without = most;
    explanation->shrink_count = 0;
    for (size_t i = 0; i < cover->count; i++)
        if (cover->is_gone[cover->candidates[i].owner])
            explanation->shrink[explanation->shrink_count++] =
                blame(cover->picture, &cover->candidates[i]);
    return true;
}

static bool choose_best(struct explanation *explanation, struct cover *cover)
{
    /* A long life suits many full steps, and a large size suits one that is far over the limit. */
    qsort(cover->candidates, cover->count, sizeof *cover->candidates, by_area);
    size_t count = choose(cover);
    qsort(cover->candidates, cover->count, sizeof *cover->candidates, by_bytes);
    if (!keep_if_better(explanation, cover, count))
        return false;
    for (size_t i = 0; i < explanation->shrink_count; i++)
        set_gone(cover, explanation->shrink[i].buffer, false);
    return keep_if_better(explanation, cover, choose(cover));
}

bool find_shrink(struct explanation *explanation, const struct picture *picture, uint64_t limit)
{
    struct cover cover;
    bool found = cover_init(&cover, picture, limit) && choose_best(explanation, &cover);
    cover_clear(&cover);
    return found;
}
