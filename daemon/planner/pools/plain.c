#include "daemon/planner/pools/plain.h"

#include "daemon/planner/pools/chooser.h"
#include "daemon/planner/shared/parts.h"
#include "daemon/planner/strategies/strategies.h"
#include "proto/array.h"

#include <inttypes.h>

struct plain_packer {
    struct pool_packer packer;
    const struct mp_problem *problem;
};

static bool copy_buffers(struct mp_problem *subset, const struct mp_problem *problem,
                         const uint32_t *parts, size_t count, struct mp_error *error)
{
    for (size_t k = 0; k < count; k++) {
        const struct mp_buffer *buffer = &problem->buffers[parts[k]];
        struct mp_buffer whole = *buffer;
        whole.first_gap = whole.gap_count = 0;
        if (!mp_problem_add(subset, mp_name(&problem->ids, parts[k]),
                            mp_name_length(&problem->ids, parts[k]), whole, error))
            return false;
        for (size_t g = 0; g < buffer->gap_count; g++)
            if (!mp_problem_add_gap(subset, k, problem->gaps[buffer->first_gap + g], error))
                return false;
    }
    return true;
}

/* The windows come after the buffers, here and in the subset's plan, and in the same order. */
static bool pack(struct pool_packer *self, const uint32_t *parts, size_t count,
                 const struct planner_options *options, struct plan *plan, struct mp_error *error)
{
    const struct mp_problem *problem = ((struct plain_packer *)self)->problem;
    while (count > 0 && parts[count - 1] >= problem->count)
        count--;
    struct mp_problem subset = {0};
    bool planned = copy_buffers(&subset, problem, parts, count, error) &&
                   strategy_plan(&subset, options, plan, error);
    if (!planned && error->buffer < count)
        error->buffer = parts[error->buffer];
    mp_problem_clear(&subset);
    return planned;
}

static bool list_items(const struct mp_problem *problem, const struct pooling *pooling,
                       struct pool_item *items, struct mp_error *error)
{
    uint64_t total = 0;
    for (size_t i = 0; i < problem->count; i++) {
        const struct mp_buffer *buffer = &problem->buffers[i];
        uint64_t accesses = pooling->accesses[i] == MP_NONE ? 1 : pooling->accesses[i];
        items[i].required = pooling->required[i];
        if (buffer->pin != MP_NONE && items[i].required == MP_NO_POOL)
            return mp_fail_at(error, MP_INVALID, i,
                              "buffer %s has a pinned offset but no pool; say which pool the "
                              "offset is in, or leave it free",
                              mp_quote_buffer(problem, i).text);
        if (__builtin_mul_overflow(buffer->size, accesses, &items[i].traffic) ||
            items[i].traffic > MP_MAX_NUMBER - total)
            return mp_fail_at(
                error, MP_INVALID, i,
                "buffer %s takes the total traffic (sizes times accesses) past %" PRIu64
                "; scale the accesses down",
                mp_quote_buffer(problem, i).text, MP_MAX_NUMBER);
        total += items[i].traffic;
    }
    return true;
}

bool plan_plain_pools(const struct mp_problem *problem, const struct pooling *pooling,
                      const struct planner_options *options, struct plan *plan,
                      struct mp_error *error)
{
    *plan = (struct plan){0};
    MP_AUTO_FREE struct pool_item *items = mp_new_array(problem->count, sizeof *items);
    if (!items)
        return mp_fail_allocation(error);
    struct plain_packer packer = {{pack}, problem};
    struct parts parts;
    bool planned =
        parts_build(&parts, problem, error) && list_items(problem, pooling, items, error);
    struct pool_choice choice = {pooling->pools, &parts.all,     parts.owners,
                                 items,          problem->count, &packer.packer};
    planned = planned && choose_pools(&choice, options, plan, error);
    if (!planned)
        parts_blame_owner(&parts, error);
    parts_clear(&parts);
    return planned;
}
