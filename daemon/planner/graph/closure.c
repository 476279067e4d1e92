/*
 * Push and relabel. Positive weight flows along the arcs, which have no limit, into negative
 * weight. The nodes that can no longer reach unfilled negative weight are the answer.
 */
#include "daemon/planner/graph/closure.h"

#include "proto/array.h"

#define CUT_OFF UINT32_MAX

enum {
    LEAST_WORK = 1000000,  /* whatever the cutoff, so that a small network is always solved */
    MOST_WORK = 150000000, /* arcs looked at: about half a second */
};

struct network {
    const struct mp_lists *arcs;
    size_t count;
    struct mp_lists incoming; /* per node: arcs */
    uint32_t *tail;           /* per arc */
    int64_t *flow;
    int64_t *excess;    /* per node; negative while it can absorb */
    uint32_t *distance; /* per node: at most its distance from one that can absorb */
    uint32_t *by_distance;
    size_t reached;
    uint64_t work;
};

static bool index_arcs(struct network *network)
{
    const struct mp_lists *arcs = network->arcs;
    struct mp_lists heads = {0};
    for (uint32_t node = 0; node < network->count; node++) {
        MP_FOR_LIST (head, arcs, node) {
            network->tail[heads.count] = node;
            mp_lists_add(&heads, head);
            mp_lists_close(&heads);
            if (heads.failed)
                break;
        }
    }
    mp_lists_invert(&network->incoming, &heads, network->count);
    mp_lists_clear(&heads);
    return !network->incoming.failed;
}

static uint32_t first_arc(const struct network *network, uint32_t node)
{
    return node ? network->arcs->ends[node - 1] : 0;
}

static void reach(struct network *network, uint32_t node, uint32_t distance)
{
    if (network->distance[node] != CUT_OFF)
        return;
    network->distance[node] = distance;
    network->by_distance[network->reached++] = node;
}

static void measure_distances(struct network *network)
{
    network->reached = 0;
    for (uint32_t node = 0; node < network->count; node++) {
        network->distance[node] = CUT_OFF;
        if (network->excess[node] < 0)
            reach(network, node, 0);
    }
    for (size_t k = 0; k < network->reached; k++) {
        uint32_t node = network->by_distance[k], further = network->distance[node] + 1;
        MP_FOR_LIST (arc, &network->incoming, node)
            reach(network, network->tail[arc], further);
        for (uint32_t arc = first_arc(network, node); arc < network->arcs->ends[node]; arc++)
            if (network->flow[arc] > 0)
                reach(network, network->arcs->items[arc], further);
    }
    network->work += 2 * (network->count + network->arcs->item_count);
}

/* Moves the node's excess nearer: along an arc, or by taking back what came along one. */
static void push(struct network *network, uint32_t node)
{
    int64_t *excess = network->excess;
    uint32_t own = network->distance[node];
    MP_FOR_LIST (arc, &network->incoming, node) {
        uint32_t tail = network->tail[arc];
        int64_t amount = excess[node] < network->flow[arc] ? excess[node] : network->flow[arc];
        if (network->distance[tail] < own) {
            network->flow[arc] -= amount;
            excess[tail] += amount;
            excess[node] -= amount;
        }
    }
    for (uint32_t arc = first_arc(network, node); arc < network->arcs->ends[node]; arc++) {
        uint32_t head = network->arcs->items[arc];
        if (network->distance[head] < own) {
            network->flow[arc] += excess[node];
            excess[head] += excess[node];
            excess[node] = 0;
        }
    }
}

/* One wave from the furthest node inwards. Returns whether any excess could still move. */
static bool push_wave(struct network *network)
{
    bool any = false;
    for (size_t k = network->reached; k-- > 0;) {
        uint32_t node = network->by_distance[k];
        if (network->excess[node] > 0 && network->distance[node] > 0) {
            push(network, node);
            any = true;
        }
    }
    return any;
}

bool closure_find(const struct mp_lists *arcs, const int64_t *weights, struct cutoff cutoff,
                  bool *chosen)
{
    size_t count = arcs->count;
    MP_AUTO_FREE uint32_t *tail = mp_new_array(arcs->item_count, sizeof *tail);
    MP_AUTO_FREE int64_t *flow = mp_new_array(arcs->item_count, sizeof *flow);
    MP_AUTO_FREE int64_t *excess = mp_new_array(count, sizeof *excess);
    MP_AUTO_FREE uint32_t *distance = mp_new_array(count, sizeof *distance);
    MP_AUTO_FREE uint32_t *by_distance = mp_new_array(count, sizeof *by_distance);
    struct network network = {arcs, count, {0}, tail, flow, excess, distance, by_distance};
    bool ready = tail && flow && excess && distance && by_distance && index_arcs(&network);
    if (ready) {
        for (size_t node = 0; node < count; node++)
            excess[node] = weights[node];
        do
            measure_distances(&network);
        while (network.work < MOST_WORK &&
               (network.work < LEAST_WORK || !cutoff_is_reached(cutoff)) && push_wave(&network));
        for (size_t node = 0; node < count; node++)
            chosen[node] = distance[node] == CUT_OFF;
    }
    mp_lists_clear(&network.incoming);
    return ready;
}
