#include "tests/planner/graphs.h"

static bool lists(const struct mp_lists *lists, size_t op, size_t wanted)
{
    MP_FOR_LIST (item, lists, op)
        if (item == wanted)
            return true;
    return false;
}

static bool depends(const struct graph *graph, size_t op, size_t earlier)
{
    MP_FOR_LIST (tensor, &graph->outputs, earlier)
        if (lists(&graph->inputs, op, tensor) || lists(&graph->shape_inputs, op, tensor))
            return true;
    return lists(&graph->after, op, earlier);
}

static bool order_ops(struct rules *rules, const uint32_t *sequence)
{
    const struct graph *graph = rules->graph;
    rules->precedes[START][END] = true;
    for (size_t i = 0; i < graph->op_count; i++) {
        uint32_t op = sequence[i];
        if (op >= graph->op_count || rules->precedes[START][op] ||
            (graph->order != MP_BEST && op != i))
            return false;
        rules->precedes[START][op] = rules->precedes[op][END] = true;
        for (size_t k = 0; k < i; k++) {
            uint32_t earlier = sequence[k];
            if (depends(graph, earlier, op))
                return false;
            if (graph_is_concurrent(graph) && !depends(graph, op, earlier) &&
                (graph->order == MP_ANY || graph->streams[earlier] != graph->streams[op]))
                continue;
            for (size_t other = 0; other < graph->op_count; other++)
                rules->precedes[other][op] |= other == earlier || rules->precedes[other][earlier];
        }
    }
    return true;
}

static void add_user(struct rules *rules, size_t buffer, size_t user)
{
    size_t base = rules->base[buffer];
    if (!memchr(rules->users[base], (int)user, rules->user_count[base]))
        rules->users[base][rules->user_count[base]++] = (uint8_t)user;
}

bool rules_init(struct rules *rules, const struct graph *graph, const uint32_t *sequence)
{
    *rules = (struct rules){.graph = graph};
    for (uint32_t i = 0; i < graph->buffer_count; i++) {
        uint32_t base = i;
        for (; graph->buffers[base].view_of != GRAPH_NONE; base = graph->buffers[base].view_of)
            rules->base_offset[i] += graph->buffers[base].view_offset;
        rules->base[i] = base;
        enum mp_kind kind = graph->buffers[i].kind;
        if (kind == MP_INPUT || kind == MP_PERSISTENT)
            add_user(rules, i, START);
        if (kind == MP_OUTPUT || kind == MP_PERSISTENT)
            add_user(rules, i, END);
        for (size_t op = 0; op < graph->op_count; op++)
            if (lists(&graph->inputs, op, i) || lists(&graph->outputs, op, i) ||
                lists(&graph->workspaces, op, i))
                add_user(rules, i, op);
    }
    for (size_t i = 0; i < graph->buffer_count; i++)
        if (rules->user_count[rules->base[i]] == 0)
            add_user(rules, i, START);
    return order_ops(rules, sequence);
}

static bool is_external(const struct rules *rules, size_t buffer)
{
    return rules->graph->buffers[rules->base[buffer]].kind == MP_EXTERNAL;
}

static uint64_t own_bytes(const struct rules *rules, size_t buffer)
{
    bool owns = rules->base[buffer] == buffer && !is_external(rules, buffer);
    return owns ? rules->graph->buffers[buffer].size : 0;
}

static bool overlap(const struct rules *rules, const uint64_t *offsets, size_t a, size_t b)
{
    return a != b && own_bytes(rules, a) && own_bytes(rules, b) &&
           offsets[a] < offsets[b] + own_bytes(rules, b) &&
           offsets[b] < offsets[a] + own_bytes(rules, a);
}

/* Whether each user of `a` precedes each user of `b`, unless both are the op `common`. */
static bool all_precede(const struct rules *rules, size_t a, size_t b, size_t common)
{
    for (size_t i = 0; i < rules->user_count[a]; i++) {
        for (size_t k = 0; k < rules->user_count[b]; k++) {
            size_t first = rules->users[a][i], second = rules->users[b][k];
            if (!rules->precedes[first][second] && (first != common || second != common))
                return false;
        }
    }
    return true;
}

/* The op at which the base `output` takes over the base `input`, or GRAPH_NONE. */
static uint32_t takeover(const struct rules *rules, const uint64_t *offsets, size_t output,
                         size_t input)
{
    for (uint32_t op = 0; op < rules->graph->op_count; op++) {
        struct mp_list pairs = mp_list_at(&rules->graph->in_place, op);
        for (size_t k = 0; k < pairs.count; k += 2)
            if (rules->base[pairs.items[k]] == output && rules->base[pairs.items[k + 1]] == input &&
                offsets[pairs.items[k]] == offsets[pairs.items[k + 1]] &&
                all_precede(rules, input, output, op))
                return op;
        for (size_t k = 0; k < graph_overlap_count(rules->graph, op); k++) {
            struct graph_overlap pair = graph_overlap_at(rules->graph, op, k);
            if (rules->base[pair.output] == output && rules->base[pair.input] == input &&
                offsets[pair.output] + pair.lead <= offsets[pair.input] &&
                all_precede(rules, input, output, op))
                return op;
        }
    }
    return GRAPH_NONE;
}

