/*
 * Takes the bases in order of first use, and keeps the last owner of every range of addresses.
 * "Finishes before" is transitive, so a newcomer need only follow the owners that it overwrites.
 */
#include "daemon/planner/graph/verify_parts.h"

#include "daemon/planner/shared/rank_set.h"
#include "daemon/planner/shared/sort.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <inttypes.h>
#include <string.h>

enum {
    WORD_BITS = 64,
};

/* A base that holds bytes. Step 0 is the start, the ops follow, and then comes the end. */
struct tenant {
    uint32_t first, last;    /* steps */
    uint32_t low, high;      /* its addresses, as ranks among all the tenants' edges */
    uint32_t heir;           /* the base that takes its bytes over, or GRAPH_NONE */
    uint32_t last_successor; /* the newcomer that it was last checked against */
    bool takes_over;
};

struct audit {
    struct placement given;
    struct tenant *tenants;  /* per buffer */
    struct rank_set *starts; /* of the stretches of ranks that have one owner */
    uint32_t *owners;        /* per start: a base, or GRAPH_NONE */

    /* Only when ops run at once: sets of ops, of `words` words each. */
    size_t words;
    uint64_t *ancestors; /* per op */
    uint64_t *finished;  /* what is certain to finish before the newcomer's first use */
};

static void audit_clear(struct audit *audit)
{
    free(audit->tenants);
    free(audit->starts);
    free(audit->owners);
    free(audit->ancestors);
    free(audit->finished);
}

static bool holds(const uint64_t *set, uint32_t op)
{
    return set[op / WORD_BITS] >> op % WORD_BITS & 1;
}

static uint64_t *ancestors_of(const struct audit *audit, uint32_t op)
{
    return audit->ancestors + op * audit->words;
}

static void inherit(struct audit *audit, uint32_t earlier, uint32_t op)
{
    uint64_t *set = ancestors_of(audit, op);
    const uint64_t *inherited = ancestors_of(audit, earlier);
    if (holds(set, earlier))
        return;
    for (size_t word = 0; word < audit->words; word++)
        set[word] |= inherited[word];
    set[earlier / WORD_BITS] |= UINT64_C(1) << earlier % WORD_BITS;
}

static bool find_ancestors(struct audit *audit)
{
    const struct graph *graph = audit->given.graph;
    size_t count = graph->op_count;
    audit->words = count / WORD_BITS + 1;
    audit->ancestors = mp_new_array(count * audit->words, sizeof *audit->ancestors);
    audit->finished = mp_new_array(audit->words, sizeof *audit->finished);
    MP_AUTO_FREE struct sort_item *by_stream = mp_new_array(2 * count, sizeof *by_stream);
    MP_AUTO_FREE uint32_t *ahead = mp_new_array(count, sizeof *ahead); /* in the op's stream */
    if (!audit->ancestors || !audit->finished || !by_stream || !ahead)
        return mp_fail_allocation(audit->given.error);

    for (uint32_t op = 0; op < count; op++)
        by_stream[op] =
            (struct sort_item){graph->order == MP_STREAMS ? graph->streams[op] : op, op};
    sort_items(by_stream, count);
    for (size_t i = 0; i < count; i++)
        ahead[by_stream[i].index] =
            i > 0 && by_stream[i - 1].key == by_stream[i].key ? by_stream[i - 1].index : GRAPH_NONE;

    for (size_t i = 0; i < count; i++) {
        uint32_t op = graph->sequence[i];
        if (ahead[op] != GRAPH_NONE) {
            if (!check_follows(&audit->given, ahead[op], op))
                return false;
            inherit(audit, ahead[op], op);
        }
        MP_FOR_LIST (earlier, &graph->needs, op)
            inherit(audit, earlier, op);
    }
    return true;
}

static struct tenant new_tenant(const struct audit *audit, size_t base)
{
    const struct graph *graph = audit->given.graph;
    struct tenant tenant = {.first = GRAPH_NONE, .heir = GRAPH_NONE, .last_successor = GRAPH_NONE};
    MP_FOR_LIST (op, &graph->users, base) {
        tenant.first = (uint32_t)smaller(tenant.first, audit->given.steps[op]);
        tenant.last = (uint32_t)larger(tenant.last, audit->given.steps[op]);
    }
    if (graph->buffers[base].to_end)
        tenant.last = (uint32_t)graph->op_count + 1;
    tenant.first =
        graph->buffers[base].from_start ? 0 : (uint32_t)smaller(tenant.first, tenant.last);
    return tenant;
}

