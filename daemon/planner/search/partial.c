#include "daemon/planner/search/partial.h"

#include "daemon/planner/placers/occupancy.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <string.h>

enum {
    /* Searches back up a few hundred steps at most, so a deep one loses little by forgetting. */
    MOST_CHANGES = 1 << 20,
    WORK_PER_PIN_SEARCH = 50,
    CHANGES_PER_BLOCK_IN_A_STEP = 6,
};

static const struct piece nothing_stale = {UINT32_MAX, 0};

bool partial_init(struct partial *partial, const struct blocks *blocks)
{
    size_t count = blocks->count, sections = blocks->section_count + 1;
    size_t in_a_step = CHANGES_PER_BLOCK_IN_A_STEP * count + 2 * sections;
    size_t change_limit = smaller(MOST_CHANGES, 4 * count * in_a_step);
    *partial = (struct partial){
        .blocks = blocks,
        .pins = blocks->planning->pin_count > 0 ? occupancy_of_pins(blocks->planning) : NULL,
        .rest = mp_new_array(count, sizeof *partial->rest),
        .least = mp_new_array(count, sizeof *partial->least),
        .highest = mp_new_array(count, sizeof *partial->highest),
        .floor = mp_new_array(sections, sizeof *partial->floor),
        .unplaced = mp_new_array(sections, sizeof *partial->unplaced),
        .ceiling = mp_new_array(sections, sizeof *partial->ceiling),
        .witness = mp_new_array(sections, sizeof *partial->witness),
        .crossing = mp_new_array(sections, sizeof *partial->crossing),
        .offsets = mp_new_array(blocks->planning->problem->count, sizeof *partial->offsets),
        .changes = reallocarray(NULL, change_limit + in_a_step, sizeof *partial->changes),
        .placements = mp_new_array(count, sizeof *partial->placements),
        .change_limit = change_limit,
    };
    return (partial->pins || blocks->planning->pin_count == 0) && partial->rest && partial->least &&
           partial->highest && partial->floor && partial->unplaced && partial->ceiling &&
           partial->witness && partial->crossing && partial->offsets && partial->changes &&
           partial->placements;
}

void partial_clear(struct partial *partial)
{
    occupancy_free(partial->pins);
    free(partial->rest);
    free(partial->least);
    free(partial->highest);
    free(partial->floor);
    free(partial->unplaced);
    free(partial->ceiling);
    free(partial->witness);
    free(partial->crossing);
    free(partial->offsets);
    free(partial->changes);
    free(partial->placements);
}

static void change(struct partial *partial, uint64_t *at, uint64_t value)
{
    partial->changes[partial->now.changes++] = (struct change){at, *at};
    *at = value;
}

static void mark_stale(struct partial *partial, const struct block *block)
{
    partial->stale.first = (uint32_t)smaller(partial->stale.first, block->first);
    partial->stale.end = (uint32_t)larger(partial->stale.end, block->end);
}

static bool fail_in(struct partial *partial, uint32_t section)
{
    partial->dead_end = section;
    partial->stale = nothing_stale;
    return false;
}

/* Blames the section of the block's span with the least room to spare. */
static bool fail_for(struct partial *partial, uint32_t block)
{
    const struct block *it = &partial->blocks->all[block];
    uint32_t tightest = it->first;
    for (uint32_t s = it->first + 1; s < it->end; s++)
        if (partial->floor[s] + partial->unplaced[s] >
            partial->floor[tightest] + partial->unplaced[tightest])
            tightest = s;
    partial->work += it->end - it->first;
    return fail_in(partial, tightest);
}

/* The floor is known to be at least `known`, so a block found there ends the scan. */
static uint32_t scan_for_witness(struct partial *partial, uint32_t section, uint64_t known)
{
    const struct blocks *blocks = partial->blocks;
    uint32_t k = blocks->first_live[section], end = blocks->first_live[section + 1], found = 0;
    for (uint64_t lowest = PLACED; k < end && lowest != known; k++) {
        uint32_t block = blocks->live[k];
        if (partial->least[block] < lowest) {
            lowest = partial->least[block];
            found = block;
        }
    }
    partial->work += k - blocks->first_live[section];
    return found;
}