static bool collide(const struct rules *rules, const uint64_t *offsets, size_t a, size_t b)
{
    return overlap(rules, offsets, a, b) && !all_precede(rules, a, b, MOMENTS) &&
           !all_precede(rules, b, a, MOMENTS) && takeover(rules, offsets, a, b) == GRAPH_NONE &&
           takeover(rules, offsets, b, a) == GRAPH_NONE;
}

/* It goes to one output at most, and not in an op in which it is itself given an input. */
static bool is_shared_safely(const struct rules *rules, const uint64_t *offsets, size_t base)
{
    uint32_t gives_at = GRAPH_NONE, takes_at = GRAPH_NONE;
    for (size_t other = 0; other < rules->graph->buffer_count; other++) {
        if (!overlap(rules, offsets, base, other))
            continue;
        uint32_t gives = takeover(rules, offsets, other, base);
        uint32_t takes = takeover(rules, offsets, base, other);
        if (collide(rules, offsets, base, other) || (gives != GRAPH_NONE && gives_at != GRAPH_NONE))
            return false;
        gives_at = gives == GRAPH_NONE ? gives_at : gives;
        takes_at = takes == GRAPH_NONE ? takes_at : takes;
    }
    return gives_at == GRAPH_NONE || gives_at != takes_at;
}

bool rules_allow(const struct rules *rules, const uint64_t *offsets)
{
    const struct graph *graph = rules->graph;
    for (size_t i = 0; i < graph->buffer_count; i++) {
        const struct graph_buffer *buffer = &graph->buffers[i];
        if (is_external(rules, i)
                ? offsets[i] != MP_NONE
                : offsets[i] > MP_MAX_NUMBER - buffer->size || offsets[i] % buffer->alignment ||
                      offsets[i] != offsets[rules->base[i]] + rules->base_offset[i])
            return false;
    }
    for (size_t i = 0; i < graph->chains.count; i++) {
        uint64_t end = MP_NONE;
        MP_FOR_LIST (tensor, &graph->chains, i) {
            if (is_external(rules, tensor) || (end != MP_NONE && offsets[tensor] != end))
                return false;
            end = offsets[tensor] + graph->buffers[tensor].size;
        }
    }
    for (size_t i = 0; i < graph->buffer_count; i++)
        if (!is_shared_safely(rules, offsets, i))
            return false;
    return true;
}

uint64_t rules_peak(const struct rules *rules, const uint64_t *offsets)
{
    uint64_t peak = 0;
    for (size_t i = 0; i < rules->graph->buffer_count; i++)
        if (own_bytes(rules, i) && offsets[i] + own_bytes(rules, i) > peak)
            peak = offsets[i] + own_bytes(rules, i);
    return peak;
}

void rules_move(const struct rules *rules, uint64_t *offsets, size_t base, uint64_t offset)
{
    for (size_t i = 0; i < rules->graph->buffer_count; i++)
        if (rules->base[i] == base)
            offsets[i] = is_external(rules, i) ? MP_NONE : offset + rules->base_offset[i];
}

static bool try_offsets(const struct rules *rules, uint64_t *offsets, size_t next, uint64_t peak)
{
    if (next == rules->graph->buffer_count)
        return rules_allow(rules, offsets);
    if (rules->base[next] != next)
        return try_offsets(rules, offsets, next + 1, peak);
    uint64_t size = own_bytes(rules, next);
    bool matters = size > 0 || (rules->graph->chains.count > 0 && !is_external(rules, next));
    for (uint64_t offset = 0; offset + size < (matters ? peak : 1); offset++) {
        rules_move(rules, offsets, next, offset);
        size_t other = 0;
        while (other < next && !collide(rules, offsets, other, next))
            other++;
        if (other == next && try_offsets(rules, offsets, next + 1, peak))
            return true;
    }
    return false;
}

static bool try_sequences(const struct graph *graph, uint32_t *sequence, size_t next, uint64_t peak)
{
    if (next == graph->op_count) {
        struct rules rules;
        uint64_t offsets[MOST_GRAPH_BUFFERS];
        return rules_init(&rules, graph, sequence) && try_offsets(&rules, offsets, 0, peak);
    }
    for (uint32_t op = 0; op < graph->op_count; op++) {
        size_t at = 0;
        while (at < next && sequence[at] != op)
            at++;
        sequence[next] = op;
        if (at == next && (graph->order == MP_BEST || op == next) &&
            try_sequences(graph, sequence, next + 1, peak))
            return true;
    }
    return false;
}

bool any_plan_is_below(const struct graph *graph, uint64_t peak)
{
    uint32_t sequence[MOST_OPS];
    return peak > 0 && try_sequences(graph, sequence, 0, peak);
}

/* Pools behave as stretches of one memory that lie far apart. */
bool rules_allow_pools(const struct rules *rules, const uint8_t *pools, const uint64_t *offsets)
{
    const uint64_t distance = UINT64_C(12) << 32; /* a multiple of every alignment */
    uint64_t addresses[MOST_GRAPH_BUFFERS];
    for (size_t i = 0; i < rules->graph->buffer_count; i++)
        addresses[i] = offsets[i] == MP_NONE ? MP_NONE : pools[i] * distance + offsets[i];
    return rules_allow(rules, addresses);
}
