#include "daemon/planner/shared/sections.h"

#include "daemon/planner/shared/sort.h"
#include "proto/array.h"
#include "proto/numbers.h"

static uint64_t common_alignment(const struct mp_problem *problem)
{
    uint64_t divisor = 0;
    for (size_t i = 0; i < problem->count && divisor != 1; i++)
        if (problem->buffers[i].size > 0)
            divisor = common_divisor(divisor, problem->buffers[i].alignment);
    return divisor ? divisor : 1;
}

/* Numbers the pieces, and lists the steps at which each starts and ends. */
static void cut_into_pieces(struct sections *sections, const struct mp_problem *problem,
                            struct sort_item *starts, struct sort_item *ends)
{
    uint32_t count = 0;
    for (size_t i = 0; i < problem->count; i++) {
        const struct mp_buffer *buffer = &problem->buffers[i];
        uint64_t lower = buffer->lower;
        for (size_t k = 0; buffer->size > 0 && k <= buffer->gap_count; k++) {
            struct mp_gap pause = k < buffer->gap_count
                                      ? problem->gaps[buffer->first_gap + k]
                                      : (struct mp_gap){buffer->upper, buffer->upper};
            if (lower < pause.lower) {
                starts[count] = (struct sort_item){lower, count};
                ends[count] = (struct sort_item){pause.lower, count};
                count++;
            }
            lower = pause.upper;
        }
        sections->first_piece[i + 1] = count;
    }
    sections->piece_count = count;
}

/* The live set is maximal wherever an end directly follows a start. */
static void find_sections(struct sections *sections, const struct sort_item *starts,
                          const struct sort_item *ends)
{
    size_t started = 0;
    uint32_t count = 0;
    for (size_t ended = 0; ended < sections->piece_count; ended++) {
        size_t started_before = started;
        while (started < sections->piece_count && starts[started].key < ends[ended].key)
            sections->pieces[starts[started++].index].first = count;
        if (started > started_before)
            sections->step[count++] = starts[started - 1].key;
        sections->pieces[ends[ended].index].end = count;
    }
    sections->count = count;
}

static void sum_loads(struct sections *sections, const struct mp_problem *problem)
{
    for (size_t i = 0; i < problem->count; i++) {
        for (const struct piece *p = pieces_begin(sections, i); p < pieces_end(sections, i); p++) {
            sections->load[p->first] += problem->buffers[i].size;
            sections->load[p->end] -= problem->buffers[i].size;
        }
    }
    for (size_t s = 1; s < sections->count; s++)
        sections->load[s] += sections->load[s - 1];
}

bool sections_build(struct sections *sections, const struct mp_problem *problem,
                    struct mp_error *error)
{
    size_t most = problem->count + problem->gap_count;
    *sections = (struct sections){
        .step = mp_new_array(most, sizeof *sections->step),
        .load = mp_new_array(most + 1, sizeof *sections->load),
        .pieces = mp_new_array(most, sizeof *sections->pieces),
        .first_piece = mp_new_array(problem->count + 1, sizeof *sections->first_piece),
        .common_alignment = common_alignment(problem),
    };
    MP_AUTO_FREE struct sort_item *starts = mp_new_array(2 * most, sizeof *starts);
    MP_AUTO_FREE struct sort_item *ends = mp_new_array(2 * most, sizeof *ends);
    if (!sections->step || !sections->load || !sections->pieces || !sections->first_piece ||
        !starts || !ends)
        return mp_fail_allocation(error);

    cut_into_pieces(sections, problem, starts, ends);
    sort_items(starts, sections->piece_count);
    sort_items(ends, sections->piece_count);
    find_sections(sections, starts, ends);
    sum_loads(sections, problem);
    return true;
}

void sections_clear(struct sections *sections)
{
    free(sections->step);
    free(sections->load);
    free(sections->pieces);
    free(sections->first_piece);
    *sections = (struct sections){0};
}

bool sections_is_live(const struct sections *sections, size_t buffer, size_t section)
{
    const struct piece *end = pieces_end(sections, buffer);
    for (const struct piece *piece = pieces_begin(sections, buffer); piece < end; piece++)
        if (piece->first <= section && section < piece->end)
            return true;
    return false;
}
