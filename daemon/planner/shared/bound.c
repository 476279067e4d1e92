#include "daemon/planner/shared/bound.h"

#include "daemon/planner/shared/range_max.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    ALIGNMENTS_TRIED = 8, /* each costs a pass over the problem, and real ones have one or two */
    BUFFERS_NAMED = CLIQUE_NAMED,
};

static void raise_to_section(struct bound *bound, uint64_t bytes, size_t section)
{
    if (bytes > bound->bytes)
        *bound = (struct bound){bytes, section, MP_NO_INDEX};
}

/*
 * Of the buffers in a section that start on multiples of `alignment`, none can use another's
 * padding. So each takes its size rounded up, except for the one on top.
 */
static bool raise_for_alignment(struct bound *bound, const struct mp_problem *problem,
                                const struct sections *sections, uint64_t alignment,
                                struct mp_error *error)
{
    size_t count = sections->count;
    MP_AUTO_FREE uint64_t *change = mp_new_array(count + 1, sizeof *change);
    MP_AUTO_FREE uint64_t *padding = mp_new_array(2 * count, sizeof *padding);
    if (!change || !padding)
        return mp_fail_allocation(error);

    for (size_t i = 0; i < problem->count; i++) {
        const struct mp_buffer *buffer = &problem->buffers[i];
        if (buffer->alignment % alignment != 0)
            continue;
        uint64_t padded = align_up(buffer->size, alignment);
        for (const struct piece *p = pieces_begin(sections, i); p < pieces_end(sections, i); p++) {
            change[p->first] += padded;
            change[p->end] -= padded;
            if (padded > buffer->size)
                range_max_raise(padding, count, *p, padded - buffer->size);
        }
    }
    range_max_finish(padding, count);

    uint64_t load = 0;
    for (size_t s = 0; s < count; s++) {
        load += change[s];
        raise_to_section(bound, load - padding[count + s], s);
    }
    return true;
}

/* The least alignment in use above `previous`, or MP_NONE. */
static uint64_t next_alignment(const struct mp_problem *problem, uint64_t previous)
{
    uint64_t next = MP_NONE;
    for (size_t i = 0; i < problem->count; i++)
        if (problem->buffers[i].size > 0 && problem->buffers[i].alignment > previous)
            next = smaller(next, problem->buffers[i].alignment);
    return next;
}

static bool raise_to_clique(struct bound *bound, const struct mp_problem *problem,
                            const struct sections *sections, struct mp_error *error)
{
    struct clique clique;
    if (!clique_find(&clique, problem, sections, bound->bytes, error))
        return false;
    if (clique.count > 0)
        *bound = (struct bound){clique.bytes, MP_NO_INDEX, MP_NO_INDEX, clique};
    return true;
}

bool bound_find(struct bound *bound, const struct mp_problem *problem,
                const struct sections *sections, struct mp_error *error)
{
    *bound = (struct bound){0, MP_NO_INDEX, MP_NO_INDEX};
    for (size_t s = 0; s < sections->count; s++)
        raise_to_section(bound, sections->load[s], s);

    uint64_t alignment = sections->common_alignment;
    for (int tried = 0; tried < ALIGNMENTS_TRIED && alignment != MP_NONE; tried++) {
        if (alignment > 1 && !raise_for_alignment(bound, problem, sections, alignment, error))
            return false;
        alignment = next_alignment(problem, alignment);
    }

    for (size_t i = 0; i < problem->count; i++) {
        const struct mp_buffer *buffer = &problem->buffers[i];
        uint64_t end = (buffer->pin == MP_NONE ? 0 : buffer->pin) + buffer->size;
        if (buffer->size > 0 && end > bound->bytes)
            *bound = (struct bound){end, MP_NO_INDEX, i};
    }
    return problem->gap_count == 0 || raise_to_clique(bound, problem, sections, error);
}

/* Fills `largest` with a section's largest buffers, largest first, and returns how many. */
static size_t find_largest(const struct mp_problem *problem, const struct sections *sections,
                           size_t section, size_t largest[BUFFERS_NAMED + 1])
{
    size_t count = 0;
    for (size_t i = 0; i < problem->count; i++) {
        if (!sections_is_live(sections, i, section))
            continue;
        size_t at = count;
        for (; at > 0 && problem->buffers[largest[at - 1]].size < problem->buffers[i].size; at--)
            largest[at] = largest[at - 1];
        largest[at] = i;
        if (count < BUFFERS_NAMED)
            count++;
    }
    return count;
}

struct buffer_list {
    char text[BUFFERS_NAMED * (sizeof(struct mp_quoted) + sizeof ", (9223372036854775807 bytes) ")];
};

static struct buffer_list list_buffers(const struct mp_problem *problem, const size_t *buffers,
                                       size_t count)
{
    struct buffer_list list = {""};
    size_t length = 0;
    for (size_t k = 0; k < count; k++)
        length += (size_t)snprintf(list.text + length, sizeof list.text - length,
                                   "%s%s (%" PRIu64 " bytes)", k ? ", " : "",
                                   mp_quote_buffer(problem, buffers[k]).text,
                                   problem->buffers[buffers[k]].size);
    return list;
}

static bool fail_for_clique(const struct clique *clique, const struct mp_problem *problem,
                            uint64_t capacity, struct mp_error *error)
{
    return mp_fail(
        error, MP_NO_FIT,
        "the problem does not fit in %" PRIu64 " bytes: %zu buffers need %" PRIu64
        "%s, as every two of them are live together at some step; the largest are %s",
        capacity, clique->count, clique->bytes, clique->is_padded ? " with alignment" : "",
        list_buffers(problem, clique->largest, smaller(clique->count, CLIQUE_NAMED)).text);
}

static bool fail_for_section(const struct bound *bound, const struct mp_problem *problem,
                             const struct sections *sections, uint64_t capacity,
                             struct mp_error *error)
{
    size_t largest[BUFFERS_NAMED + 1];
    size_t count = find_largest(problem, sections, bound->section, largest);
    return mp_fail(error, MP_NO_FIT,
                   "the problem does not fit in %" PRIu64 " bytes: step %" PRIu64 " needs %" PRIu64
                   "%s; the largest buffers live there are %s",
                   capacity, sections->step[bound->section], bound->bytes,
                   bound->bytes > sections->load[bound->section] ? " with alignment" : "",
                   list_buffers(problem, largest, count).text);
}

bool bound_check_capacity(const struct bound *bound, const struct mp_problem *problem,
                          const struct sections *sections, uint64_t capacity,
                          struct mp_error *error)
{
    if (bound->bytes <= capacity)
        return true;
    if (bound->section != MP_NO_INDEX)
        return fail_for_section(bound, problem, sections, capacity, error);
    if (bound->clique.count > 0)
        return fail_for_clique(&bound->clique, problem, capacity, error);
    bool pinned = problem->buffers[bound->buffer].pin != MP_NONE;
    return mp_fail_at(error, MP_NO_FIT, bound->buffer,
                      "the problem does not fit in %" PRIu64 " bytes: buffer %s %s %" PRIu64,
                      capacity, mp_quote_buffer(problem, bound->buffer).text,
                      pinned ? "is pinned so that it ends at" : "alone needs", bound->bytes);
}
