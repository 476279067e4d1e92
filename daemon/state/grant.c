#include "daemon/state/grant.h"

#include "daemon/memory/commit.h"
#include "daemon/memory/warm.h"

static void grant(struct claim *claim)
{
    region_advance(claim->hold->region, claim->terms.draft ? REGION_DRAFT : REGION_SHARED);
    claim_succeed(claim);
}

static void committed(void *context, const struct mp_error *error)
{
    struct claim *claim = context;
    claim->commit = NULL;
    if (error)
        claim_fail(claim, error);
    else
        grant(claim);
}

static void leave(struct claim *claim)
{
    if (claim->commit)
        commit_abandon(claim->commit);
}

static void start_commit(struct claim *claim, struct range warm)
{
    static const struct stage committing = {leave};
    const struct region *region = claim->hold->region;
    const struct encoded_plan *plan = &region->plan->encoded;
    uint64_t counts_at = region->base + region_counts_at(region);
    struct page_job work = {
        .at = region->base,
        .end = region->base + region->size,
        .warm = warm,
        .zero_from = claim->terms.zero ? 0 : counts_at,
        .header_at = plan->is_graph ? counts_at : MP_NONE,
        .header = {MP_COUNTS_MAGIC, MP_COUNTS_VERSION, (uint32_t)plan->op_count,
                   (uint32_t)plan->buffer_count},
    };
    claim_enter(claim, &committing);
    claim->commit = commit_start(region->catalog->arena, &work, committed, claim);
}

void grant_start(struct claim *claim, struct extent *extent, struct range warm)
{
    struct region *region = claim->hold->region;
    region_place(region, extent);
    warm_enforce_limits(region->catalog->state->memory);
    bool is_ready = range_covers(warm, region->base, region->base + region->size) &&
                    !claim->terms.zero && !region->plan->encoded.is_graph;
    if (!extent || is_ready)
        grant(claim);
    else
        start_commit(claim, warm);
}
