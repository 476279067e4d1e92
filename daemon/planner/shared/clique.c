/*
 * A clique that lies in no one section has a buffer of several pieces. Each such buffer is the
 * pivot in turn, the largest first: a branch and bound finds the heaviest clique of it and its
 * neighbours. Later pivots leave it out, as its cliques have been seen.
 */
#include "daemon/planner/shared/clique.h"

#include "daemon/planner/shared/sort.h"
#include "proto/array.h"
#include "proto/numbers.h"

enum {
    WORD_BITS = 64,
    MOST_MEMBERS = 512, /* the pivot and its largest neighbours; any subset gives a true bound */
    WORDS = MOST_MEMBERS / WORD_BITS,
    /* A unit is about one piece or one word of bits looked at. */
    BASE_WORK = 4000000,
    WORK_PER_PIECE = 8,
    WORK_TO_SORT_ONE = 16,
};

#define RETIRED UINT32_MAX

struct member_set {
    uint64_t words[WORDS];
};

/* A clique, and the members that could join it and have not been tried. */
struct level {
    struct member_set candidates;
    size_t newest;
    uint64_t sizes, padded, most_padding;
};

struct finder {
    const struct mp_problem *problem;
    const struct sections *sections;
    struct clique *best;
    int64_t work_left;

    /* The pieces as (first section, buffer) in rising order, under a tree of their latest ends. */
    struct sort_item *starts;
    uint32_t *latest_end;
    size_t leaves;

    uint32_t *met_by;          /* per buffer: 1 + the last pivot that met it, or RETIRED */
    struct sort_item *members; /* (size, buffer): the pivot, then its neighbours */
    size_t member_count, words;
    struct member_set *conflicts; /* per member: the later ones that it meets */
    struct level *levels;
};

static bool has_several_pieces(const struct sections *sections, size_t buffer)
{
    return pieces_end(sections, buffer) - pieces_begin(sections, buffer) > 1;
}

static uint64_t padded_size(const struct finder *finder, size_t member)
{
    return align_up(finder->members[member].key, finder->sections->common_alignment);
}

static void index_pieces(struct finder *finder)
{
    const struct sections *sections = finder->sections;
    uint32_t *tree = finder->latest_end;
    /* Sorting keeps the order of equal keys, so the ends sort as the buffers do. */
    for (uint32_t p = 0; p < sections->piece_count; p++)
        finder->starts[p] = (struct sort_item){sections->pieces[p].first, sections->pieces[p].end};
    sort_items(finder->starts, sections->piece_count);
    for (size_t k = 0; k < sections->piece_count; k++)
        tree[finder->leaves + k] = finder->starts[k].index;
    for (size_t node = finder->leaves - 1; node > 0; node--)
        tree[node] = (uint32_t)larger(tree[2 * node], tree[2 * node + 1]);

    for (uint32_t i = 0; i < finder->problem->count; i++)
        for (uint32_t p = sections->first_piece[i]; p < sections->first_piece[i + 1]; p++)
            finder->starts[p] = (struct sort_item){sections->pieces[p].first, i};
    sort_items(finder->starts, sections->piece_count);
}

static void add_member(struct finder *finder, uint32_t buffer)
{
    finder->members[finder->member_count++] =
        (struct sort_item){finder->problem->buffers[buffer].size, buffer};
}

/* Walks the leaves from the left, and steps over each subtree that ends before the piece. */
static void add_neighbours(struct finder *finder, uint32_t pivot, struct piece piece)
{
    for (size_t node = 1; node > 0; finder->work_left--) {
        if (finder->latest_end[node] > piece.first) {
            if (node < finder->leaves) {
                node *= 2;
                continue;
            }
            struct sort_item start = finder->starts[node - finder->leaves];
            if (start.key >= piece.end)
                return;
            if (finder->met_by[start.index] != RETIRED &&
                finder->met_by[start.index] != pivot + 1) {
                finder->met_by[start.index] = pivot + 1;
                add_member(finder, start.index);
            }
        }
        while (node % 2 == 1)
            node /= 2;
        node += node > 0;
    }
}

