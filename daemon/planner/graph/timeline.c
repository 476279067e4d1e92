#include "daemon/planner/graph/timeline.h"

#include "daemon/planner/graph/dependencies.h"
#include "proto/array.h"

#include <string.h>

static void join_rows(const struct timeline *timeline, uint64_t *rows, size_t step, size_t other)
{
    uint64_t *row = rows + step * timeline->row_words;
    const uint64_t *other_row = rows + other * timeline->row_words;
    if (row_has(row, other))
        return;
    for (size_t w = 0; w < timeline->row_words; w++)
        row[w] |= other_row[w];
    row[other / 64] |= (uint64_t)1 << other % 64;
}

static bool find_precedence(struct timeline *timeline)
{
    size_t words = timeline->row_words = timeline->end / 64 + 1;
    timeline->later = mp_new_array((timeline->end + 1) * words, sizeof *timeline->later);
    timeline->earlier = mp_new_array((timeline->end + 1) * words, sizeof *timeline->earlier);
    if (!timeline->later || !timeline->earlier)
        return false;
    for (size_t step = 1; step <= timeline->end; step++) {
        join_rows(timeline, timeline->earlier, step, 0);
        if (step < timeline->end)
            MP_FOR_LIST (op, &timeline->predecessors, timeline->sequence[step - 1])
                join_rows(timeline, timeline->earlier, step, timeline->step_of[op]);
        timeline->later[step / 64] |= (uint64_t)1 << step % 64;
    }
    for (size_t step = timeline->end - 1; step > 0; step--)
        MP_FOR_LIST (op, &timeline->predecessors, timeline->sequence[step - 1])
            join_rows(timeline, timeline->later, timeline->step_of[op], step);
    return true;
}

static void find_predecessors(struct timeline *timeline)
{
    if (graph_is_concurrent(timeline->graph)) {
        dependencies_with_streams(timeline->graph, &timeline->predecessors);
        return;
    }
    for (size_t op = 0; op < timeline->graph->op_count; op++) {
        if (timeline->step_of[op] > 1)
            mp_lists_add(&timeline->predecessors, timeline->sequence[timeline->step_of[op] - 2]);
        mp_lists_close(&timeline->predecessors);
    }
}

/* Adds the users' steps that are in no other user's row. `scratch` is two rows long. */
static void add_outermost(const struct timeline *timeline, struct mp_list users,
                          const uint64_t *rows, uint64_t *scratch, struct mp_lists *steps)
{
    size_t words = timeline->row_words;
    uint64_t *used = scratch, *covered = scratch + words;
    memset(scratch, 0, 2 * words * sizeof *scratch);
    for (size_t k = 0; k < users.count; k++) {
        size_t step = timeline->step_of[users.items[k]];
        used[step / 64] |= (uint64_t)1 << step % 64;
        for (size_t w = 0; w < words; w++)
            covered[w] |= rows[step * words + w];
    }
    for (size_t w = 0; w < words; w++)
        for (uint64_t bits = used[w] & ~covered[w]; bits; bits &= bits - 1)
            mp_lists_add(steps, 64 * w + (size_t)__builtin_ctzll(bits));
}

static void add_ends_of(struct timeline *timeline, size_t base, uint64_t *scratch)
{
    const struct graph_buffer *buffer = &timeline->graph->buffers[base];
    struct mp_list users = mp_list_at(&timeline->graph->users, base);
    uint32_t first = users.count ? timeline->end : 0, last = 0;
    for (size_t k = 0; k < users.count; k++) {
        uint32_t step = timeline->step_of[users.items[k]];
        first = step < first ? step : first;
        last = step > last ? step : last;
    }
    bool may_fork = timeline->later && users.count > 1;
    if (may_fork && !buffer->from_start)
        add_outermost(timeline, users, timeline->later, scratch, &timeline->firsts);
    else
        mp_lists_add(&timeline->firsts, buffer->from_start ? 0 : first);
    if (may_fork && !buffer->to_end)
        add_outermost(timeline, users, timeline->earlier, scratch, &timeline->lasts);
    else
        mp_lists_add(&timeline->lasts, buffer->to_end ? timeline->end : last);
}

