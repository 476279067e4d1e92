#include "daemon/planner/search/search.h"

#include "daemon/planner/search/branching.h"
#include "proto/array.h"

enum {
    DEAD_ENDS_PER_RESTART = 100, /* times the Luby sequence */
    /* Getting this much further renews the allowance: a long problem has dead ends all along. */
    PLACEMENTS_OF_PROGRESS = 50,
};

#define NO_BLOCK UINT32_MAX

/*
 * A choice to come back to on failure or, with NO_BLOCK, a part to go on with on success. A solved
 * part's choices are dropped: they cannot help a part that shares no section with it.
 */
struct frame {
    uint32_t block;
    struct piece part;
    struct mark mark;
    double weight;
};

struct search {
    struct partial partial;
    struct branching branching;
    struct frame *frames;
    size_t depth, open_choices;

    struct piece part; /* being solved; empty between parts */
    bool at_dead_end;
    bool forgot_choices; /* so running out of them proves nothing */
    uint64_t restarts, dead_ends_left;
    uint32_t furthest; /* placements */
};

struct search *search_new(const struct blocks *blocks, uint64_t seed)
{
    struct search *search = calloc(1, sizeof *search);
    if (!search)
        return NULL;
    search->frames = mp_new_array(blocks->count + blocks->section_count, sizeof *search->frames);
    if (search->frames && partial_init(&search->partial, blocks) &&
        branching_init(&search->branching, blocks, seed))
        return search;
    search_free(search);
    return NULL;
}

void search_free(struct search *search)
{
    if (!search)
        return;
    partial_clear(&search->partial);
    branching_clear(&search->branching);
    free(search->frames);
    free(search);
}

uint64_t search_work(const struct search *search)
{
    return search->partial.work;
}

uint64_t search_restarts(const struct search *search)
{
    return search->restarts;
}

const uint64_t *search_offsets(const struct search *search)
{
    return search->partial.offsets;
}

/* 1, 1, 2, 1, 1, 2, 4, ...: within a logarithm of the best restart schedule, whatever that is. */
static uint64_t luby(uint64_t index)
{
    for (;;) {
        uint64_t power = (uint64_t)1 << (63 - __builtin_clzll(index));
        if (index == 2 * power - 1)
            return power;
        index -= power - 1;
    }
}

static void renew_allowance(struct search *search)
{
    search->dead_ends_left = DEAD_ENDS_PER_RESTART * luby(search->restarts + 1);
    search->furthest = search->partial.now.placements;
}

static int compare_weights(const void *left, const void *right)
{
    const struct frame *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight < b->weight ? -1 : 1;
    return a->part.first > b->part.first ? -1 : 1;
}

/* Queues the independent parts of a range, so that the one likeliest to fail comes first. */
static void queue_parts(struct search *search, struct piece range)
{
    struct partial *partial = &search->partial;
    size_t first_frame = search->depth;
    for (uint32_t s = range.first; s < range.end;) {
        if (partial->unplaced[s] == 0) {
            s++;
            continue;
        }
        struct frame frame = {NO_BLOCK, {s, s}};
        do {
            if (search->branching.weight[s] > frame.weight)
                frame.weight = search->branching.weight[s];
            frame.part.end = ++s;
        } while (s < range.end && partial->crossing[s] > 0);
        search->frames[search->depth++] = frame;
    }
    qsort(search->frames + first_frame, search->depth - first_frame, sizeof *search->frames,
          compare_weights);
    partial->work += range.end - range.first;
    search->part = (struct piece){0, 0};
}

static void start_over(struct search *search, uint64_t target)
{
    struct piece everything = {0, (uint32_t)search->partial.blocks->section_count};
    search->depth = search->open_choices = 0;
    search->forgot_choices = false;
    search->at_dead_end = !partial_reset(&search->partial, target);
    branching_reshuffle(&search->branching, &search->partial, everything);
    renew_allowance(search);
    queue_parts(search, everything);
}

void search_aim(struct search *search, uint64_t target)
{
    search->restarts = 0;
    start_over(search, target);
}

/* Goes back to before the first open choice, and so keeps all that was solved or proved. */
static void restart(struct search *search)
{
    search->restarts++;
    if (search->forgot_choices) {
        start_over(search, search->partial.target);
        return;
    }
    search->depth = 0;
    while (search->frames[search->depth].block == NO_BLOCK)
        search->depth++;
    const struct frame *first = &search->frames[search->depth];
    search->open_choices = 0;
    search->part = first->part;
    search->at_dead_end = false;
    partial_undo(&search->partial, first->mark);
    branching_reshuffle(&search->branching, &search->partial, search->part);
    renew_allowance(search);
}

