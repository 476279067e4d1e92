#include "daemon/planner/search/branching.h"

#include "proto/array.h"
#include "proto/numbers.h"

#include <float.h>

#define NO_SECTION UINT32_MAX

enum {
    WORK_PER_PRIORITY = 10,
    WORK_PER_CHOICE = 40,
};

static const double weight_kept = 0.8; /* at a restart, of what exceeds 1 */
static const double noise = 0.5;       /* the width of the noise on a priority, in doublings */
static const double snug_bonus = 1.3; /* in doublings, for each edge that lines up with something */
/* A section's urgency, in candidates, falls by these for each whole target of slack and of height.
 */
static const double slack_cost = 20, height_cost = 1;

/* Priorities are sums of these logarithms. No one mix suits every problem, so restarts take turns.
 */
static const struct mix {
    double sections, steps, weight, size;
} mixes[] = {
    {.sections = 1},          {.sections = 1, .size = 1}, {.weight = 1},
    {.weight = 1, .size = 1}, {.weight = 1, .size = 0.3}, {.steps = 1, .size = 1},
};

/*
 * Choices stay within so many sections of the last one, so that backing up undoes what caused a
 * dead end. Narrow suits long problems with one tight spot, and wide those that are tight
 * throughout.
 */
static const uint32_t reaches[] = {2, 2, 4, 4, 8, 32};

/* Neighbouring sections with the same floor, and higher floors on both sides. */
struct valley {
    uint32_t first, end;
    uint64_t floor;
};

/* The most urgent section so far. */
struct pick {
    double score;
    uint32_t section;
    struct valley valley;
};

bool branching_init(struct branching *branching, const struct blocks *blocks, uint64_t seed)
{
    size_t sections = blocks->section_count + 1;
    *branching = (struct branching){
        .random = {seed},
        .weight = mp_new_array(sections, sizeof *branching->weight),
        .weight_before = mp_new_array(sections, sizeof *branching->weight_before),
        .priority = mp_new_array(blocks->count, sizeof *branching->priority),
        .candidates = mp_new_array(sections, sizeof *branching->candidates),
    };
    if (!branching->weight || !branching->weight_before || !branching->priority ||
        !branching->candidates)
        return false;
    for (size_t s = 0; s < sections; s++)
        branching->weight[s] = 1;
    return true;
}

void branching_clear(struct branching *branching)
{
    free(branching->weight);
    free(branching->weight_before);
    free(branching->priority);
    free(branching->candidates);
}

void branching_reshuffle(struct branching *branching, struct partial *partial, struct piece part)
{
    const struct blocks *blocks = partial->blocks;
    double *before = branching->weight_before;
    before[part.first] = 0;
    for (uint32_t s = part.first; s < part.end; s++) {
        branching->weight[s] = 1 + (branching->weight[s] - 1) * weight_kept;
        before[s + 1] = before[s] + branching->weight[s];
    }
    const struct mix *mix = &mixes[random_below(&branching->random, MP_COUNT_OF(mixes))];
    for (uint32_t b = blocks->starting[part.first]; b < blocks->starting[part.end]; b++) {
        if (partial->least[b] == PLACED)
            continue;
        const struct block *block = &blocks->all[b];
        const struct mp_buffer *buffer = buffer_of(blocks, b);
        double length = mix->sections * (block->end - block->first) +
                        mix->steps * (double)(buffer->upper - buffer->lower) +
                        mix->weight * (before[block->end] - before[block->first]);
        branching->priority[b] =
            (float)(rough_log2(length) + mix->size * rough_log2((double)block->size) +
                    noise * random_uniform(&branching->random));
        partial->work += WORK_PER_PRIORITY;
    }
    branching->reach = reaches[random_below(&branching->random, MP_COUNT_OF(reaches))];
    branching->focus = NO_SECTION;
}

static uint32_t most_troubled(const struct branching *branching, struct partial *partial,
                              struct piece part)
{
    uint32_t worst = part.first;
    double most = 0;
    for (uint32_t s = part.first; s < part.end; s++) {
        double trouble =
            partial->unplaced[s]
                ? branching->weight[s] * (double)(partial->floor[s] + partial->unplaced[s])
                : 0;
        if (trouble > most) {
            most = trouble;
            worst = s;
        }
    }
    partial->work += part.end - part.first;
    return worst;
}

/* Widened downhill, so that it holds at least one valley and cuts none. */
static struct piece window_in(struct branching *branching, struct partial *partial,
                              struct piece part)
{
    if (part.end - part.first <= 2 * branching->reach)
        return part;
    if (branching->focus < part.first || branching->focus >= part.end)
        branching->focus = most_troubled(branching, partial, part);
    uint32_t focus = branching->focus;
    struct piece window = {focus - (uint32_t)smaller(branching->reach, focus - part.first),
                           focus + (uint32_t)smaller(branching->reach, part.end - focus)};
    const uint64_t *floor = partial->floor;
    while (window.first > part.first && floor[window.first - 1] <= floor[window.first])
        window.first--;
    while (window.end < part.end && floor[window.end] <= floor[window.end - 1])
        window.end++;
    return window;
}

static bool is_level_elsewhere(struct partial *partial, uint32_t block)
{
    FOR_SIBLINGS (each, partial->blocks, block) {
        const struct block *it = &partial->blocks->all[each];
        partial->work += it->end - it->first;
        for (uint32_t s = it->first; s < it->end; s++)
            if (partial->floor[s] != partial->least[block])
                return false;
    }
    return true;
}

