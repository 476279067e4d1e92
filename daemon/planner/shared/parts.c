#include "daemon/planner/shared/parts.h"

#include "proto/array.h"
#include "proto/numbers.h"

static void add_part(struct parts *parts, size_t index, uint32_t owner, uint64_t shift,
                     struct mp_buffer part)
{
    parts->all.buffers[index] = part;
    parts->all.ids.starts[index] = parts->whole->ids.starts[owner];
    parts->owners[index] = owner;
    parts->shifts[index] = shift;
}

static struct mp_buffer window_of(const struct mp_buffer *buffer, const struct mp_gap *gap)
{
    return (struct mp_buffer){
        .size = gap->to - gap->from,
        .lower = gap->lower,
        .upper = gap->upper,
        .alignment = common_divisor(buffer->alignment, gap->from),
        .pin = buffer->pin == MP_NONE ? MP_NONE : buffer->pin + gap->from,
    };
}

bool parts_build(struct parts *parts, const struct mp_problem *problem, struct mp_error *error)
{
    *parts = (struct parts){problem, *problem};
    if (problem->window_count == 0)
        return true;
    struct mp_problem *all = &parts->all;
    size_t most = problem->count + problem->window_count;
    all->buffers = mp_new_array(most, sizeof *all->buffers);
    all->ids.starts = mp_new_array(most, sizeof *all->ids.starts);
    all->window_count = 0;
    parts->owners = mp_new_array(most, sizeof *parts->owners);
    parts->shifts = mp_new_array(most, sizeof *parts->shifts);
    parts->first_window = mp_new_array(problem->count + 1, sizeof *parts->first_window);
    if (!all->buffers || !all->ids.starts || !parts->owners || !parts->shifts ||
        !parts->first_window)
        return mp_fail_allocation(error);

    for (uint32_t i = 0; i < problem->count; i++) {
        const struct mp_buffer *buffer = &problem->buffers[i];
        add_part(parts, i, i, 0, *buffer);
        parts->first_window[i] = (uint32_t)all->count;
        for (size_t k = 0; buffer->size > 0 && k < buffer->gap_count; k++) {
            const struct mp_gap *gap = &problem->gaps[buffer->first_gap + k];
            if (mp_has_window(gap))
                add_part(parts, all->count++, i, gap->from, window_of(buffer, gap));
        }
    }
    parts->first_window[problem->count] = (uint32_t)all->count;
    return true;
}

void parts_clear(struct parts *parts)
{
    if (parts->whole->window_count > 0) {
        free(parts->all.buffers);
        free(parts->all.ids.starts);
    }
    free(parts->owners);
    free(parts->shifts);
    free(parts->first_window);
}

void parts_place_windows(const struct parts *parts, uint64_t *offsets)
{
    for (size_t part = parts->whole->count; part < parts->all.count; part++)
        offsets[part] = offsets[parts->owners[part]] + parts->shifts[part];
}

void parts_blame_owner(const struct parts *parts, struct mp_error *error)
{
    if (error->buffer >= parts->whole->count && error->buffer < parts->all.count)
        error->buffer = parts->owners[error->buffer];
}
