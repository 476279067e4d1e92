#include "daemon/planner/search/race.h"

#include "daemon/planner/search/lane.h"
#include "daemon/planner/shared/team.h"
#include "proto/array.h"
#include "proto/numbers.h"

enum {
    DEFAULT_BUDGET = 1000000000, /* for all lanes together: about a second on two cores */
    /* Less than one alignment above the bound, only padding is left to gain. */
    PADDING_BUDGET = DEFAULT_BUDGET / 50,
    PROVABLE_BUFFERS = 16, /* so few are worth the whole budget, which tends to end in a proof */
    FIRST_ROUND_WORK = 100000, /* for each lane */
    LONGEST_ROUND_WORK = 10000000,
    ROUND_GROWTH =
        4, /* a round is 1/this of the work so far, which bounds what a late win wastes */

    MOST_LANES = 64,
    SMALL_INCIDENCES = 100000,
    MEDIUM_INCIDENCES = 2000000,
    SEARCHABLE_INCIDENCES = 12000000,
};

/* A larger problem needs more work for one descent, so the budget goes to fewer lanes. */
static const enum role small_roles[] = {
    ROLE_AIM_AT_GOAL,  ROLE_AIM_AT_GOAL, ROLE_DESCEND, ROLE_DESCEND,
    ROLE_AIM_AT_BOUND, ROLE_DESCEND,     ROLE_DESCEND, ROLE_REWEIGHT,
};
static const enum role medium_roles[] = {ROLE_AIM_AT_GOAL, ROLE_AIM_AT_BOUND, ROLE_DESCEND,
                                         ROLE_REWEIGHT};
static const enum role large_roles[] = {ROLE_AIM_AT_GOAL, ROLE_REWEIGHT};
static const enum role huge_roles[] = {ROLE_REWEIGHT, ROLE_REWEIGHT};

struct lineup {
    const enum role *roles;
    size_t count;
};
#define LINEUP(roles) ((struct lineup){roles, MP_COUNT_OF(roles)})

struct race {
    struct planning *planning;
    struct blocks blocks;
    struct lane lanes[MOST_LANES];
    size_t lane_count;
    uint64_t until; /* each lane's work at the end of this round */
    /* The first lane that settled the planning. Later ones may stop, since they will not count. */
    atomic_size_t first_to_settle;
};

static struct lineup lineup_for(const struct planning *planning)
{
    uint64_t incidences = blocks_incidences(planning);
    if (incidences <= SMALL_INCIDENCES)
        return LINEUP(small_roles);
    if (incidences <= MEDIUM_INCIDENCES)
        return LINEUP(medium_roles);
    return incidences <= SEARCHABLE_INCIDENCES ? LINEUP(large_roles) : LINEUP(huge_roles);
}

bool race_can_search(const struct planning *planning)
{
    return lineup_for(planning).roles != huge_roles;
}

static bool line_up(struct race *race, struct mp_error *error)
{
    const struct planning *planning = race->planning;
    struct lineup lineup = lineup_for(planning);
    bool can_search = lineup.roles != huge_roles;
    if (can_search && !blocks_build(&race->blocks, planning, error))
        return false;
    size_t count = lineup.count;
    /* Only against the clock may the number of threads have a say. */
    if (can_search && planning->deadline_ms != MP_NONE)
        count = larger(count, smaller(planning->options->threads, MOST_LANES));
    while (race->lane_count < count) {
        size_t index = race->lane_count++;
        enum role role = lineup.roles[index % lineup.count];
        if (!lane_init(&race->lanes[index], planning, &race->blocks, role, (uint64_t)index << 48))
            return mp_fail_allocation(error);
    }
    return true;
}

static void run_lane(void *context, size_t index)
{
    struct race *race = context;
    struct lane *lane = &race->lanes[index];
    struct mp_error stopped;
    lane_catch_up(lane);
    while (lane->work < race->until && index < race->first_to_settle &&
           planning_may_go_on(race->planning, &stopped)) {
        lane_step(lane, race->until);
        if (!planning_would_settle(race->planning, lane->peak, lane->proved))
            continue;
        size_t first = race->first_to_settle;
        while (index < first &&
               !atomic_compare_exchange_weak(&race->first_to_settle, &first, index))
            continue;
    }
}

static void gather(struct race *race)
{
    struct planning *planning = race->planning;
    for (size_t k = 0; k < race->lane_count && k <= race->first_to_settle; k++) {
        const struct lane *lane = &race->lanes[k];
        planning_prove(planning, lane->proved);
        if (lane->peak < planning->peak) {
            memcpy(planning->trial, lane->offsets,
                   planning->problem->count * sizeof *lane->offsets);
            planning_offer(planning, "auto");
        }
    }
}

static uint64_t budget_of(const struct planning *planning)
{
    if (planning->deadline_ms != MP_NONE)
        return UINT64_MAX;
    bool only_padding = planning->options->capacity == MP_NONE &&
                        planning->problem->count > PROVABLE_BUFFERS &&
                        planning->peak - planning->proved < planning->sections.common_alignment;
    uint64_t budget = (uint64_t)DEFAULT_BUDGET >> planning->options->thrift;
    return only_padding ? smaller(PADDING_BUDGET, budget) : budget;
}

static bool run_rounds(struct race *race, struct mp_error *error)
{
    struct planning *planning = race->planning;
    struct team *team =
        team_new((unsigned)smaller(planning->options->threads, race->lane_count), run_lane, race);
    if (!team)
        return mp_fail_allocation(error);
    bool going = true;
    while (going && !planning_is_settled(planning) &&
           race->until < budget_of(planning) / race->lane_count) {
        race->until += smaller(FIRST_ROUND_WORK + race->until / ROUND_GROWTH, LONGEST_ROUND_WORK);
        team_run(team, race->lane_count);
        gather(race);
        going = planning_may_go_on(planning, error);
    }
    team_free(team);
    return going;
}

bool plan_by_race(struct planning *planning, struct mp_error *error)
{
    /* The passes so far have used up the budget of a problem this large. */
    if (REWEIGHT_WORK_PER_BUFFER * planning->problem->count > budget_of(planning) / 8)
        return true;
    struct race race = {.planning = planning, .first_to_settle = SIZE_MAX};
    bool raced = line_up(&race, error) && run_rounds(&race, error);
    for (size_t k = 0; k < race.lane_count; k++)
        lane_clear(&race.lanes[k]);
    blocks_clear(&race.blocks);
    return raced;
}