/* Whether every other user of the base `input` precedes the op, and those of `output` follow. */
static bool parts_users(const struct audit *audit, uint32_t input, uint32_t op, uint32_t output)
{
    if (audit->tenants[input].last != audit->given.steps[op] ||
        audit->tenants[output].first != audit->given.steps[op])
        return false;
    if (!audit->ancestors)
        return true;
    MP_FOR_LIST (user, &audit->given.graph->users, input)
        if (user != op && !holds(ancestors_of(audit, op), user))
            return false;
    MP_FOR_LIST (user, &audit->given.graph->users, output)
        if (user != op && !holds(ancestors_of(audit, user), op))
            return false;
    return true;
}

/* A pair that is left unnoted, yet shares bytes, is found as a collision. */
static void note_takeover(struct audit *audit, uint32_t op, uint32_t written, uint32_t read)
{
    const struct graph *graph = audit->given.graph;
    uint32_t output = graph->buffers[written].base, input = graph->buffers[read].base;
    if (output == input || !is_tenant(graph, output) || !is_tenant(graph, input) ||
        pool_of(&audit->given, output) != pool_of(&audit->given, input) ||
        audit->given.offsets[output] >= end_of(&audit->given, input) ||
        audit->given.offsets[input] >= end_of(&audit->given, output) ||
        audit->tenants[input].heir != GRAPH_NONE || !parts_users(audit, input, op, output))
        return;
    audit->tenants[input].heir = output;
    audit->tenants[output].takes_over = true;
}

static void note_takeovers(struct audit *audit, uint32_t op)
{
    const struct graph *graph = audit->given.graph;
    const uint64_t *offsets = audit->given.offsets;
    struct mp_list pairs = mp_list_at(&graph->in_place, op);
    for (size_t k = 0; k < pairs.count; k += 2)
        if (offsets[pairs.items[k]] == offsets[pairs.items[k + 1]])
            note_takeover(audit, op, pairs.items[k], pairs.items[k + 1]);
    for (size_t k = 0; k < graph_overlap_count(graph, op); k++) {
        struct graph_overlap overlap = graph_overlap_at(graph, op, k);
        uint64_t written = offsets[overlap.output], read = offsets[overlap.input];
        if (written <= read && read - written >= overlap.lead)
            note_takeover(audit, op, overlap.output, overlap.input);
    }
}

static bool find_takeovers(struct audit *audit)
{
    const struct graph *graph = audit->given.graph;
    for (uint32_t op = 0; op < graph->op_count; op++) {
        note_takeovers(audit, op);
        MP_FOR_LIST (base, &graph->uses, op) {
            const struct tenant *tenant = &audit->tenants[base];
            if (tenant->takes_over && tenant->heir != GRAPH_NONE && tenant->first == tenant->last)
                return mp_fail_at(
                    audit->given.error, MP_MISPLACED, base,
                    "op %s both gives tensor %s an input's bytes and hands them to %s",
                    graph_quote_op(graph, op).text, graph_quote(graph, base).text,
                    graph_quote(graph, tenant->heir).text);
        }
    }
    return true;
}

static void find_finished(struct audit *audit, uint32_t newcomer)
{
    memset(audit->finished, 0xff, audit->words * sizeof *audit->finished);
    MP_FOR_LIST (user, &audit->given.graph->users, newcomer)
        for (size_t word = 0; word < audit->words; word++)
            audit->finished[word] &= ancestors_of(audit, user)[word];
}

static bool finishes_before(const struct audit *audit, uint32_t owner, uint32_t newcomer)
{
    if (audit->tenants[owner].last >= audit->tenants[newcomer].first)
        return false;
    if (audit->ancestors)
        MP_FOR_LIST (user, &audit->given.graph->users, owner)
            if (!holds(audit->finished, user))
                return false;
    return true;
}

static bool check_succession(struct audit *audit, uint32_t owner, uint32_t newcomer)
{
    if (owner == GRAPH_NONE || audit->tenants[owner].last_successor == newcomer)
        return true;
    audit->tenants[owner].last_successor = newcomer;
    if (audit->tenants[owner].heir == newcomer || finishes_before(audit, owner, newcomer))
        return true;
    return mp_fail_at(audit->given.error, MP_MISPLACED, newcomer,
                      "buffers %s and %s can be in use at once, but hold bytes [%" PRIu64
                      ", %" PRIu64 ") and [%" PRIu64 ", %" PRIu64 ")",
                      graph_quote(audit->given.graph, owner).text,
                      graph_quote(audit->given.graph, newcomer).text, audit->given.offsets[owner],
                      end_of(&audit->given, owner), audit->given.offsets[newcomer],
                      end_of(&audit->given, newcomer));
}

