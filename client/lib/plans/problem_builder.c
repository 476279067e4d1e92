#include "client/lib/plans/problem_builder.h"

#include "client/lib/base/errors.h"

#include <stdlib.h>
#include <string.h>

/* A cache line, and enough for any vector load. */
enum {
    DEFAULT_ALIGNMENT = 64
};

memplan_problem *memplan_problem_new(void)
{
    memplan_problem *problem = calloc(1, sizeof *problem);
    if (problem)
        problem->default_alignment = DEFAULT_ALIGNMENT;
    return problem;
}

void memplan_problem_free(memplan_problem *problem)
{
    if (!problem)
        return;
    mp_problem_clear(&problem->content);
    mp_graph_draft_clear(&problem->graph);
    mp_pool_draft_clear(&problem->pooling);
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

bool mp_problem_finish(const memplan_problem *problem, struct mp_problem *copy,
                       struct mp_error *error)
{
    if (!mp_problem_copy(copy, &problem->content, error))
        return false;
    for (size_t i = 0; i < copy->count; i++)
        if (copy->buffers[i].alignment == MP_NONE)
            copy->buffers[i].alignment = problem->default_alignment;
    return true;
}

bool mp_accept_form(memplan_problem *problem, enum mp_form form)
{
    if (!is_changeable(problem))
        return false;
    if (problem->form == MP_UNFORMED)
        problem->form = form;
    return problem->form == form ||
           mp_fail(&problem->failure, MP_INVALID,
                   "a problem has either buffers, with lifetimes, pins and gaps, or a graph's "
                   "tensors and ops; this one mixes them");
}

bool mp_accept_change(memplan_problem *problem, size_t index, uint64_t numbers)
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

size_t mp_add_buffer(memplan_problem *problem, const char *id, struct mp_buffer buffer)
{
    size_t index = problem->content.count;
    buffer.alignment = buffer.pin = MP_NONE;
    bool added =
        mp_problem_add(&problem->content, id, id ? strlen(id) : 0, buffer, &problem->failure) &&
        mp_accept_change(problem, index, buffer.size | buffer.lower | buffer.upper);
    return added ? index : MEMPLAN_NO_INDEX;
}

size_t memplan_problem_add_buffer(memplan_problem *problem, const char *id, uint64_t size,
                                  uint64_t lower, uint64_t upper)
{
    if (!mp_accept_form(problem, MP_LIFETIMES))
        return MEMPLAN_NO_INDEX;
    return mp_add_buffer(problem, id, (struct mp_buffer){size, lower, upper});
}

void memplan_problem_set_default_alignment(memplan_problem *problem, uint64_t alignment)
{
    if (!is_changeable(problem))
        return;
    if (alignment == 0 || alignment > MP_MAX_NUMBER)
        mp_fail(&problem->failure, MP_INVALID, "the default alignment must be from 1 to 2^63 - 1");
    else
        problem->default_alignment = alignment;
}

void memplan_problem_set_alignment(memplan_problem *problem, size_t index, uint64_t alignment)
{
    if (mp_accept_change(problem, index, alignment))
        problem->content.buffers[index].alignment = alignment;
}

void memplan_problem_set_offset(memplan_problem *problem, size_t index, uint64_t offset)
{
    if (mp_accept_form(problem, MP_LIFETIMES) &&
        mp_accept_change(problem, index, offset == MEMPLAN_NONE ? 0 : offset))
        problem->content.buffers[index].pin = offset;
}

void memplan_problem_add_gap(memplan_problem *problem, size_t index, uint64_t lower, uint64_t upper)
{
    memplan_problem_add_window(problem, index, lower, upper, 0, 0);
}

void memplan_problem_add_window(memplan_problem *problem, size_t index, uint64_t lower,
                                uint64_t upper, uint64_t from, uint64_t to)
{
    if (mp_accept_form(problem, MP_LIFETIMES) &&
        mp_accept_change(problem, index, lower | upper | from | to))
        mp_problem_add_gap(&problem->content, index, (struct mp_gap){lower, upper, from, to},
                           &problem->failure);
}

size_t memplan_problem_add_pool(memplan_problem *problem, const char *name, uint64_t capacity)
{
    bool added =
        is_changeable(problem) && mp_given(name, "pool's name", &problem->failure) &&
        mp_pools_add(&problem->pooling.pools, name, strlen(name), capacity, &problem->failure);
    return added ? problem->pooling.pools.count - 1 : MEMPLAN_NO_INDEX;
}
