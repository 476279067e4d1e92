#include "daemon/state/admission.h"

#include "daemon/state/name_wait.h"
#include "daemon/state/queue.h"

void claim_start(struct claim *claim)
{
    if (claim->plan && !claim->terms.or_attach)
        queue_enter(claim);
    else
        name_wait_enter(claim);
}

bool admission_publish(struct region *region, struct mp_error *error)
{
    if (region->state == REGION_SHARED)
        return mp_fail(error, MP_INVALID,
                       "only a region that was reserved as a draft can be published");
    if (region->state == REGION_DRAFT && !region->name)
        return mp_fail(error, MP_NOT_FOUND, "the draft's name has been removed");
    if (region->state == REGION_DRAFT)
        region_advance(region, REGION_PUBLISHED);
    /* Now, since a release may follow in the same turn. */
    name_waits_advance(region->catalog->state);
    return true;
}

void admission_settle(struct state *state)
{
    state->room_changed |= state->memory->has_returned;
    state->memory->has_returned = false;
    do {
        queue_advance(state);
        name_waits_advance(state);
    } while (queue_has_changed(state));
}
