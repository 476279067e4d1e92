#include "daemon/planner/search/blocks.h"

#include "daemon/planner/shared/sort.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <string.h>

uint64_t blocks_incidences(const struct planning *planning)
{
    uint64_t total = 0;
    for (size_t p = 0; p < planning->sections.piece_count; p++)
        total += planning->sections.pieces[p].end - planning->sections.pieces[p].first;
    return total;
}

static void study_alignments(struct blocks *blocks)
{
    uint64_t largest = 1;
    for (uint32_t b = 0; b < blocks->count; b++) {
        blocks->alignment[b] = buffer_of(blocks, b)->alignment;
        largest = larger(largest, blocks->alignment[b]);
    }
    blocks->mixed_alignments = largest != blocks->planning->sections.common_alignment;
    blocks->period = largest;
    for (uint32_t b = 0; b < blocks->count; b++)
        if (largest % blocks->alignment[b] != 0)
            blocks->period = 0;
}

static bool list_blocks(struct blocks *blocks, struct sort_item *items)
{
    const struct mp_problem *problem = blocks->planning->problem;
    const struct sections *sections = &blocks->planning->sections;
    MP_AUTO_FREE struct block *by_piece = mp_new_array(blocks->count, sizeof *by_piece);
    MP_AUTO_FREE uint32_t *position = mp_new_array(blocks->count, sizeof *position);
    if (!by_piece || !position)
        return false;
    for (uint32_t i = 0; i < problem->count; i++) {
        uint32_t first = sections->first_piece[i], end = sections->first_piece[i + 1];
        uint64_t size = align_up(problem->buffers[i].size, sections->common_alignment);
        for (uint32_t p = first; p < end; p++) {
            by_piece[p] = (struct block){sections->pieces[p].first, sections->pieces[p].end, i,
                                         p + 1 < end ? p + 1 : first, size};
            items[p] = (struct sort_item){problem->buffers[i].size, p};
        }
    }
    sort_items(items, blocks->count);
    for (size_t k = 0; k < blocks->count; k++)
        items[k].key =
            (uint64_t)by_piece[items[k].index].first << 32 | by_piece[items[k].index].end;
    sort_items(items, blocks->count);

    for (uint32_t b = 0; b < blocks->count; b++)
        position[items[b].index] = b;
    for (uint32_t b = 0; b < blocks->count; b++) {
        blocks->all[b] = by_piece[items[b].index];
        blocks->all[b].sibling = position[blocks->all[b].sibling];
    }
    return true;
}

static void count_per_section(struct blocks *blocks)
{
    const struct sections *sections = &blocks->planning->sections;
    for (uint32_t b = 0; b < blocks->count; b++) {
        const struct block *block = &blocks->all[b];
        blocks->starting[block->first + 1]++;
        blocks->first_live[block->first]++;
        blocks->first_live[block->end]--;
        blocks->load[block->first] += block->size;
        blocks->load[block->end] -= block->size;
        struct piece span = whole_span(sections, block->buffer);
        if (span.first == block->first) {
            blocks->crossing[span.first + 1]++;
            blocks->crossing[span.end]--;
        }
    }
    uint32_t live = blocks->first_live[0];
    for (size_t s = 1; s <= blocks->section_count; s++) {
        blocks->starting[s] += blocks->starting[s - 1];
        blocks->crossing[s] += blocks->crossing[s - 1];
        blocks->load[s] += blocks->load[s - 1];
        live += blocks->first_live[s];
        blocks->first_live[s] = blocks->first_live[s - 1] + live;
    }
}

/* Fills each section's list from its end, which leaves `first_live` at the lists' starts. */
static bool list_live(struct blocks *blocks, struct sort_item *items, struct mp_error *error)
{
    for (uint32_t b = 0; b < blocks->count; b++)
        items[b] = (struct sort_item){blocks->all[b].end - blocks->all[b].first, b};
    sort_items(items, blocks->count);
    for (size_t k = blocks->count; k-- > 0;) {
        if (!planning_may_go_on(blocks->planning, error))
            return false;
        uint32_t b = items[k].index;
        struct block block = blocks->all[b];
        for (uint32_t s = block.first; s < block.end; s++)
            blocks->live[--blocks->first_live[s]] = b;
        uint64_t padding = block.size - buffer_of(blocks, b)->size;
        for (uint32_t s = block.first; padding > 0 && s < block.end; s++)
            blocks->padding[s] = larger(blocks->padding[s], padding);
    }
    return true;
}

bool blocks_build(struct blocks *blocks, const struct planning *planning, struct mp_error *error)
{
    size_t count = planning->sections.piece_count, sections = planning->sections.count;
    *blocks = (struct blocks){
        .planning = planning,
        .count = count,
        .section_count = sections,
        .all = mp_new_array(count, sizeof *blocks->all),
        .alignment = mp_new_array(count, sizeof *blocks->alignment),
        .starting = mp_new_array(sections + 1, sizeof *blocks->starting),
        .first_live = mp_new_array(sections + 1, sizeof *blocks->first_live),
        .crossing = mp_new_array(sections + 1, sizeof *blocks->crossing),
        .load = mp_new_array(sections + 1, sizeof *blocks->load),
        .padding = mp_new_array(sections + 1, sizeof *blocks->padding),
        .live = mp_new_array(blocks_incidences(planning), sizeof *blocks->live),
    };
    MP_AUTO_FREE struct sort_item *items = mp_new_array(2 * count, sizeof *items);
    if (!blocks->all || !blocks->alignment || !blocks->starting || !blocks->first_live ||
        !blocks->crossing || !blocks->load || !blocks->padding || !blocks->live || !items ||
        !list_blocks(blocks, items))
        return mp_fail_allocation(error);
    study_alignments(blocks);
    count_per_section(blocks);
    return list_live(blocks, items, error);
}

void blocks_clear(struct blocks *blocks)
{
    free(blocks->all);
    free(blocks->alignment);
    free(blocks->starting);
    free(blocks->first_live);
    free(blocks->crossing);
    free(blocks->load);
    free(blocks->padding);
    free(blocks->live);
    *blocks = (struct blocks){0};
}