static void start_stretch(struct audit *audit, uint32_t rank, uint32_t owner)
{
    rank_set_put(audit->starts, rank, true);
    audit->owners[rank] = owner;
}

/* Gives the newcomer its ranks. The last owner that it overwrites keeps what lies above them. */
static bool overwrite(struct audit *audit, uint32_t newcomer)
{
    const struct tenant *tenant = &audit->tenants[newcomer];
    size_t start = rank_set_neighbour(audit->starts, tenant->low + 1, false);
    uint32_t owner = GRAPH_NONE;
    for (; start < tenant->high; start = rank_set_neighbour(audit->starts, start, true)) {
        owner = audit->owners[start];
        if (!check_succession(audit, owner, newcomer))
            return false;
        if (start > tenant->low)
            rank_set_put(audit->starts, start, false);
    }
    if (start > tenant->high)
        start_stretch(audit, tenant->high, owner);
    start_stretch(audit, tenant->low, newcomer);
    return true;
}

static bool is_tenant_of(const struct audit *audit, size_t buffer, size_t pool)
{
    return pool_of(&audit->given, buffer) == pool && is_tenant(audit->given.graph, buffer);
}

/* Returns the highest rank. `edges` has room for four items per buffer. */
static uint32_t rank_edges(struct audit *audit, size_t pool, struct sort_item *edges)
{
    size_t count = 0;
    for (uint32_t i = 0; i < audit->given.graph->buffer_count; i++) {
        if (is_tenant_of(audit, i, pool)) {
            edges[count++] = (struct sort_item){audit->given.offsets[i], 2 * i};
            edges[count++] = (struct sort_item){end_of(&audit->given, i), 2 * i + 1};
        }
    }
    sort_items(edges, count);
    uint32_t rank = 0;
    for (size_t k = 0; k < count; k++) {
        struct tenant *tenant = &audit->tenants[edges[k].index / 2];
        rank += k > 0 && edges[k].key != edges[k - 1].key;
        *(edges[k].index % 2 ? &tenant->high : &tenant->low) = rank;
    }
    return rank;
}

static bool check_collisions(struct audit *audit, size_t pool)
{
    const struct graph *graph = audit->given.graph;
    MP_AUTO_FREE struct sort_item *items = mp_new_array(4 * graph->buffer_count, sizeof *items);
    if (!items)
        return mp_fail_allocation(audit->given.error);
    uint32_t highest = rank_edges(audit, pool, items);
    free(audit->owners);
    free(audit->starts);
    audit->owners = mp_new_array((size_t)highest + 1, sizeof *audit->owners);
    audit->starts = rank_set_new(highest);
    if (!audit->owners || !audit->starts)
        return mp_fail_allocation(audit->given.error);
    start_stretch(audit, 0, GRAPH_NONE);

    /* Within a step, a base comes after any that it takes over. */
    size_t count = 0;
    for (uint32_t i = 0; i < graph->buffer_count; i++)
        if (is_tenant_of(audit, i, pool))
            items[count++] =
                (struct sort_item){2 * audit->tenants[i].first + audit->tenants[i].takes_over, i};
    sort_items(items, count);
    for (size_t k = 0; k < count; k++) {
        if (audit->ancestors)
            find_finished(audit, items[k].index);
        if (!overwrite(audit, items[k].index))
            return false;
    }
    return true;
}

bool verify_sharing(const struct placement *placement)
{
    const struct graph *graph = placement->graph;
    __attribute__((cleanup(audit_clear))) struct audit audit = {
        .given = *placement,
        .tenants = mp_new_array(graph->buffer_count, sizeof *audit.tenants),
    };
    if (!audit.tenants)
        return mp_fail_allocation(placement->error);
    size_t last_pool = 0;
    for (size_t i = 0; i < graph->buffer_count; i++) {
        if (is_tenant(graph, i)) {
            audit.tenants[i] = new_tenant(&audit, i);
            last_pool = larger(last_pool, pool_of(placement, i));
        }
    }
    bool safe = (!graph_is_concurrent(graph) || find_ancestors(&audit)) && find_takeovers(&audit);
    for (size_t pool = 0; safe && pool <= last_pool; pool++)
        safe = check_collisions(&audit, pool);
    return safe;
}
