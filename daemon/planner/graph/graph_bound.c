#include "daemon/planner/graph/graph_bound.h"

#include "daemon/planner/graph/closure.h"
#include "daemon/planner/graph/schedule_tally.h"
#include "daemon/planner/shared/bound.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <inttypes.h>
#include <string.h>

enum {
    MOST_ARCS_PER_BASE = 32
};

bool lifetimes_as_problem(const struct timeline *timeline, struct mp_problem *problem,
                          struct mp_error *error)
{
    const struct graph *graph = timeline->graph;
    if (!MP_GROW(problem->buffers, problem->capacity, graph->buffer_count))
        return mp_fail_allocation(error);
    for (size_t i = 0; i < graph->buffer_count; i++) {
        struct mp_span lifetime = timeline_lifetime(timeline, i);
        struct mp_buffer buffer = {takes_bytes(graph, i) ? graph->buffers[i].size : 0,
                                   lifetime.lower, lifetime.upper, graph->buffers[i].alignment,
                                   MP_NONE};
        if (!mp_problem_add(problem, mp_name(&graph->ids, i), mp_name_length(&graph->ids, i),
                            buffer, error))
            return false;
    }
    return true;
}

bool lifetimes_are_exact(const struct timeline *timeline)
{
    const struct graph *graph = timeline->graph;
    struct handover handover;
    for (size_t op = 0; op < graph->op_count; op++)
        for (size_t pair = 0; pair < graph_permission_count(graph, op); pair++)
            if (timeline_handover(timeline, op, pair, &handover))
                return false;
    for (size_t i = 0; i < graph->buffer_count; i++)
        if (takes_bytes(graph, i) && is_unused(graph, i))
            return false;
    return !graph_is_concurrent(graph);
}

/*
 * Whichever of an op's permissions a plan uses, the inputs still exclude each other, and so do the
 * outputs. So the step keeps the side that weighs more.
 */
static void relax_op(const struct timeline *timeline, size_t op, struct mp_buffer *buffers)
{
    uint64_t step = timeline->step_of[op], given = 0, taken = 0;
    struct handover handover;
    for (size_t pair = 0; pair < graph_permission_count(timeline->graph, op); pair++) {
        if (timeline_handover(timeline, op, pair, &handover)) {
            given = larger(given, given + buffers[handover.from].size);
            taken = larger(taken, taken + buffers[handover.to].size);
        }
    }
    for (size_t pair = 0; pair < graph_permission_count(timeline->graph, op); pair++) {
        if (!timeline_handover(timeline, op, pair, &handover))
            continue;
        if (given >= taken)
            buffers[handover.to].lower = step + 1;
        else
            buffers[handover.from].upper = step;
    }
}

/* The sequence is one possible run, so this holds under a concurrent order too. */
static bool bound_by_steps(const struct timeline *timeline, uint64_t capacity, uint64_t *bytes,
                           struct mp_error *error)
{
    const struct graph *graph = timeline->graph;
    struct mp_problem problem = {0};
    struct sections sections = {0};
    struct bound bound = {0};
    bool found = lifetimes_as_problem(timeline, &problem, error);
    for (size_t op = 0; found && problem.buffers && op < graph->op_count; op++)
        relax_op(timeline, op, problem.buffers);
    for (size_t i = 0; found && problem.buffers && i < graph->buffer_count; i++)
        if (is_unused(graph, i))
            problem.buffers[i].upper = problem.buffers[i].lower;
    found = found && sections_build(&sections, &problem, error) &&
            bound_find(&bound, &problem, &sections, error) &&
            bound_check_capacity(&bound, &problem, &sections, capacity, error);
    *bytes = bound.bytes;
    sections_clear(&sections);
    mp_problem_clear(&problem);
    return found;
}