static int by_falling_size(const void *left, const void *right)
{
    const struct sort_item *a = left, *b = right;
    if (a->key != b->key)
        return a->key > b->key ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static bool members_could_win(const struct finder *finder)
{
    uint64_t total = 0;
    for (size_t k = 0; k < finder->member_count; k++)
        total += padded_size(finder, k);
    return total > finder->best->bytes;
}

/* False if they are too light to matter. */
static bool gather_members(struct finder *finder, uint32_t pivot)
{
    const struct sections *sections = finder->sections;
    finder->met_by[pivot] = RETIRED;
    finder->member_count = 0;
    add_member(finder, pivot);
    for (const struct piece *p = pieces_begin(sections, pivot);
         p < pieces_end(sections, pivot) && finder->work_left > 0; p++)
        add_neighbours(finder, pivot, *p);
    if (!members_could_win(finder))
        return false;
    qsort(finder->members + 1, finder->member_count - 1, sizeof *finder->members, by_falling_size);
    finder->work_left -= (int64_t)finder->member_count * WORK_TO_SORT_ONE;
    finder->member_count = smaller(finder->member_count, MOST_MEMBERS);
    finder->words = (finder->member_count + WORD_BITS - 1) / WORD_BITS;
    return members_could_win(finder);
}

static bool buffers_meet(struct finder *finder, size_t first, size_t second)
{
    const struct sections *sections = finder->sections;
    const struct piece *a = pieces_begin(sections, first), *b = pieces_begin(sections, second);
    while (a < pieces_end(sections, first) && b < pieces_end(sections, second)) {
        finder->work_left--;
        if (a->end <= b->first)
            a++;
        else if (b->end <= a->first)
            b++;
        else
            return true;
    }
    return false;
}

static void find_conflicts(struct finder *finder)
{
    for (size_t a = 0; a < finder->member_count; a++) {
        finder->conflicts[a] = (struct member_set){0};
        for (size_t b = a + 1; b < finder->member_count && finder->work_left > 0; b++)
            if (buffers_meet(finder, finder->members[a].index, finder->members[b].index))
                finder->conflicts[a].words[b / WORD_BITS] |= (uint64_t)1 << b % WORD_BITS;
    }
}

/* Removes and returns the largest, or MP_NO_INDEX. */
static size_t take_first(const struct finder *finder, struct member_set *set)
{
    for (size_t w = 0; w < finder->words; w++) {
        uint64_t word = set->words[w];
        if (word != 0) {
            set->words[w] = word & (word - 1);
            return w * WORD_BITS + (size_t)__builtin_ctzll(word);
        }
    }
    return MP_NO_INDEX;
}

/*
 * Splits the candidates into groups in which no two meet. A clique has at most one of each group,
 * so it gains no more than each group's largest.
 */
static bool level_could_win(struct finder *finder, const struct level *level)
{
    struct member_set rest = level->candidates;
    uint64_t reach = level->padded;
    for (size_t member; (member = take_first(finder, &rest)) != MP_NO_INDEX;) {
        reach += padded_size(finder, member);
        if (reach > finder->best->bytes)
            return true;
        for (struct member_set group = rest; member != MP_NO_INDEX;
             member = take_first(finder, &group)) {
            rest.words[member / WORD_BITS] &= ~((uint64_t)1 << member % WORD_BITS);
            for (size_t w = 0; w < finder->words; w++)
                group.words[w] &= ~finder->conflicts[member].words[w];
            finder->work_left -= 2 * (int64_t)finder->words;
        }
    }
    return false;
}

/* The clique is that of levels 1 to `depth`. Only its top buffer can do without padding. */
static void keep_if_heaviest(struct finder *finder, size_t depth)
{
    const struct level *level = &finder->levels[depth];
    uint64_t bytes = level->padded - level->most_padding;
    if (bytes <= finder->best->bytes)
        return;
    *finder->best = (struct clique){bytes, bytes > level->sizes, depth};

    /* After the pivot, they joined by falling size. */
    struct sort_item first[CLIQUE_NAMED + 1];
    size_t count = smaller(depth, MP_COUNT_OF(first));
    for (size_t k = 0; k < count; k++)
        first[k] = finder->members[finder->levels[k + 1].newest];
    qsort(first, count, sizeof *first, by_falling_size);
    for (size_t k = 0; k < count && k < CLIQUE_NAMED; k++)
        finder->best->largest[k] = first[k].index;
}

/* Makes the next level from this one and one more member. */
static void join(struct finder *finder, size_t depth, size_t member)
{
    const struct level *level = &finder->levels[depth];
    struct level *next = &finder->levels[depth + 1];
    uint64_t size = finder->members[member].key, padded = padded_size(finder, member);
    *next = (struct level){finder->conflicts[member], member, level->sizes + size,
                           level->padded + padded, larger(level->most_padding, padded - size)};
    for (size_t w = 0; w < finder->words; w++)
        next->candidates.words[w] &= level->candidates.words[w];
    finder->work_left -= WORDS;
    keep_if_heaviest(finder, depth + 1);
}

static void search_members(struct finder *finder)
{
    finder->levels[0] = (struct level){.candidates = finder->conflicts[0]};
    join(finder, 0, 0);
    for (size_t depth = 1; depth > 0 && finder->work_left > 0;) {
        struct level *level = &finder->levels[depth];
        if (level_could_win(finder, level))
            join(finder, depth++, take_first(finder, &level->candidates));
        else
            depth--;
    }
}

/* `pivots` has room for twice the buffers. */
static void try_pivots(struct finder *finder, struct sort_item *pivots)
{
    size_t count = 0;
    for (uint32_t i = 0; i < finder->problem->count; i++)
        if (has_several_pieces(finder->sections, i))
            pivots[count++] = (struct sort_item){finder->problem->buffers[i].size, i};
    sort_items(pivots, count);
    while (count > 0 && finder->work_left > 0) {
        if (gather_members(finder, pivots[--count].index)) {
            find_conflicts(finder);
            search_members(finder);
        }
    }
}

bool clique_find(struct clique *clique, const struct mp_problem *problem,
                 const struct sections *sections, uint64_t to_beat, struct mp_error *error)
{
    *clique = (struct clique){.bytes = to_beat};
    size_t count = problem->count, pieces = sections->piece_count, leaves = 1;
    while (leaves < pieces)
        leaves *= 2;
    size_t most = smaller(count, MOST_MEMBERS);
    MP_AUTO_FREE struct sort_item *starts = mp_new_array(2 * pieces, sizeof *starts);
    MP_AUTO_FREE uint32_t *latest_end = mp_new_array(2 * leaves, sizeof *latest_end);
    MP_AUTO_FREE uint32_t *met_by = mp_new_array(count, sizeof *met_by);
    MP_AUTO_FREE struct sort_item *members = mp_new_array(count, sizeof *members);
    MP_AUTO_FREE struct sort_item *pivots = mp_new_array(2 * count, sizeof *pivots);
    MP_AUTO_FREE struct member_set *conflicts = mp_new_array(most, sizeof *conflicts);
    MP_AUTO_FREE struct level *levels = mp_new_array(most + 1, sizeof *levels);
    if (!starts || !latest_end || !met_by || !members || !pivots || !conflicts || !levels)
        return mp_fail_allocation(error);

    struct finder finder = {
        .problem = problem,
        .sections = sections,
        .best = clique,
        .work_left = BASE_WORK + WORK_PER_PIECE * (int64_t)pieces,
        .starts = starts,
        .latest_end = latest_end,
        .leaves = leaves,
        .met_by = met_by,
        .members = members,
        .conflicts = conflicts,
        .levels = levels,
    };
    index_pieces(&finder);
    try_pivots(&finder, pivots);
    return true;
}