/* Returns false when no choice is left to revise. */
static bool back_up(struct search *search)
{
    if (search->open_choices == 0 && !search->forgot_choices)
        return false;
    branching_blame(&search->branching, search->partial.dead_end);
    if (search->partial.now.placements > search->furthest + PLACEMENTS_OF_PROGRESS)
        renew_allowance(search);
    if (search->open_choices == 0 || search->dead_ends_left-- == 0) {
        restart(search);
        return true;
    }
    while (search->frames[--search->depth].block == NO_BLOCK)
        continue;
    const struct frame *choice = &search->frames[search->depth];
    search->open_choices--;
    search->part = choice->part;
    partial_undo(&search->partial, choice->mark);
    search->at_dead_end = !partial_exclude(&search->partial, choice->block);
    return true;
}

/* Where the best plan so far already fits a part, there is nothing to search for. */
static bool adopt_best(struct search *search, struct piece part)
{
    struct partial *partial = &search->partial;
    const struct blocks *blocks = partial->blocks;
    const uint64_t *best = blocks->planning->best;
    uint32_t first = blocks->starting[part.first], end = blocks->starting[part.end];
    for (uint32_t b = first; b < end; b++) {
        uint64_t offset = best[blocks->all[b].buffer];
        partial->work++;
        if (partial->least[b] != PLACED &&
            (offset < partial->rest[b] || offset > partial->highest[b]))
            return false;
    }
    for (uint32_t b = first; b < end; b++)
        if (partial->least[b] != PLACED)
            partial->offsets[blocks->all[b].buffer] = best[blocks->all[b].buffer];
    return true;
}

/* Returns false when none is left. */
static bool take_next_part(struct search *search)
{
    while (search->depth > 0) {
        const struct frame *frame = &search->frames[--search->depth];
        if (frame->block != NO_BLOCK) {
            if (--search->open_choices == 0 && !search->forgot_choices) {
                search->restarts = 0;
                renew_allowance(search);
            }
        } else if (!adopt_best(search, frame->part)) {
            search->part = frame->part;
            return true;
        }
    }
    return false;
}

static void forget_older_choices(struct search *search)
{
    uint32_t forgotten = search->partial.now.changes - (uint32_t)search->partial.change_limit / 2;
    size_t kept = 0;
    for (size_t k = 0; k < search->depth; k++) {
        struct frame frame = search->frames[k];
        if (frame.block != NO_BLOCK && frame.mark.changes < forgotten) {
            search->open_choices--;
            search->forgot_choices = true;
            continue;
        }
        frame.mark.changes -= forgotten;
        search->frames[kept++] = frame;
    }
    search->depth = kept;
    partial_commit(&search->partial, forgotten);
}

static bool falls_apart_at(struct partial *partial, uint32_t block)
{
    const struct blocks *blocks = partial->blocks;
    struct piece span = whole_span(&blocks->planning->sections, blocks->all[block].buffer);
    bool apart = partial->unplaced[span.first] == 0;
    for (uint32_t s = span.first + 1; s < span.end; s++)
        apart |= partial->crossing[s] == 0;
    return apart;
}

static void descend(struct search *search)
{
    struct partial *partial = &search->partial;
    struct choice choice = branching_choose(&search->branching, partial, search->part);
    search->at_dead_end = choice.kind == CHOICE_DEAD_END;
    if (choice.kind == CHOICE_DEAD_END || choice.kind == CHOICE_DEDUCED)
        return;
    if (choice.kind == CHOICE_TRY) {
        search->frames[search->depth++] = (struct frame){choice.block, search->part, partial->now};
        search->open_choices++;
    }
    search->at_dead_end = !partial_place(partial, choice.block);
    if (!search->at_dead_end && falls_apart_at(partial, choice.block))
        queue_parts(search, search->part);
}

enum search_outcome search_run(struct search *search, uint64_t until)
{
    while (search->partial.work < until) {
        if (search->at_dead_end) {
            if (!back_up(search))
                return SEARCH_EXHAUSTED;
        } else if (search->part.first == search->part.end) {
            if (!take_next_part(search))
                return SEARCH_FOUND;
        } else {
            if (search->open_choices == 0)
                partial_commit(&search->partial, search->partial.now.changes);
            else if (partial_is_full(&search->partial))
                forget_older_choices(search);
            descend(search);
        }
    }
    return SEARCH_PAUSED;
}
