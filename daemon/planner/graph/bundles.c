#include "daemon/planner/graph/bundles.h"

#include "daemon/planner/graph/congruence.h"
#include "proto/array.h"
#include "proto/numbers.h"

/* A base has at most one link in each direction, so a bundle is a path. */
struct node {
    struct congruence rule; /* for its offset, from its own alignment and its views' */
    uint32_t next, previous;
    int64_t distance; /* from its offset to the next one's */
    bool chained, bundleed;
};

static bool gather_alignments(const struct graph *graph, struct node *nodes, struct mp_error *error)
{
    for (size_t i = 0; i < graph->buffer_count; i++)
        nodes[i] = (struct node){{graph->buffers[i].alignment, 0}, GRAPH_NONE, GRAPH_NONE};
    for (size_t i = 0; i < graph->buffer_count; i++) {
        const struct graph_buffer *view = &graph->buffers[i];
        if (view->base != i && graph_owns_bytes(graph, view->base) &&
            !congruence_combine(&nodes[view->base].rule,
                                congruence_at(nodes[i].rule, (int64_t)view->base_offset)))
            return mp_fail_at(error, MP_INVALID, i,
                              "view %s cannot have its alignment at that view_offset while its "
                              "base %s has its own",
                              graph_quote(graph, i).text, graph_quote(graph, view->base).text);
    }
    return true;
}

static void link_nodes(struct node *nodes, uint32_t first, uint32_t second, int64_t distance)
{
    nodes[first].next = second;
    nodes[first].distance = distance;
    nodes[second].previous = first;
}

/* Returns why the tensors cannot be neighbours, or NULL. */
static const char *chain_pair(const struct graph *graph, struct node *nodes, uint32_t first,
                              uint32_t second)
{
    const struct graph_buffer *low = &graph->buffers[first], *high = &graph->buffers[second];
    if (!graph_owns_bytes(graph, low->base) || !graph_owns_bytes(graph, high->base))
        return "an external tensor has no offset";
    uint64_t low_end = low->base_offset + low->size;
    if (low->base == high->base)
        return low_end == high->base_offset ? NULL : "they lie in the same base, and do not meet";
    if (low_end != graph->buffers[low->base].size || high->base_offset != 0)
        return "their bases would overlap";
    if (nodes[low->base].next != high->base &&
        (nodes[low->base].next != GRAPH_NONE || nodes[high->base].previous != GRAPH_NONE))
        return "one of them has another neighbour on that side";
    link_nodes(nodes, low->base, high->base, (int64_t)low_end);
    nodes[low->base].chained = nodes[high->base].chained = true;
    return NULL;
}

static bool fail_for_chain(const struct graph *graph, uint32_t first, uint32_t second,
                           const char *cause, struct mp_error *error)
{
    return mp_fail_at(error, MP_INVALID, second,
                      "impossible chain: %s cannot directly follow %s, since %s",
                      graph_quote(graph, second).text, graph_quote(graph, first).text, cause);
}

static bool link_chains(const struct graph *graph, struct node *nodes, struct mp_error *error)
{
    for (size_t c = 0; c < graph->chains.count; c++) {
        struct mp_list chain = mp_list_at(&graph->chains, c);
        for (size_t k = 1; k < chain.count; k++) {
            const char *cause = chain_pair(graph, nodes, chain.items[k - 1], chain.items[k]);
            if (cause)
                return fail_for_chain(graph, chain.items[k - 1], chain.items[k], cause, error);
        }
    }
    return true;
}

static bool is_equal(const struct graph *graph, struct handover handover)
{
    return handover.shift == 0 &&
           graph->buffers[handover.from].size == graph->buffers[handover.to].size;
}

