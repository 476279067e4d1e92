/* Sequences made in one pass. Each rule wins on some graphs and loses on others. */
#include "daemon/planner/graph/schedule_parts.h"
#include "proto/array.h"
#include "proto/numbers.h"

#define NOT_READY INT64_MAX

struct candidate {
    int64_t growth;    /* of the live bytes, if it ran next */
    uint32_t position; /* in graph->sequence, which breaks ties */
    uint32_t waits_for;
    bool done;
};

struct picker {
    struct scheduler *scheduler;
    enum schedule_rule rule;
    struct candidate *ops;
    int64_t *keys; /* a tree of minima over positions */
    size_t leaves;
};

static void set_key(struct picker *picker, uint32_t op, int64_t key)
{
    int64_t *keys = picker->keys;
    for (size_t node = picker->leaves + picker->ops[op].position; node > 0 && keys[node] != key;
         node /= 2) {
        keys[node] = key;
        key = keys[node ^ 1] < key ? keys[node ^ 1] : key;
    }
}

static uint32_t least_op(const struct picker *picker)
{
    size_t node = 1;
    while (node < picker->leaves)
        node = 2 * node + (picker->keys[2 * node] != picker->keys[node]);
    return picker->scheduler->graph->sequence[node - picker->leaves];
}

static void offer(struct picker *picker, uint32_t op, size_t step)
{
    const struct candidate *candidate = &picker->ops[op];
    if (candidate->waits_for > 0)
        return;
    if (picker->rule == SCHEDULE_NEWEST_FIRST)
        set_key(picker, op, -(int64_t)step);
    else if (picker->rule == SCHEDULE_FREEING_FIRST)
        set_key(picker, op, candidate->growth > 0);
    else
        set_key(picker, op, candidate->growth - 1); /* the largest growth is still ready */
}

/* Called when a base's other users no longer have to make it, or the last of them will free it. */
static void discount(struct picker *picker, uint32_t base, size_t step)
{
    MP_FOR_LIST (user, &picker->scheduler->graph->users, base) {
        if (!picker->ops[user].done) {
            picker->ops[user].growth -= (int64_t)picker->scheduler->tally.usages[base].size;
            offer(picker, user, step);
        }
    }
}

static void take(struct picker *picker, uint32_t op, size_t step)
{
    struct scheduler *scheduler = picker->scheduler;
    const struct graph *graph = scheduler->graph;
    picker->ops[op].done = true;
    set_key(picker, op, NOT_READY);
    tally_run(&scheduler->tally, op);
    MP_FOR_LIST (base, &graph->uses, op) {
        const struct usage *usage = &scheduler->tally.usages[base];
        if (usage->finished == 1)
            discount(picker, base, step);
        if (usage->unfinished == 1 && !graph->buffers[base].to_end)
            discount(picker, base, step);
    }
    MP_FOR_LIST (next, &scheduler->behind, op) {
        picker->ops[next].waits_for--;
        offer(picker, next, step);
    }
}

static int64_t first_growth(const struct tally *tally, uint32_t op)
{
    int64_t growth = 0;
    MP_FOR_LIST (base, &tally->graph->uses, op) {
        const struct usage *usage = &tally->usages[base];
        growth += (int64_t)usage->size * ((usage->finished == 0) - (usage->unfinished == 1));
    }
    return growth;
}

static bool pick_from_ready(struct scheduler *scheduler, enum schedule_rule rule,
                            uint32_t *sequence)
{
    const struct graph *graph = scheduler->graph;
    size_t leaves = leaves_for(graph->op_count);
    MP_AUTO_FREE struct candidate *ops = mp_new_array(graph->op_count, sizeof *ops);
    MP_AUTO_FREE int64_t *keys = mp_new_array(2 * leaves, sizeof *keys);
    if (!ops || !keys)
        return false;
    struct picker picker = {scheduler, rule, ops, keys, leaves};
    for (size_t node = 0; node < 2 * leaves; node++)
        keys[node] = NOT_READY;

    tally_reset(&scheduler->tally);
    for (uint32_t position = 0; position < graph->op_count; position++) {
        uint32_t op = graph->sequence[position];
        ops[op] = (struct candidate){
            .growth = first_growth(&scheduler->tally, op),
            .position = position,
            .waits_for = (uint32_t)mp_list_at(&scheduler->before, op).count,
        };
        offer(&picker, op, 0);
    }
    for (size_t i = 0; i < graph->op_count; i++) {
        sequence[i] = least_op(&picker);
        take(&picker, sequence[i], i + 1);
    }
    return true;
}

/* Runs each op that nothing waits for, and just before it whatever it still needs. */
static bool run_on_demand(const struct scheduler *scheduler, bool reversed, uint32_t *sequence)
{
    const struct graph *graph = scheduler->graph;
    MP_AUTO_FREE uint32_t *stack = mp_new_array(graph->op_count, sizeof *stack);
    MP_AUTO_FREE uint32_t *visits = mp_new_array(graph->op_count, sizeof *visits);
    if (!stack || !visits)
        return false;
    size_t count = 0, depth = 0;
    for (size_t i = 0; i < graph->op_count; i++) {
        if (mp_list_at(&scheduler->behind, graph->sequence[i]).count == 0)
            stack[depth++] = graph->sequence[i];
        while (depth > 0) {
            uint32_t op = stack[depth - 1], visit = visits[op]++;
            struct mp_list before = mp_list_at(&scheduler->before, op);
            if (visit >= before.count) {
                sequence[count++] = stack[--depth];
                continue;
            }
            uint32_t needed = before.items[reversed ? before.count - 1 - visit : visit];
            if (visits[needed] == 0)
                stack[depth++] = needed;
        }
    }
    return true;
}

bool schedule_by_rule(struct scheduler *scheduler, enum schedule_rule rule, uint32_t *sequence)
{
    if (rule == SCHEDULE_ON_DEMAND || rule == SCHEDULE_ON_DEMAND_REVERSED)
        return run_on_demand(scheduler, rule == SCHEDULE_ON_DEMAND_REVERSED, sequence);
    return pick_from_ready(scheduler, rule, sequence);
}