/* A section's blocks start in it or are live in the one before, whose floor is up to date. */
static uint32_t find_witness(struct partial *partial, uint32_t section, uint64_t known)
{
    const struct blocks *blocks = partial->blocks;
    const uint64_t *least = partial->least;
    if (least[partial->witness[section]] == known)
        return partial->witness[section];
    uint32_t newcomer = blocks->starting[section];
    for (uint32_t block = newcomer + 1; block < blocks->starting[section + 1]; block++)
        if (least[block] <= least[newcomer])
            newcomer = block;
    partial->work += blocks->starting[section + 1] - blocks->starting[section];
    if (section == 0)
        return newcomer;
    uint64_t floor_before = partial->floor[section - 1];
    uint32_t before = partial->witness[section - 1];
    if (least[before] == floor_before && floor_before <= least[newcomer] &&
        blocks->all[before].end > section)
        return before;
    known = larger(known, floor_before);
    return least[newcomer] <= known ? newcomer : scan_for_witness(partial, section, known);
}

/* In `covered`, no floor is below `top`. */
static bool update_floors(struct partial *partial, struct piece covered, uint64_t top)
{
    struct piece stale = partial->stale;
    partial->stale = nothing_stale;
    for (uint32_t s = stale.first; s < stale.end; s++) {
        uint64_t floor = partial->floor[s];
        if (partial->least[partial->witness[s]] == floor)
            continue;
        uint64_t known = covered.first <= s && s < covered.end ? top : floor;
        if (partial->unplaced[s] > 0)
            partial->witness[s] = find_witness(partial, s, known);
        uint64_t risen = partial->least[partial->witness[s]];
        if (risen != floor)
            change(partial, &partial->floor[s], risen);
        if (risen != PLACED && risen + partial->unplaced[s] > partial->ceiling[s])
            return fail_in(partial, s);
    }
    partial->work += stale.end > stale.first ? stale.end - stale.first : 0;
    return true;
}

bool partial_settle(struct partial *partial)
{
    return update_floors(partial, (struct piece){0, 0}, 0);
}

/* If this is cut short, a pin in the way still shows later, as a dead end. */
static uint64_t clear_of_pins(struct partial *partial, uint32_t block, uint64_t offset)
{
    struct mp_error error;
    if (!partial->pins || buffer_of(partial->blocks, block)->pin != MP_NONE)
        return offset;
    uint64_t clear = offset;
    partial->work += WORK_PER_PIN_SEARCH;
    return occupancy_find(partial->pins, partial->blocks->all[block].buffer, &clear, &error)
               ? clear
               : offset;
}

bool partial_reset(struct partial *partial, uint64_t target)
{
    const struct blocks *blocks = partial->blocks;
    const struct mp_problem *problem = blocks->planning->problem;
    uint64_t alignment = blocks->planning->sections.common_alignment;
    partial->target = target;
    partial->now = (struct mark){0};
    partial->stale = (struct piece){0, (uint32_t)blocks->section_count};
    partial->work += 4 * (blocks->count + blocks->section_count);
    for (size_t i = 0; i < problem->count; i++)
        partial->offsets[i] = resting_offset(&problem->buffers[i]);
    bool fits = true;
    /* The target is at least the bound, which every buffer and section fits in on its own. */
    for (uint32_t b = 0; b < blocks->count; b++) {
        const struct mp_buffer *buffer = buffer_of(blocks, b);
        partial->rest[b] = resting_offset(buffer);
        partial->least[b] = clear_of_pins(partial, b, partial->rest[b]);
        partial->highest[b] = buffer->pin == MP_NONE ? target - buffer->size : buffer->pin;
        fits &= partial->least[b] <= partial->highest[b];
    }
    for (size_t s = 0; s < blocks->section_count; s++) {
        partial->floor[s] = 0;
        partial->unplaced[s] = blocks->load[s];
        partial->ceiling[s] = (target + blocks->padding[s]) / alignment * alignment;
        partial->witness[s] = blocks->live[blocks->first_live[s]];
        partial->crossing[s] = blocks->crossing[s];
    }
    return partial_settle(partial) && fits;
}