/* A base that lived for this op alone cannot both take bytes over in it and pass them on. */
static bool is_free_for(const struct timeline *timeline, const struct node *nodes,
                        struct handover handover)
{
    const struct node *from = &nodes[handover.from], *to = &nodes[handover.to];
    uint64_t step = timeline_lifetime(timeline, handover.to).lower;
    return !from->chained && !to->chained && from->next == GRAPH_NONE &&
           to->previous == GRAPH_NONE && to->next == GRAPH_NONE &&
           (from->previous == GRAPH_NONE ||
            timeline_lifetime(timeline, handover.from).lower < step);
}

static void link_handovers(struct bundles *bundles, const struct timeline *timeline,
                           struct node *nodes, enum handovers wanted)
{
    const struct graph *graph = timeline->graph;
    for (size_t position = 0; position < graph->op_count; position++) {
        uint32_t op = timeline->sequence[position];
        /* Equal ones get the first pick. */
        for (int equal = 1; equal >= (wanted == HANDOVERS_EQUAL); equal--) {
            for (size_t pair = 0; pair < mp_list_at(&graph->in_place, op).count / 2; pair++) {
                struct handover handover;
                if (!timeline_handover(timeline, op, pair, &handover) ||
                    is_equal(graph, handover) != equal || !is_free_for(timeline, nodes, handover))
                    continue;
                link_nodes(nodes, handover.from, handover.to, handover.shift);
                bundles->has_unequal_handovers |= !equal;
            }
        }
    }
}

/* Sets the shifts along the path from `head`, for now from the head's offset, and finds its rule.
 */
static bool walk_path(struct bundles *bundles, const struct graph *graph, struct node *nodes,
                      uint32_t head, struct congruence *rule, uint32_t *cut_off,
                      struct mp_error *error)
{
    *cut_off = GRAPH_NONE;
    *rule = nodes[head].rule;
    bundles->shift[head] = 0;
    for (uint32_t at = head; nodes[at].next != GRAPH_NONE; at = nodes[at].next) {
        uint32_t next = nodes[at].next;
        bundles->shift[next] = bundles->shift[at] + (uint64_t)nodes[at].distance;
        if (congruence_combine(rule,
                               congruence_at(nodes[next].rule, (int64_t)bundles->shift[next])))
            continue;
        if (nodes[at].chained)
            return fail_for_chain(graph, at, next,
                                  "no offset up to 2^31 suits both their alignments", error);
        nodes[at].next = nodes[next].previous = GRAPH_NONE;
        *cut_off = next;
        break;
    }
    return true;
}

static void add_bundle(struct bundles *bundles, const struct timeline *timeline, struct node *nodes,
                       uint32_t head, struct congruence rule)
{
    const struct graph_buffer *buffers = timeline->graph->buffers;
    int64_t lowest = 0;
    for (uint32_t at = head; at != GRAPH_NONE; at = nodes[at].next)
        lowest = (int64_t)bundles->shift[at] < lowest ? (int64_t)bundles->shift[at] : lowest;
    uint64_t head_shift = congruence_at(rule, -lowest).residue - (uint64_t)lowest;

    struct bundle bundle = {0, rule.modulus, {MP_NONE, 0}};
    for (uint32_t at = head; at != GRAPH_NONE; at = nodes[at].next) {
        struct mp_span lifetime = timeline_lifetime(timeline, at);
        bundles->shift[at] += head_shift;
        if (buffers[at].size > 0)
            bundle.size = larger(bundle.size, bundles->shift[at] + buffers[at].size);
        bundle.lifetime = (struct mp_span){smaller(bundle.lifetime.lower, lifetime.lower),
                                           larger(bundle.lifetime.upper, lifetime.upper)};
        bundles->are_rectangles &=
            bundles->shift[at] == 0 && buffers[at].size == buffers[head].size;
        nodes[at].bundleed = true;
        mp_lists_add(&bundles->members, at);
    }
    mp_lists_close(&bundles->members);
    bundles->all[bundles->count++] = bundle;
}