/* An output that must keep a lead saves less than relax_op grants it. */
static bool bound_by_leads(const struct timeline *timeline, uint64_t capacity, uint64_t *bytes,
                           struct mp_error *error)
{
    const struct graph *graph = timeline->graph;
    MP_AUTO_FREE struct usage *usages = mp_new_array(graph->buffer_count, sizeof *usages);
    if (!usages)
        return mp_fail_allocation(error);
    struct tally tally = {graph, usages};
    tally_reset(&tally);
    uint64_t most = 0;
    uint32_t fullest = 0;
    for (size_t position = 0; position < graph->op_count; position++) {
        uint64_t needed = tally_run(&tally, timeline->sequence[position]);
        fullest = needed > most ? timeline->sequence[position] : fullest;
        most = larger(most, needed);
    }
    *bytes = larger(*bytes, most);
    return most <= capacity ||
           mp_fail(error, MP_NO_FIT,
                   "the graph does not fit in %" PRIu64 " bytes: op %s needs %" PRIu64
                   ", with all the overlap that it permits",
                   capacity, graph_quote_op(graph, fullest).text, most);
}

/*
 * The heaviest set of bases that all conflict comes from a network in which there is a path from
 * one base's death to another's birth whenever the two may share bytes. In a closed set of nodes,
 * the bases whose death is inside and whose birth is not therefore conflict. Extra paths only
 * weaken the bound.
 */
struct numbering {
    size_t steps, buffers;
};

static size_t before_step(size_t step)
{
    return step;
}

static size_t after_step(struct numbering numbering, size_t step)
{
    return numbering.steps + step;
}

static size_t death_of(struct numbering numbering, size_t base)
{
    return 2 * numbering.steps + base;
}

static size_t birth_of(struct numbering numbering, size_t base)
{
    return 2 * numbering.steps + numbering.buffers + base;
}

/* Arcs in any order: arc k leads from the one item of list k to heads[k]. */
struct arcs {
    struct mp_lists tails, heads;
};

static void add_arc(struct arcs *arcs, size_t tail, size_t head)
{
    mp_lists_add(&arcs->tails, tail);
    mp_lists_close(&arcs->tails);
    mp_lists_add(&arcs->heads, head);
}

/* Leads to the earliest steps that follow all of its last users, or if they are many, to more. */
static void add_death(struct arcs *arcs, const struct timeline *timeline,
                      struct numbering numbering, size_t base, uint64_t *row)
{
    struct mp_list lasts = mp_list_at(&timeline->lasts, base);
    size_t words = timeline->row_words, added = 0;
    if (lasts.count > 1)
        timeline_common(timeline, timeline->later, lasts, row);
    for (size_t w = 0; lasts.count > 1 && w < words; w++) {
        for (; row[w] && added < MOST_ARCS_PER_BASE; added++) {
            size_t step = 64 * w + (size_t)__builtin_ctzll(row[w]);
            add_arc(arcs, death_of(numbering, base), before_step(step));
            row[w] &= row[w] - 1;
            for (size_t v = w; v < words; v++)
                row[v] &= ~timeline->later[step * words + v];
        }
    }
    if (lasts.count == 1 || added == MOST_ARCS_PER_BASE)
        add_arc(arcs, death_of(numbering, base),
                after_step(numbering, lasts.items[lasts.count - 1]));
}

static void add_op(struct arcs *arcs, const struct timeline *timeline, struct numbering numbering,
                   size_t op)
{
    size_t step = timeline->step_of[op];
    add_arc(arcs, after_step(numbering, 0), before_step(step));
    add_arc(arcs, before_step(step), after_step(numbering, step));
    MP_FOR_LIST (earlier, &timeline->predecessors, op)
        add_arc(arcs, after_step(numbering, timeline->step_of[earlier]), before_step(step));
    struct handover handover;
    for (size_t pair = 0; pair < graph_permission_count(timeline->graph, op); pair++)
        if (timeline_handover(timeline, op, pair, &handover))
            add_arc(arcs, death_of(numbering, handover.from), birth_of(numbering, handover.to));
}

