#include "daemon/planner/pools/graph_proof.h"

#include "daemon/planner/graph/graph_bound.h"
#include "daemon/planner/pools/chooser.h"
#include "daemon/planner/pools/graph_packer.h"
#include "proto/array.h"
#include "proto/numbers.h"

enum {
    MOST_ROUNDS = 8,
    THRIFT = 4,
    PARTS_FOR_ALL_ROUNDS = 4000, /* but there is always one round */
};

struct proof {
    const struct graph_items *items;
    const struct timeline *timeline;
    struct mp_problem *moments;
    struct cutoff cutoff;
    uint64_t next_moment;
};

/* To this packer everything fits, so the chooser gives its best choice for the moments alone. */
static bool stack_at_zero(struct pool_packer *self, const uint32_t *parts, size_t count,
                          const struct planner_options *options, struct plan *plan,
                          struct mp_error *error)
{
    (void)self;
    (void)parts;
    *plan = (struct plan){mp_new_array(count, sizeof *plan->offsets), .optimal = true,
                          .repeatable = true, .strategy = options->strategy};
    return plan->offsets || mp_fail_allocation(error);
}

/* Adds the heaviest conflict among the parts in that pool as a moment, if it is above `room`. */
static bool add_conflict(struct proof *proof, const uint8_t *pools, size_t pool, uint64_t room,
                         struct mp_error *error)
{
    const struct graph_items *items = proof->items;
    MP_AUTO_FREE uint32_t *parts = mp_new_array(items->part_count, sizeof *parts);
    MP_AUTO_FREE bool *conflicts = mp_new_array(items->graph->buffer_count, sizeof *conflicts);
    if (!parts || !conflicts)
        return mp_fail_allocation(error);
    size_t count = 0;
    uint64_t bytes = 0;
    for (uint32_t part = 0; part < items->part_count; part++) {
        if (pools[part] == pool) {
            parts[count++] = part;
            bytes += size_of_part(items, part);
        }
    }
    if (bytes <= room)
        return true;
    __attribute__((cleanup(graph_share_clear))) struct graph_share share = {0};
    if (!graph_share_build(&share, items, proof->timeline, parts, count, error) ||
        !graph_find_conflicts(&share.timeline, proof->cutoff, conflicts, error))
        return false;
    for (size_t k = 0; k < count; k++)
        bytes -= conflicts[items->base_of[parts[k]]] ? 0 : size_of_part(items, parts[k]);
    if (bytes <= room)
        return true;
    for (size_t k = 0; k < count; k++)
        if (conflicts[items->base_of[parts[k]]] &&
            !moments_extend(proof->moments, parts[k], proof->next_moment, error))
            return false;
    proof->next_moment++;
    return true;
}

static bool add_conflicts(struct proof *proof, const uint8_t *pools, struct mp_error *error)
{
    const struct mp_pools *known = proof->items->pools;
    for (size_t pool = 0; pool < known->count; pool++)
        if (!add_conflict(proof, pools, pool, known->items[pool].capacity, error))
            return false;
    return true;
}

/* Among all parts, and among those that require each pool. */
static bool add_first_conflicts(struct proof *proof, struct mp_error *error)
{
    const struct graph_items *items = proof->items;
    MP_AUTO_FREE uint8_t *pools = mp_new_array(items->part_count, sizeof *pools);
    if (!pools)
        return mp_fail_allocation(error);
    if (!add_conflicts(proof, pools, error))
        return false;
    for (size_t part = 0; part < items->part_count; part++)
        pools[part] = required_of_part(items, part);
    return add_conflicts(proof, pools, error);
}

bool graph_prove(const struct graph_items *items, const struct timeline *concurrent,
                 struct mp_problem *moments, const struct planner_options *options,
                 uint64_t *spill_bound, struct mp_error *error)
{
    struct proof proof = {items, concurrent, moments, cutoff_for(options),
                          MOMENTS_PER_STEP * (items->graph->op_count + 1)};
    struct pool_packer packer = {stack_at_zero};
    struct moment_namer namer =
        moment_namer_for(items->graph, concurrent ? concurrent->sequence : NULL);
    struct pool_choice choice = {items->pools, moments, items->item_of, items->all,
                                 items->count, &packer, &namer.namer};
    struct planner_options each = *options;
    each.progress = NULL;
    each.watcher = NULL;
    each.thrift += THRIFT;
    size_t rounds = smaller(MOST_ROUNDS, 1 + PARTS_FOR_ALL_ROUNDS / (items->part_count + 1));
    for (size_t round = 0; round < rounds; round++) {
        struct plan plan = {0};
        each.time_limit_ms = cutoff_ms_left(cutoff_halfway(proof.cutoff));
        if (!choose_pools(&choice, &each, &plan, error))
            return error->code == MP_UNDECIDED;
        *spill_bound = larger(*spill_bound, plan.spill_bound);
        uint64_t before = proof.next_moment;
        bool added = !concurrent || ((round > 0 || add_first_conflicts(&proof, error)) &&
                                     add_conflicts(&proof, plan.pools, error));
        free(plan.offsets);
        free(plan.pools);
        if (!added || proof.next_moment == before || cutoff_is_reached(proof.cutoff))
            return added;
    }
    return true;
}
