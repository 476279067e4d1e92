#include "daemon/plans/plan_gate.h"

#include "proto/numbers.h"

#include <utlist.h>

enum {
    SEARCHES_PER_UID = 4,
    SEARCHES_IN_ALL = 32,
    TRIALS_PER_UID = 16,
    TRIALS_IN_ALL = 64,
    LIGHT_SHARE = 8, /* 1/this of a limit is kept for jobs on trial that need no more than that */
};

uint64_t gate_limit(const struct plan_gate *gate, uid_t uid)
{
    return smaller(gate->settings->plan_memory,
                   settings_limit(gate->settings, uid, RESOURCE_PLAN_MEMORY));
}

static uint64_t heavy_part(uint64_t limit)
{
    return limit - limit / LIGHT_SHARE;
}

uint64_t gate_most_for_one(const struct plan_gate *gate, uid_t uid)
{
    return heavy_part(gate_limit(gate, uid));
}

/* `sign` is 1 or -1. */
static void count(struct plan_gate *gate, const struct gate_pass *pass, int sign)
{
    struct plan_load *loads[] = {&gate->load, pass->load};
    uint64_t one = (uint64_t)sign;
    for (size_t k = 0; k < 2; k++) {
        if (pass->place == PASS_WAITING) {
            loads[k]->waiting += one;
            continue;
        }
        *(pass->is_search ? &loads[k]->searches : &loads[k]->trials) += one;
        loads[k]->bytes += one * pass->bytes;
        loads[k]->heavy_bytes += pass->is_heavy ? one * pass->bytes : 0;
    }
}

/* Half of the places are for uids that have none. */
static bool has_place(uint64_t own, uint64_t all, uint64_t per_uid, uint64_t in_all)
{
    return own < per_uid && all < (own > 0 ? in_all / 2 : in_all);
}

/* A job that was let in before a reload lowered the limit counts as the largest there can be. */
static bool fits(const struct plan_load *load, const struct gate_pass *pass, uint64_t limit)
{
    uint64_t bytes = smaller(pass->bytes, heavy_part(limit));
    return load->bytes + bytes <= limit &&
           (!pass->is_heavy || load->heavy_bytes + bytes <= heavy_part(limit));
}

/*
 * Jobs that came after the senior share only what it will not need, so it starts once those before
 * it have ended. Small work keeps its own part.
 */
static bool spares_senior(const struct plan_gate *gate, const struct plan_load *load,
                          const struct gate_pass *pass, uint64_t limit)
{
    if (!load->senior || pass->arrival <= load->senior->arrival)
        return true;
    struct plan_load juniors = {.bytes = pass->bytes,
                                .heavy_bytes = pass->is_heavy ? pass->bytes : 0};
    const struct gate_pass *other;
    DL_FOREACH (gate->running, other) {
        if (other->arrival < load->senior->arrival || other->arrival == pass->arrival ||
            (load != &gate->load && load != other->load))
            continue;
        juniors.bytes += other->bytes;
        juniors.heavy_bytes += other->is_heavy ? other->bytes : 0;
    }
    return fits(&juniors, load->senior, limit) ||
           (!pass->is_heavy && juniors.bytes - juniors.heavy_bytes <= limit / LIGHT_SHARE);
}

static bool has_memory(const struct plan_gate *gate, const struct plan_load *load,
                       const struct gate_pass *pass)
{
    uint64_t limit =
        load == &gate->load ? gate->settings->plan_memory : gate_limit(gate, pass->uid);
    return fits(load, pass, limit) && spares_senior(gate, load, pass, limit);
}

static bool may_search(const struct plan_gate *gate, const struct gate_pass *pass)
{
    const struct plan_load *own = pass->load;
    /* A uid's further searches leave memory for other uids' first. */
    if (own->searches > 0 && own->heavy_bytes + pass->bytes > gate->settings->plan_memory / 2)
        return false;
    return has_place(own->searches, gate->load.searches, SEARCHES_PER_UID, SEARCHES_IN_ALL);
}

static bool may_run(const struct plan_gate *gate, const struct gate_pass *pass)
{
    const struct plan_load *own = pass->load, *all = &gate->load;
    return (pass->is_search ? may_search(gate, pass)
                            : has_place(own->trials, all->trials, TRIALS_PER_UID, TRIALS_IN_ALL)) &&
           has_memory(gate, all, pass) && has_memory(gate, own, pass);
}

static void nominate(const struct plan_gate *gate, struct plan_load *load,
                     const struct gate_pass *pass)
{
    if ((!load->senior || pass->arrival < load->senior->arrival) &&
        (!pass->is_search || may_search(gate, pass)) &&
        (load == pass->load || has_memory(gate, pass->load, pass)))
        load->senior = pass;
}

/* No memory is kept for a job that waits for a search's place, nor others' for its uid's limit. */
static void find_seniors(struct plan_gate *gate)
{
    const struct gate_pass *pass;
    gate->load.senior = NULL;
    DL_FOREACH (gate->waiting, pass)
        pass->load->senior = NULL;
    DL_FOREACH (gate->waiting, pass)
        nominate(gate, pass->load, pass);
    DL_FOREACH (gate->waiting, pass)
        nominate(gate, &gate->load, pass);
}

static int compare_turns(const struct gate_pass *queued, const struct gate_pass *entering)
{
    bool stays_ahead =
        queued->is_search || (!entering->is_search && queued->bytes <= entering->bytes);
    return stays_ahead ? -1 : 1;
}

void gate_enter(struct plan_gate *gate, struct gate_pass *pass)
{
    pass->is_heavy = pass->is_search || pass->bytes > gate_limit(gate, pass->uid) / LIGHT_SHARE;
    if (pass->arrival == 0)
        pass->arrival = ++gate->last_arrival;
    pass->place = PASS_WAITING;
    count(gate, pass, 1);
    DL_INSERT_INORDER(gate->waiting, pass, compare_turns);
}

void gate_leave(struct plan_gate *gate, struct gate_pass *pass)
{
    if (pass->place == PASS_OUTSIDE)
        return;
    count(gate, pass, -1);
    struct gate_pass **list = pass->place == PASS_WAITING ? &gate->waiting : &gate->running;
    DL_DELETE(*list, pass);
    pass->place = PASS_OUTSIDE;
    if (pass->load->senior == pass)
        pass->load->senior = NULL;
    if (gate->load.senior == pass)
        gate->load.senior = NULL;
}

static struct gate_pass *next_to_run(struct plan_gate *gate)
{
    find_seniors(gate);
    struct gate_pass *pass = gate->waiting;
    while (pass && !may_run(gate, pass))
        pass = pass->next;
    return pass;
}

void gate_admit(struct plan_gate *gate)
{
    for (struct gate_pass *pass; (pass = next_to_run(gate));) {
        gate_leave(gate, pass);
        pass->place = PASS_RUNNING;
        count(gate, pass, 1);
        DL_APPEND(gate->running, pass);
        pass->start(pass);
    }
}

bool gate_promote(struct plan_gate *gate, struct gate_pass *pass)
{
    struct gate_pass as_search = *pass;
    as_search.is_search = as_search.is_heavy = true;
    count(gate, pass, -1);
    if (may_run(gate, &as_search))
        pass->is_search = pass->is_heavy = true;
    count(gate, pass, 1);
    return pass->is_search;
}