static uint64_t aligned_for(const struct blocks *blocks, uint32_t block, uint64_t offset)
{
    return blocks->mixed_alignments ? align_up(offset, blocks->alignment[block]) : offset;
}

static bool raise_least(struct partial *partial, uint32_t block, uint64_t offset)
{
    if (offset <= partial->least[block])
        return true;
    offset = clear_of_pins(partial, block, offset);
    if (offset > partial->highest[block])
        return fail_for(partial, block);
    FOR_SIBLINGS (each, partial->blocks, block) {
        change(partial, &partial->least[each], offset);
        mark_stale(partial, &partial->blocks->all[each]);
    }
    return true;
}

static inline bool stack_on(struct partial *partial, uint32_t block, uint64_t top)
{
    if (partial->rest[block] >= top)
        return true;
    uint64_t offset = aligned_for(partial->blocks, block, top);
    FOR_SIBLINGS (each, partial->blocks, block)
        change(partial, &partial->rest[each], offset);
    return raise_least(partial, block, offset);
}

static bool stack_neighbours_on(struct partial *partial, uint32_t block, uint64_t top)
{
    struct neighbours neighbours = neighbours_of(partial->blocks, block);
    partial->work += neighbours_count(neighbours);
    for (const uint32_t *other = neighbours.earlier; other < neighbours.earlier_end; other++)
        if (!stack_on(partial, *other, top))
            return false;
    for (uint32_t other = neighbours.later; other < neighbours.later_end; other++)
        if (!stack_on(partial, other, top))
            return false;
    return true;
}

/* What a block's unplaced neighbours come to. */
struct survey {
    uint64_t lowest_start, lowest_top;
};

static inline void survey_one(const struct partial *partial, uint32_t block, uint32_t other,
                              struct survey *survey)
{
    uint64_t least = partial->least[other];
    if (least == PLACED || other == block)
        return;
    uint64_t top = least + partial->blocks->all[other].size;
    survey->lowest_start = smaller(survey->lowest_start, least);
    survey->lowest_top = smaller(survey->lowest_top, top);
}

static struct survey survey_neighbours(struct partial *partial, uint32_t block)
{
    struct survey survey = {PLACED, PLACED};
    FOR_SIBLINGS (each, partial->blocks, block) {
        struct neighbours neighbours = neighbours_of(partial->blocks, each);
        partial->work += 2 * neighbours_count(neighbours);
        for (const uint32_t *other = neighbours.earlier; other < neighbours.earlier_end; other++)
            survey_one(partial, each, *other, &survey);
        for (uint32_t other = neighbours.later; other < neighbours.later_end; other++)
            survey_one(partial, each, other, &survey);
    }
    return survey;
}

bool partial_lift(struct partial *partial, uint32_t block)
{
    struct survey survey = survey_neighbours(partial, block);
    /* If nothing can come to lie in the space that it leaves, it could as well have stayed. */
    if (survey.lowest_start >= partial->rest[block] + partial->blocks->all[block].size)
        return fail_for(partial, block);
    return raise_least(partial, block, aligned_for(partial->blocks, block, survey.lowest_top));
}

static bool is_movable(const struct blocks *blocks, uint32_t block)
{
    return blocks->period != 0 && !has_gaps(blocks, block) &&
           (blocks->planning->pin_count == 0 || buffer_of(blocks, block)->pin == MP_NONE);
}

bool partial_can_sink(const struct partial *partial, uint32_t block)
{
    const struct blocks *blocks = partial->blocks;
    if (!is_movable(blocks, block))
        return false;
    /* With padding that may stick out above the target, it can be the only one fit to be on top. */
    uint64_t size = blocks->all[block].size;
    return blocks->period == 1 ||
           (size % blocks->period == 0 &&
            partial->highest[block] / blocks->period * blocks->period + size <= partial->target &&
            (!blocks->mixed_alignments || size == buffer_of(blocks, block)->size));
}

/* The blocks with the same sections as this one, which lie around it. */
static struct piece same_span(const struct blocks *blocks, uint32_t block)
{
    const struct block *all = blocks->all;
    struct piece range = {block, block + 1};
    while (range.first > blocks->starting[all[block].first] &&
           all[range.first - 1].end == all[block].end)
        range.first--;
    while (range.end < blocks->starting[all[block].first + 1] &&
           all[range.end].end == all[block].end)
        range.end++;
    return range;
}

