#include "proto/problem.h"

#include "proto/array.h"

#include <inttypes.h>
#include <string.h>

bool mp_problem_add(struct mp_problem *problem, const char *id, size_t id_length,
                    struct mp_buffer buffer, struct mp_error *error)
{
    if (problem->count == MP_MAX_BUFFERS)
        return mp_fail_at(error, MP_TOO_LARGE, problem->count,
                          "a problem may have at most %d buffers", MP_MAX_BUFFERS);
    if (!MP_GROW(problem->buffers, problem->capacity, problem->count + 1))
        return mp_fail_allocation(error);
    if (!mp_names_add(&problem->ids, id, id_length, error))
        return false;
    buffer.first_gap = buffer.gap_count = 0;
    problem->buffers[problem->count++] = buffer;
    return true;
}

static bool is_power_of_two(uint32_t number)
{
    return (number & (number - 1)) == 0;
}

bool mp_problem_add_gap(struct mp_problem *problem, size_t index, struct mp_gap gap,
                        struct mp_error *error)
{
    struct mp_buffer *buffer = &problem->buffers[index];
    if (problem->gap_count == MP_MAX_GAPS)
        return mp_fail_at(error, MP_TOO_LARGE, index, "a problem may have at most %d gaps",
                          MP_MAX_GAPS);
    /* A buffer's gaps lie together in a block, which doubles and moves when it is full. */
    if (is_power_of_two(buffer->gap_count)) {
        size_t block = buffer->gap_count ? 2 * (size_t)buffer->gap_count : 1;
        if (!MP_GROW(problem->gaps, problem->gap_capacity, problem->gap_slots + block))
            return mp_fail_allocation(error);
        memcpy(problem->gaps + problem->gap_slots, problem->gaps + buffer->first_gap,
               buffer->gap_count * sizeof gap);
        buffer->first_gap = (uint32_t)problem->gap_slots;
        problem->gap_slots += block;
    }
    problem->gaps[buffer->first_gap + buffer->gap_count++] = gap;
    problem->gap_count++;
    problem->window_count += mp_has_window(&gap);
    return true;
}

bool mp_problem_copy(struct mp_problem *copy, const struct mp_problem *problem,
                     struct mp_error *error)
{
    *copy = (struct mp_problem){0};
    bool copied =
        MP_GROW(copy->buffers, copy->capacity, problem->count) || mp_fail_allocation(error);
    for (size_t i = 0; copied && i < problem->count; i++) {
        const struct mp_buffer *buffer = &problem->buffers[i];
        copied = mp_problem_add(copy, mp_name(&problem->ids, i), mp_name_length(&problem->ids, i),
                                *buffer, error);
        for (size_t k = 0; copied && k < buffer->gap_count; k++)
            copied = mp_problem_add_gap(copy, i, problem->gaps[buffer->first_gap + k], error);
    }
    if (!copied)
        mp_problem_clear(copy);
    return copied;
}

void mp_problem_clear(struct mp_problem *problem)
{
    free(problem->buffers);
    free(problem->gaps);
    mp_names_clear(&problem->ids);
    *problem = (struct mp_problem){0};
}

static int compare_gaps(const void *left, const void *right)
{
    const struct mp_gap *a = left, *b = right;
    return (a->lower > b->lower) - (a->lower < b->lower);
}

static bool check_gaps(struct mp_problem *problem, size_t index, struct mp_error *error)
{
    const struct mp_buffer *buffer = &problem->buffers[index];
    if (buffer->gap_count == 0)
        return true;
    struct mp_gap *gaps = problem->gaps + buffer->first_gap;
    qsort(gaps, buffer->gap_count, sizeof *gaps, compare_gaps);
    for (size_t k = 0; k < buffer->gap_count; k++) {
        const char *fault = NULL;
        if (gaps[k].upper <= gaps[k].lower)
            fault = "must end after it starts";
        else if (gaps[k].lower < buffer->lower || gaps[k].upper > buffer->upper)
            fault = "must lie inside the buffer's lifetime";
        else if (k > 0 && gaps[k].lower < gaps[k - 1].upper)
            fault = "overlaps another of its gaps";
        else if (gaps[k].to < gaps[k].from)
            fault = "has a window that ends before it starts";
        else if (gaps[k].to > buffer->size)
            fault = "has a window that ends past the buffer's size";
        if (fault)
            return mp_fail_at(
                error, MP_INVALID, index, "buffer %s: gap [%" PRIu64 ", %" PRIu64 ") %s",
                mp_quote_buffer(problem, index).text, gaps[k].lower, gaps[k].upper, fault);
    }
    return true;
}

static bool check_buffer(struct mp_problem *problem, size_t index, struct mp_error *error)
{
    const struct mp_buffer *buffer = &problem->buffers[index];
    uint64_t pin = buffer->pin == MP_NONE ? 0 : buffer->pin;
    if ((buffer->size | buffer->lower | buffer->upper | buffer->alignment | pin) > MP_MAX_NUMBER)
        return mp_fail_at(error, MP_INVALID, index,
                          "buffer %s: a number overflows; the limit is 2^63 - 1",
                          mp_quote_buffer(problem, index).text);
    if (buffer->upper <= buffer->lower)
        return mp_fail_at(error, MP_INVALID, index,
                          "buffer %s: upper (%" PRIu64 ") must be above lower (%" PRIu64 ")",
                          mp_quote_buffer(problem, index).text, buffer->upper, buffer->lower);
    if (buffer->alignment == 0)
        return mp_fail_at(error, MP_INVALID, index, "buffer %s: alignment must be at least 1",
                          mp_quote_buffer(problem, index).text);
    return check_gaps(problem, index, error);
}

/* A buffer's size and windows, each with its padding. False on overflow. */
static bool add_bytes(uint64_t *total, const struct mp_problem *problem,
                      const struct mp_buffer *buffer)
{
    uint64_t padding = buffer->alignment - 1;
    bool overflows = __builtin_add_overflow(*total, buffer->size + padding, total);
    for (size_t k = 0; k < buffer->gap_count; k++) {
        const struct mp_gap *gap = &problem->gaps[buffer->first_gap + k];
        if (mp_has_window(gap))
            overflows |= __builtin_add_overflow(*total, gap->to - gap->from + padding, total);
    }
    return !overflows;
}

bool mp_problem_check(struct mp_problem *problem, struct mp_error *error)
{
    uint64_t total = 0, highest_pin = 0;
    for (size_t i = 0; i < problem->count; i++) {
        const struct mp_buffer *buffer = &problem->buffers[i];
        if (!check_buffer(problem, i, error))
            return false;
        if (buffer->pin != MP_NONE && buffer->pin > highest_pin)
            highest_pin = buffer->pin;
        if (!add_bytes(&total, problem, buffer) || total > MP_MAX_NUMBER - highest_pin)
            return mp_fail_at(
                error, MP_INVALID, i,
                "buffer %s: the sum of the sizes overflows; the limit is 2^63 - 1 bytes",
                mp_quote_buffer(problem, i).text);
    }
    struct mp_name_index index;
    if (!mp_name_index_build(&index, &problem->ids, "buffer", error))
        return false;
    mp_name_index_clear(&index);
    return true;
}
