#include "daemon/planner/graph/bundle_fit.h"

#include "daemon/planner/placers/occupancy.h"
#include "daemon/planner/shared/random.h"
#include "proto/array.h"
#include "proto/numbers.h"

enum {
    WORK_PER_BUNDLE = 100,
    WORK_PER_OCCUPANCY_SEARCH = 400,
    PASSES_WITHOUT_GAIN = 2000,
};

/* A pass starts from the last one unless that is this much worse than the best. */
static const double tolerated_loss = 0.02;

bool bundle_fit_init(struct bundle_fit *fit, struct planning *planning,
                     const struct timeline *timeline, const struct bundles *bundles,
                     struct mp_error *error)
{
    *fit = (struct bundle_fit){
        .planning = planning,
        .bundles = bundles,
        .order = mp_new_array(2 * bundles->count, sizeof *fit->order),
        .origins = mp_new_array(bundles->count, sizeof *fit->origins),
        .best_origins = mp_new_array(bundles->count, sizeof *fit->best_origins),
        .best_peak = MP_NONE,
    };
    return (fit->order && fit->origins && fit->best_origins &&
            (!graph_is_concurrent(timeline->graph) || obstacles_init(&fit->obstacles, timeline))) ||
           mp_fail_allocation(error);
}

void bundle_fit_clear(struct bundle_fit *fit)
{
    obstacles_clear(&fit->obstacles);
    free(fit->order);
    free(fit->origins);
    free(fit->best_origins);
}

/* Raises the origin until this member is clear. There is no occupancy under a concurrent order. */
static bool clear_member(struct bundle_fit *fit, struct occupancy *occupancy, uint32_t base,
                         uint64_t alignment, uint64_t *origin, struct mp_error *error)
{
    uint64_t shift = fit->bundles->shift[base], offset = *origin + shift;
    if (!occupancy)
        offset = obstacles_find(&fit->obstacles, base, offset, alignment);
    else if (!occupancy_find(occupancy, base, &offset, error))
        return false;
    fit->work += occupancy ? WORK_PER_OCCUPANCY_SEARCH : 0;
    *origin = align_up(offset - shift, alignment);
    return planning_may_go_on(fit->planning, error);
}

static bool place_bundle(struct bundle_fit *fit, struct occupancy *occupancy, size_t b,
                         struct mp_error *error)
{
    const struct mp_buffer *buffers = fit->planning->problem->buffers;
    struct mp_list members = mp_list_at(&fit->bundles->members, b);
    uint64_t origin = 0;
    /* Goes round the members until all are clear at one origin. */
    for (size_t k = 0, clear = 0; clear < members.count; k = (k + 1) % members.count) {
        uint64_t before = origin;
        if (buffers[members.items[k]].size > 0 &&
            !clear_member(fit, occupancy, members.items[k], fit->bundles->all[b].alignment, &origin,
                          error))
            return false;
        clear = origin == before ? clear + 1 : occupancy == NULL;
    }
    fit->origins[b] = origin;
    fit->peak = larger(fit->peak, origin + fit->bundles->all[b].size);
    MP_FOR_LIST (base, &fit->bundles->members, b) {
        uint64_t offset = origin + fit->bundles->shift[base];
        if (buffers[base].size > 0 && !occupancy)
            obstacles_add(&fit->obstacles, base, offset);
        else if (buffers[base].size > 0 && !occupancy_add(occupancy, base, offset, error))
            return false;
    }
    return true;
}

void bundle_fit_offer(struct bundle_fit *fit, const uint64_t *origins, const char *strategy)
{
    uint64_t peak = bundles_peak(fit->bundles, origins);
    if (peak <= fit->best_peak) {
        fit->best_peak = peak;
        memcpy(fit->best_origins, origins, fit->bundles->count * sizeof *origins);
    }
    bundles_expand(fit->bundles, origins, fit->planning->trial);
    planning_offer(fit->planning, strategy);
}

bool bundle_fit_pass(struct bundle_fit *fit, const char *strategy, struct mp_error *error)
{
    size_t count = fit->bundles->count;
    struct occupancy *occupancy = fit->obstacles.placed ? NULL : occupancy_new(fit->planning);
    if (!occupancy && !fit->obstacles.placed)
        return mp_fail_allocation(error);
    fit->obstacles.count = fit->peak = 0;
    fit->work += WORK_PER_BUNDLE * count;
    bool placed = true;
    for (size_t k = 0; placed && k < count; k++)
        placed = place_bundle(fit, occupancy, fit->order[k].index, error);
    occupancy_free(occupancy);
    if (!placed)
        return false;
    bundle_fit_offer(fit, fit->origins, strategy);
    return true;
}

bool bundle_fit_has_budget(const struct bundle_fit *fit, uint64_t budget)
{
    return !planning_is_settled(fit->planning) &&
           (fit->planning->deadline_ms != MP_NONE ||
            fit->work + fit->obstacles.work < budget >> fit->planning->options->thrift);
}

/*
 * Taking a plan's bundles from the top down turns it over and lets it settle, which for plain
 * buffers is never worse and often better. When that stops helping, it also lets some of them jump
 * the queue, to leave a rut.
 */
static void reorder(struct bundle_fit *fit, struct random *random, bool shake)
{
    bool strayed = (double)fit->peak > (double)fit->best_peak * (1 + tolerated_loss);
    const uint64_t *origins = strayed ? fit->best_origins : fit->origins;
    uint64_t peak = strayed ? fit->best_peak : fit->peak;
    size_t count = fit->bundles->count;
    for (uint32_t b = 0; b < count; b++)
        fit->order[b] = (struct sort_item){peak - origins[b] - fit->bundles->all[b].size, b};
    for (uint32_t jumps = shake ? 1 + random_below(random, 4) : 0; jumps > 0; jumps--)
        fit->order[random_below(random, (uint32_t)count)].key =
            (uint64_t)(random_uniform(random) * (double)peak);
    sort_items(fit->order, count);
}

bool bundle_fit_turn_over(struct bundle_fit *fit, struct mp_error *error)
{
    fit->peak = MP_NONE;
    reorder(fit, NULL, false);
    return bundle_fit_pass(fit, "auto", error);
}

bool bundle_fit_improve(struct bundle_fit *fit, struct mp_error *error)
{
    struct random random = {0};
    fit->peak = MP_NONE;
    /* Under a concurrent order, the repair makes better use of the time. */
    bool timed = fit->planning->deadline_ms != MP_NONE && !fit->obstacles.placed;
    size_t patience = (size_t)PASSES_WITHOUT_GAIN >> fit->planning->options->thrift;
    for (size_t futile = 0;
         bundle_fit_has_budget(fit, FIT_BUDGET) && (timed || futile < patience);) {
        uint64_t best_before = fit->best_peak;
        reorder(fit, &random, futile > 1);
        if (!bundle_fit_pass(fit, "auto", error))
            return false;
        futile = fit->best_peak < best_before ? 0 : futile + 1;
    }
    return true;
}