/*
 * A block that was excluded from `offset` cannot go directly on one of the same span that was put
 * there instead: the two could trade places.
 */
static bool keep_exclusions(struct partial *partial, uint32_t block, uint64_t offset, uint64_t top)
{
    const struct blocks *blocks = partial->blocks;
    if (!is_movable(blocks, block) || (top - offset) % blocks->period != 0)
        return true;
    struct piece range = same_span(blocks, block);
    partial->work += range.end - range.first;
    for (uint32_t other = range.first; other < range.end; other++) {
        bool excluded = partial->rest[other] == offset && partial->least[other] > offset;
        if (excluded && partial_can_sink(partial, other) &&
            !raise_least(partial, other, top + buffer_of(blocks, other)->alignment))
            return false;
    }
    return true;
}

/* Adds the buffer's bytes to its sections (sign 1), or takes them out (sign -1). */
static void count_as_unplaced(struct partial *partial, uint32_t block, int sign)
{
    const struct blocks *blocks = partial->blocks;
    uint64_t bytes = (uint64_t)sign * blocks->all[block].size;
    FOR_SIBLINGS (each, blocks, block)
        for (size_t s = blocks->all[each].first, end = blocks->all[each].end; s < end; s++)
            partial->unplaced[s] += bytes;
    struct piece span = whole_span(&blocks->planning->sections, blocks->all[block].buffer);
    for (size_t s = span.first + 1; s < span.end; s++)
        partial->crossing[s] += (uint32_t)sign;
    partial->work += span.end - span.first;
}

bool partial_place(struct partial *partial, uint32_t block)
{
    const struct block *it = &partial->blocks->all[block];
    uint64_t offset = partial->least[block], top = offset + it->size;
    partial->offsets[it->buffer] = offset;
    partial->placements[partial->now.placements++] = block;
    count_as_unplaced(partial, block, -1);
    FOR_SIBLINGS (each, partial->blocks, block) {
        change(partial, &partial->least[each], PLACED);
        change(partial, &partial->rest[each], PLACED);
        mark_stale(partial, &partial->blocks->all[each]);
    }
    if (!keep_exclusions(partial, block, offset, top))
        return false;
    FOR_SIBLINGS (each, partial->blocks, block)
        if (!stack_neighbours_on(partial, each, top))
            return false;
    return update_floors(partial, (struct piece){it->first, it->end}, top);
}

static bool are_twins(const struct blocks *blocks, uint32_t a, uint32_t b)
{
    const struct mp_buffer *first = buffer_of(blocks, a), *second = buffer_of(blocks, b);
    return first->size == second->size && first->alignment == second->alignment &&
           first->pin == second->pin && !has_gaps(blocks, a) && !has_gaps(blocks, b);
}

bool partial_exclude(struct partial *partial, uint32_t block)
{
    const struct blocks *blocks = partial->blocks;
    uint64_t offset = partial->least[block];
    if (!partial_lift(partial, block))
        return false;
    /* Twins have the same neighbours, so what holds for one holds for all. */
    struct piece range = same_span(blocks, block);
    partial->work += range.end - range.first;
    for (uint32_t other = range.first; other < range.end; other++)
        if (partial->least[other] == offset && are_twins(blocks, block, other) &&
            !raise_least(partial, other, partial->least[block]))
            return false;
    return partial_settle(partial);
}

void partial_undo(struct partial *partial, struct mark mark)
{
    partial->work += partial->now.changes - mark.changes;
    for (size_t k = partial->now.changes; k-- > mark.changes;)
        *partial->changes[k].at = partial->changes[k].before;
    for (size_t k = partial->now.placements; k-- > mark.placements;)
        count_as_unplaced(partial, partial->placements[k], 1);
    partial->now = mark;
}

void partial_commit(struct partial *partial, uint32_t changes)
{
    partial->now.changes -= changes;
    memmove(partial->changes, partial->changes + changes,
            partial->now.changes * sizeof *partial->changes);
}