static bool form_bundles(struct bundles *bundles, const struct timeline *timeline,
                         struct node *nodes, struct mp_error *error)
{
    const struct graph *graph = timeline->graph;
    for (uint32_t i = 0; i < graph->buffer_count; i++) {
        if (!graph_owns_bytes(graph, i) || nodes[i].previous != GRAPH_NONE || nodes[i].bundleed)
            continue;
        /* Where alignments cut a path, the rest is a path of its own, which the loop may have
         * passed. */
        for (uint32_t head = i, rest; head != GRAPH_NONE; head = rest) {
            struct congruence rule;
            if (!walk_path(bundles, graph, nodes, head, &rule, &rest, error))
                return false;
            add_bundle(bundles, timeline, nodes, head, rule);
        }
    }
    for (uint32_t i = 0; i < graph->buffer_count; i++)
        if (graph_owns_bytes(graph, i) && !nodes[i].bundleed)
            return fail_for_chain(graph, i, nodes[i].next, "that closes a circle", error);
    uint64_t total = 0;
    for (size_t b = 0; b < bundles->count; b++)
        if (bundles->all[b].size > MP_MAX_NUMBER ||
            __builtin_add_overflow(total, bundles->all[b].size + bundles->all[b].alignment - 1,
                                   &total) ||
            total > MP_MAX_NUMBER)
            return mp_fail(
                error, MP_INVALID,
                "the sum of the sizes and padding overflows; the limit is 2^63 - 1 bytes");
    return !bundles->members.failed || mp_fail_allocation(error);
}

bool bundles_build(struct bundles *bundles, const struct timeline *timeline,
                   enum handovers handovers, struct mp_error *error)
{
    const struct graph *graph = timeline->graph;
    *bundles = (struct bundles){
        .all = mp_new_array(graph->buffer_count, sizeof *bundles->all),
        .shift = mp_new_array(graph->buffer_count, sizeof *bundles->shift),
        .are_rectangles = true,
    };
    MP_AUTO_FREE struct node *nodes = mp_new_array(graph->buffer_count, sizeof *nodes);
    if (!bundles->all || !bundles->shift || !nodes)
        return mp_fail_allocation(error);
    if (!gather_alignments(graph, nodes, error) || !link_chains(graph, nodes, error))
        return false;
    if (handovers != HANDOVERS_NONE)
        link_handovers(bundles, timeline, nodes, handovers);
    return form_bundles(bundles, timeline, nodes, error);
}

void bundles_clear(struct bundles *bundles)
{
    free(bundles->all);
    free(bundles->shift);
    mp_lists_clear(&bundles->members);
    *bundles = (struct bundles){0};
}

void bundles_expand(const struct bundles *bundles, const uint64_t *origins, uint64_t *offsets)
{
    for (size_t b = 0; b < bundles->count; b++)
        MP_FOR_LIST (base, &bundles->members, b)
            offsets[base] = origins[b] + bundles->shift[base];
}

uint64_t bundles_peak(const struct bundles *bundles, const uint64_t *origins)
{
    uint64_t peak = 0;
    for (size_t b = 0; b < bundles->count; b++)
        peak = larger(peak, origins[b] + bundles->all[b].size);
    return peak;
}

bool bundles_as_problem(const struct timeline *timeline, const struct bundles *bundles,
                        struct mp_problem *problem, struct mp_error *error)
{
    const struct mp_names *ids = &timeline->graph->ids;
    if (!MP_GROW(problem->buffers, problem->capacity, bundles->count))
        return mp_fail_allocation(error);
    for (size_t b = 0; b < bundles->count; b++) {
        uint32_t head = mp_list_item(&bundles->members, b, 0);
        const struct bundle *bundle = &bundles->all[b];
        struct mp_buffer buffer = {bundle->size, bundle->lifetime.lower, bundle->lifetime.upper,
                                   bundle->alignment, MP_NONE};
        if (!mp_problem_add(problem, mp_name(ids, head), mp_name_length(ids, head), buffer, error))
            return false;
    }
    return true;
}