static void build_network(const struct timeline *timeline, struct numbering numbering,
                          uint64_t *row, struct mp_lists *successors, int64_t *weights)
{
    const struct graph *graph = timeline->graph;
    struct arcs arcs = {0};
    for (size_t op = 0; op < graph->op_count; op++)
        add_op(&arcs, timeline, numbering, op);
    for (size_t base = 0; base < graph->buffer_count; base++) {
        if (!takes_bytes(graph, base) || is_unused(graph, base))
            continue;
        weights[death_of(numbering, base)] = (int64_t)graph->buffers[base].size;
        weights[birth_of(numbering, base)] = -(int64_t)graph->buffers[base].size;
        add_death(&arcs, timeline, numbering, base, row);
        add_arc(&arcs, before_step(timeline_lifetime(timeline, base).lower),
                birth_of(numbering, base));
    }
    mp_lists_invert(successors, &arcs.tails, birth_of(numbering, numbering.buffers));
    successors->failed |= arcs.heads.failed;
    for (size_t k = 0; !successors->failed && k < arcs.heads.item_count; k++)
        successors->items[k] = arcs.heads.items[successors->items[k]];
    mp_lists_clear(&arcs.tails);
    mp_lists_clear(&arcs.heads);
}

bool graph_find_conflicts(const struct timeline *timeline, struct cutoff cutoff, bool *conflicts,
                          struct mp_error *error)
{
    const struct graph *graph = timeline->graph;
    struct numbering numbering = {timeline->end + 1, graph->buffer_count};
    size_t nodes = birth_of(numbering, numbering.buffers);
    MP_AUTO_FREE int64_t *weights = mp_new_array(nodes, sizeof *weights);
    MP_AUTO_FREE bool *chosen = mp_new_array(nodes, sizeof *chosen);
    MP_AUTO_FREE uint64_t *row = mp_new_array(timeline->row_words, sizeof *row);
    if (!weights || !chosen || !row)
        return mp_fail_allocation(error);
    struct mp_lists successors;
    build_network(timeline, numbering, row, &successors, weights);
    bool found = !successors.failed && closure_find(&successors, weights, cutoff, chosen);
    mp_lists_clear(&successors);
    for (size_t base = 0; found && base < graph->buffer_count; base++)
        conflicts[base] = weights[death_of(numbering, base)] > 0 &&
                          chosen[death_of(numbering, base)] && !chosen[birth_of(numbering, base)];
    return found || mp_fail_allocation(error);
}

static bool bound_by_conflicts(const struct timeline *timeline, uint64_t capacity,
                               struct cutoff cutoff, uint64_t *bytes, struct mp_error *error)
{
    const struct graph *graph = timeline->graph;
    MP_AUTO_FREE bool *conflicts = mp_new_array(graph->buffer_count, sizeof *conflicts);
    if (!conflicts)
        return mp_fail_allocation(error);
    if (!graph_find_conflicts(timeline, cutoff, conflicts, error))
        return false;

    uint64_t total = 0, largest_size = 0;
    size_t largest = 0;
    for (size_t base = 0; base < graph->buffer_count; base++) {
        uint64_t size = conflicts[base] ? graph->buffers[base].size : 0;
        total += size;
        largest = size > largest_size ? base : largest;
        largest_size = larger(largest_size, size);
    }
    *bytes = larger(*bytes, total);
    return total <= capacity ||
           mp_fail(error, MP_NO_FIT,
                   "the graph does not fit in %" PRIu64
                   " bytes: under the order \"%s\", buffers of %" PRIu64
                   " bytes in all may be live at once; the largest is %s (%" PRIu64 " bytes)",
                   capacity, mp_order_names[graph->order], total, graph_quote(graph, largest).text,
                   largest_size);
}

bool graph_bound(const struct timeline *timeline, uint64_t capacity, struct cutoff cutoff,
                 uint64_t *bound, struct mp_error *error)
{
    return bound_by_steps(timeline, capacity, bound, error) &&
           (timeline->graph->overlaps.item_count == 0 ||
            bound_by_leads(timeline, capacity, bound, error)) &&
           (!graph_is_concurrent(timeline->graph) ||
            bound_by_conflicts(timeline, capacity, cutoff, bound, error));
}