/* A block at a valley's floor lies within the valley. No unplaced block can go below it. */
static inline bool is_at_floor(struct partial *partial, uint32_t block, uint64_t floor)
{
    return partial->least[block] == floor &&
           (!has_gaps(partial->blocks, block) || is_level_elsewhere(partial, block));
}

/* Counts the candidates that start and end in each section, unless it finds something to do first.
 */
static struct choice count_candidates(struct branching *branching, struct partial *partial,
                                      struct piece part, struct valley valley)
{
    const struct blocks *blocks = partial->blocks;
    uint32_t first = blocks->starting[valley.first], end = blocks->starting[valley.end];
    memset(branching->candidates + valley.first, 0,
           (valley.end - valley.first + 1) * sizeof *branching->candidates);
    partial->work += end - first + 2 * (valley.end - valley.first);
    struct choice choice = {CHOICE_TRY};
    for (uint32_t b = first; b < end; b++) {
        if (!is_at_floor(partial, b, valley.floor))
            continue;
        const struct block *block = &blocks->all[b];
        if (partial->rest[b] != valley.floor) {
            if (!partial_lift(partial, b))
                return (struct choice){CHOICE_DEAD_END};
            choice.kind = CHOICE_DEDUCED;
        } else if (choice.kind == CHOICE_TRY && block->first == part.first &&
                   block->end == part.end && blocks->planning->pin_count == 0 &&
                   partial_can_sink(partial, b)) {
            /* It spans the part, so it can sink to the bottom of any plan. */
            return (struct choice){CHOICE_FORCED, b};
        }
        branching->candidates[block->first]++;
        branching->candidates[block->end]--;
    }
    if (choice.kind == CHOICE_DEDUCED && !partial_settle(partial))
        choice.kind = CHOICE_DEAD_END;
    return choice;
}

/* Prefers the section that is likeliest to fail: few candidates, little slack, many dead ends. */
static void rate_sections(const struct branching *branching, const struct partial *partial,
                          struct valley valley, uint64_t lowest, struct pick *pick)
{
    double per_byte = 1 / (double)partial->target;
    double height = height_cost * (double)(valley.floor - lowest) * per_byte;
    int32_t candidates = 0;
    for (uint32_t s = valley.first; s < valley.end; s++) {
        candidates += branching->candidates[s];
        int64_t slack = (int64_t)(partial->ceiling[s] - valley.floor - partial->unplaced[s]);
        double cost = candidates + (slack > 0) + slack_cost * per_byte * (double)slack + height;
        if (candidates > 0 && cost < pick->score * branching->weight[s])
            *pick = (struct pick){cost / branching->weight[s], s, valley};
    }
}

static struct choice pick_section(struct branching *branching, struct partial *partial,
                                  struct piece part, struct piece window, struct pick *pick)
{
    const uint64_t *floor = partial->floor;
    uint64_t lowest = PLACED;
    for (uint32_t s = window.first; s < window.end; s++)
        lowest = smaller(lowest, floor[s]);
    partial->work += WORK_PER_CHOICE + window.end - window.first;

    for (struct valley run = {.end = window.first}; run.end < window.end;) {
        run = (struct valley){run.end, run.end + 1, floor[run.end]};
        while (run.end < window.end && floor[run.end] == run.floor)
            run.end++;
        if (run.floor == PLACED || (run.first > part.first && floor[run.first - 1] < run.floor) ||
            (run.end < part.end && floor[run.end] < run.floor))
            continue;
        struct choice choice = count_candidates(branching, partial, part, run);
        if (choice.kind != CHOICE_TRY)
            return choice;
        rate_sections(branching, partial, run, lowest, pick);
    }
    return (struct choice){CHOICE_TRY};
}

/* A block that fills a valley to its sides, or up to their height, leaves fewer steps to waste. */
static int snug_edges(const struct partial *partial, struct piece part, struct valley valley,
                      const struct block *block)
{
    uint64_t top = valley.floor + block->size;
    return (block->first == valley.first) + (block->end == valley.end) +
           (block->first > part.first && partial->floor[block->first - 1] == top) +
           (block->end < part.end && partial->floor[block->end] == top);
}

static uint32_t pick_block(const struct branching *branching, struct partial *partial,
                           struct piece part, const struct pick *pick)
{
    const struct blocks *blocks = partial->blocks;
    uint32_t first = blocks->first_live[pick->section], end = blocks->first_live[pick->section + 1],
             chosen = 0;
    double highest = -DBL_MAX;
    for (uint32_t k = first; k < end; k++) {
        uint32_t b = blocks->live[k];
        if (!is_at_floor(partial, b, pick->valley.floor))
            continue;
        double priority = branching->priority[b] +
                          snug_bonus * snug_edges(partial, part, pick->valley, &blocks->all[b]);
        if (priority > highest) {
            highest = priority;
            chosen = b;
        }
    }
    partial->work += end - first;
    return chosen;
}

struct choice branching_choose(struct branching *branching, struct partial *partial,
                               struct piece part)
{
    struct pick pick = {DBL_MAX / 0x1p64, NO_SECTION};
    struct choice choice =
        pick_section(branching, partial, part, window_in(branching, partial, part), &pick);
    /* Gaps can tie a valley's blocks to lower ground elsewhere. The lowest valley is always free.
     */
    if (choice.kind == CHOICE_TRY && pick.section == NO_SECTION)
        choice = pick_section(branching, partial, part, part, &pick);
    if (choice.kind != CHOICE_TRY)
        return choice;
    branching->focus = pick.section;
    choice.block = pick_block(branching, partial, part, &pick);
    bool has_no_other_place = partial->least[choice.block] == partial->highest[choice.block];
    return (struct choice){has_no_other_place ? CHOICE_FORCED : CHOICE_TRY, choice.block};
}
