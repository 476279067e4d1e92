#include "daemon/planner/strategies/window_search.h"

#include "daemon/planner/search/spacing.h"
#include "daemon/planner/shared/sort.h"
#include "proto/array.h"

enum {
    MOST_BANS = SPACING_MOST_BANS / 4,
};

struct bans {
    struct spacing_ban *items;
    size_t count, capacity;
};

/* The distances between two buffers at which these parts of theirs would share a byte. */
static struct spacing_ban ban_for(const struct parts *parts, uint32_t a, uint32_t b)
{
    int64_t level = (int64_t)parts->shifts[a] - (int64_t)parts->shifts[b];
    return (struct spacing_ban){parts->owners[a], parts->owners[b],
                                level - (int64_t)parts->all.buffers[b].size,
                                level + (int64_t)parts->all.buffers[a].size};
}

/* One for each two pieces that meet, in order of time, until there are more than MOST_BANS. */
static bool list_bans(struct bans *bans, const struct sections *sections, const struct parts *parts)
{
    size_t count = sections->piece_count;
    MP_AUTO_FREE struct sort_item *starts = mp_new_array(2 * count, sizeof *starts);
    MP_AUTO_FREE uint32_t *part_of = mp_new_array(count, sizeof *part_of);
    if (!starts || !part_of)
        return false;
    for (uint32_t part = 0; part < parts->all.count; part++) {
        for (uint32_t p = sections->first_piece[part]; p < sections->first_piece[part + 1]; p++) {
            starts[p] = (struct sort_item){sections->pieces[p].first, p};
            part_of[p] = part;
        }
    }
    sort_items(starts, count);
    for (size_t k = 0; k < count && bans->count <= MOST_BANS; k++) {
        uint32_t piece = starts[k].index;
        for (size_t j = k + 1; j < count && starts[j].key < sections->pieces[piece].end; j++) {
            if (!MP_GROW(bans->items, bans->capacity, bans->count + 1))
                return false;
            bans->items[bans->count++] = ban_for(parts, part_of[piece], part_of[starts[j].index]);
        }
    }
    return true;
}

static bool lower_plan(struct planning *planning, const struct parts *parts,
                       const struct bans *bans)
{
    const struct mp_problem *problem = parts->whole;
    const struct planner_options *options = planning->options;
    MP_AUTO_FREE struct spacing_item *items = mp_new_array(problem->count, sizeof *items);
    if (!items)
        return false;
    /* An empty buffer's pin does not count towards the peak. */
    for (size_t i = 0; i < problem->count; i++) {
        const struct mp_buffer *buffer = &problem->buffers[i];
        items[i] = (struct spacing_item){buffer->size, buffer->alignment,
                                         buffer->size > 0 ? buffer->pin : MP_NONE};
        planning->trial[i] = buffer->size > 0 ? planning->best[i] : 0;
    }
    bool is_timed = planning->deadline_ms != MP_NONE;
    struct spacing spacing = {
        .items = items,
        .item_count = problem->count,
        .bans = bans->items,
        .ban_count = bans->count,
        .capacity = options->capacity,
        .budget = is_timed ? MP_NONE : (uint64_t)SPACING_BUDGET >> options->thrift,
        .cutoff = {options->stop, planning->deadline_ms},
        .offsets = planning->trial,
        .bound = planning->proved,
    };
    if (!spacing_lower(&spacing))
        return false;
    for (size_t i = 0; i < problem->count; i++)
        if (problem->buffers[i].size == 0)
            planning->trial[i] = resting_offset(&problem->buffers[i]);
    parts_place_windows(parts, planning->trial);
    planning_offer(planning, "search");
    planning_prove(planning, spacing.bound);
    return true;
}

bool search_windows(struct planning *planning, const struct parts *parts, struct mp_error *error)
{
    if (planning_is_settled(planning))
        return true;
    struct bans bans = {0};
    bool had_memory = list_bans(&bans, &planning->sections, parts) &&
                      (bans.count > MOST_BANS || lower_plan(planning, parts, &bans));
    free(bans.items);
    if (!had_memory)
        return mp_fail_allocation(error);
    return planning_is_settled(planning) || planning_may_go_on(planning, error);
}
