#include "client/lib/problem_builder.h"

#include "client/lib/errors.h"

#include <stdlib.h>
#include <string.h>

/* A cache line, and enough for any vector load. */
enum {
    DEFAULT_ALIGNMENT = 64
};

memplan_problem *memplan_problem_new(void)
{
    return calloc(1, sizeof(memplan_problem));
}

void memplan_problem_free(memplan_problem *problem)
{
    if (problem)
        mp_problem_clear(&problem->content);
    free(problem);
}

static bool is_changeable(const memplan_problem *problem)
{
    return problem && problem->failure.code == MP_OK;
}

bool mp_problem_is_whole(const memplan_problem *problem, struct mp_error *error)
{
    if (!mp_given(problem, "problem", error))
        return false;
    *error = problem->failure;
    return error->code == MP_OK;
}

/*
 * `numbers` are the new values, ORed together. The daemon checks all else, but would take
 * MEMPLAN_NONE for an absent value.
 */
static bool accept_change(memplan_problem *problem, size_t index, uint64_t numbers)
{
    if (!is_changeable(problem))
        return false;
    if (index >= problem->content.count)
        return mp_fail(&problem->failure, MP_INVALID,
                       "there is no buffer at index %zu; the problem has %zu", index,
                       problem->content.count);
    return numbers <= MP_MAX_NUMBER ||
           mp_fail_at(&problem->failure, MP_INVALID, index,
                      "buffer %s: a number is negative or overflows; the limit is 2^63 - 1",
                      mp_quote_buffer(&problem->content, index).text);
}

size_t memplan_problem_add(memplan_problem *problem, const char *id, uint64_t size, uint64_t lower,
                           uint64_t upper)
{
    if (!is_changeable(problem))
        return MEMPLAN_NO_INDEX;
    size_t index = problem->content.count;
    struct mp_buffer buffer = {size, lower, upper, .alignment = DEFAULT_ALIGNMENT, .pin = MP_NONE};
    bool added =
        mp_problem_add(&problem->content, id, id ? strlen(id) : 0, buffer, &problem->failure) &&
        accept_change(problem, index, size | lower | upper);
    return added ? index : MEMPLAN_NO_INDEX;
}

void memplan_problem_set_alignment(memplan_problem *problem, size_t index, uint64_t alignment)
{
    if (accept_change(problem, index, alignment))
        problem->content.buffers[index].alignment = alignment;
}

void memplan_problem_set_offset(memplan_problem *problem, size_t index, uint64_t offset)
{
    if (accept_change(problem, index, offset == MEMPLAN_NONE ? 0 : offset))
        problem->content.buffers[index].pin = offset;
}

void memplan_problem_add_gap(memplan_problem *problem, size_t index, uint64_t lower, uint64_t upper)
{
    if (accept_change(problem, index, lower | upper))
        mp_problem_add_gap(&problem->content, index, (struct mp_span){lower, upper},
                           &problem->failure);
}