static bool find_ends(struct timeline *timeline)
{
    MP_AUTO_FREE uint64_t *scratch = mp_new_array(2 * timeline->row_words, sizeof *scratch);
    for (size_t i = 0; scratch && i < timeline->graph->buffer_count; i++) {
        if (timeline->graph->buffers[i].base == i)
            add_ends_of(timeline, i, scratch);
        mp_lists_close(&timeline->firsts);
        mp_lists_close(&timeline->lasts);
    }
    return scratch && !timeline->firsts.failed && !timeline->lasts.failed;
}

bool timeline_build(struct timeline *timeline, const struct graph *graph, const uint32_t *sequence,
                    struct mp_error *error)
{
    *timeline = (struct timeline){graph, sequence, mp_new_array(graph->op_count, sizeof(uint32_t)),
                                  (uint32_t)graph->op_count + 1};
    if (!timeline->step_of)
        return mp_fail_allocation(error);
    for (uint32_t position = 0; position < graph->op_count; position++)
        timeline->step_of[sequence[position]] = position + 1;
    find_predecessors(timeline);
    return (!timeline->predecessors.failed &&
            (!graph_is_concurrent(graph) || find_precedence(timeline)) && find_ends(timeline)) ||
           mp_fail_allocation(error);
}

void timeline_clear(struct timeline *timeline)
{
    free(timeline->step_of);
    free(timeline->later);
    free(timeline->earlier);
    mp_lists_clear(&timeline->predecessors);
    mp_lists_clear(&timeline->firsts);
    mp_lists_clear(&timeline->lasts);
}

struct mp_span timeline_lifetime(const struct timeline *timeline, size_t buffer)
{
    uint32_t base = timeline->graph->buffers[buffer].base;
    uint32_t first = mp_list_item(&timeline->firsts, base, 0);
    uint32_t last = timeline->lasts.items[timeline->lasts.ends[base] - 1];
    return (struct mp_span){first, last == timeline->end ? last : last + 1};
}

static bool is_only(const struct mp_lists *steps, uint32_t base, uint32_t step)
{
    struct mp_list list = mp_list_at(steps, base);
    return list.count == 1 && list.items[0] == step;
}

bool timeline_handover(const struct timeline *timeline, size_t op, size_t pair,
                       struct handover *handover)
{
    const struct graph *graph = timeline->graph;
    struct graph_overlap permission = graph_permission_at(graph, op, pair);
    const struct graph_buffer *output = &graph->buffers[permission.output];
    const struct graph_buffer *input = &graph->buffers[permission.input];
    bool or_lower = pair >= mp_list_at(&graph->in_place, op).count / 2;
    if (or_lower && graph_overlap_reach(graph, permission) == 0)
        return false;
    *handover = (struct handover){
        input->base, output->base,
        (int64_t)(input->base_offset - output->base_offset - permission.lead), or_lower};
    return input->base != output->base && takes_bytes(graph, input->base) &&
           takes_bytes(graph, output->base) &&
           is_only(&timeline->lasts, input->base, timeline->step_of[op]) &&
           is_only(&timeline->firsts, output->base, timeline->step_of[op]);
}

const uint64_t *timeline_common(const struct timeline *timeline, const uint64_t *rows,
                                struct mp_list steps, uint64_t *scratch)
{
    size_t words = timeline->row_words;
    if (steps.count == 1)
        return rows + steps.items[0] * words;
    memset(scratch, 0xff, words * sizeof *scratch);
    for (size_t k = 0; k < steps.count; k++)
        for (size_t w = 0; w < words; w++)
            scratch[w] &= rows[steps.items[k] * words + w];
    return scratch;
}

size_t timeline_all_later_from(const struct timeline *timeline, const uint64_t *later)
{
    size_t step = timeline->end;
    while (step > 1 && row_has(later, step - 1))
        step -= step % 64 == 0 && later[step / 64 - 1] == UINT64_MAX ? 64 : 1;
    return step;
}

size_t timeline_all_earlier_before(const uint64_t *earlier)
{
    size_t word = 0;
    while (earlier[word] == UINT64_MAX)
        word++;
    return 64 * word + (size_t)__builtin_ctzll(~earlier[word]);
}

size_t timeline_count_until(const struct timeline *timeline, struct mp_list track, uint32_t step,
                            bool certain)
{
    const uint64_t *row =
        (certain ? timeline->earlier : timeline->later) + step * timeline->row_words;
    size_t low = 0;
    for (size_t high = track.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (track.items[middle] == step || row_has(row, track.items[middle]) == certain)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
