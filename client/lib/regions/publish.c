#include "client/lib/regions/publish.h"

#include "client/lib/base/errors.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

void mp_begin_tether(const memplan_region *region, struct mp_call *call)
{
    mp_begin(region->connection, call, "tether");
    mp_put_number(mp_param(call, "region"), region->hold);
}

bool mp_adopt_tether(memplan_region *region, struct mp_call *call, struct mp_error *error)
{
    struct mp_descriptor *tether = &call->attached[MP_ATTACHED_TETHER];
    if (!tether->is_open)
        return mp_fail(error, MP_UNAVAILABLE,
                       "the published region's descriptor did not arrive, as when a process has "
                       "too many open files; close some and try again");
    mp_hold_off_forks();
    int cause =
        madvise(region->own.range->start, region->own.range->size, MADV_DOFORK) < 0 ? errno : 0;
    if (cause == 0)
        mp_region_set_tether(region, mp_descriptor_disown(tether));
    mp_allow_forks();
    return cause == 0 ||
           mp_fail(error, MP_NO_MEMORY, "cannot let children inherit the published region: %s",
                   strerror(cause));
}

static bool tether(memplan_region *region, struct mp_error *error)
{
    MP_AUTO_CALL struct mp_call call = {0};
    mp_begin_tether(region, &call);
    return mp_perform(region->connection, &call, error) && mp_adopt_tether(region, &call, error);
}

/* Protects first, so that no write can land once others see the bytes. */
static bool protect_and_announce(memplan_region *region, struct mp_error *error)
{
    if (mprotect(region->data, (size_t)region->length, PROT_READ) < 0)
        return mp_fail(error, MP_NO_MEMORY, "cannot make the region read-only: %s",
                       strerror(errno));
    MP_AUTO_CALL struct mp_call call = {0};
    mp_begin(region->connection, &call, "publish");
    mp_put_number(mp_param(&call, "region"), region->hold);
    if (mp_perform(region->connection, &call, error)) {
        region->published = true;
        return true;
    }
    if (!region->published)
        mprotect(region->data, (size_t)region->length, PROT_READ | PROT_WRITE);
    return false;
}

static bool publish(memplan_region *region, struct mp_error *error)
{
    struct mp_channel *channel = &region->connection->channel;
    if (!mp_channel_check_process(channel, error))
        return false;
    if (!region->own.range)
        return mp_fail(error, MP_INVALID,
                       "only a region that was reserved as a draft can be published");
    if (region->copies_on_write)
        return true;
    if (region->participants > 0)
        return mp_fail(error, MP_BUSY, "the draft's runs have participants; let them leave first");
    channel->tethers_expected++;
    bool published = protect_and_announce(region, error) && tether(region, error);
    channel->tethers_expected--;
    return published;
}

bool memplan_publish(memplan_region *region, memplan_error **error)
{
    struct mp_error failure;
    bool published = mp_given(region, "region", &failure) && publish(region, &failure);
    return mp_outcome(published, &failure, error);
}

static bool copy_on_write(memplan_region *region, struct mp_error *error)
{
    struct mp_channel *channel = &region->connection->channel;
    if (region->copies_on_write)
        return true;
    if (!mp_channel_check_process(channel, error))
        return false;
    if (region->tether < 0)
        return mp_fail(error, MP_INVALID, "only a published region can be copied on write");
    /* Asked again under the lock, since a second mapping would lose another thread's writes. */
    int cause = 0;
    mp_hold_off_forks();
    if (!region->copies_on_write)
        cause = mp_mapping_make_private(&region->own, mp_fd(&region->connection->arena.memfd),
                                        region->base, (size_t)region->length);
    region->copies_on_write = cause == 0;
    mp_allow_forks();
    return cause == 0 ||
           mp_fail_mapping(error, "the region for copying on write", region->length, cause);
}

bool memplan_copy_on_write(memplan_region *region, memplan_error **error)
{
    struct mp_error failure;
    bool mapped = mp_given(region, "region", &failure) && copy_on_write(region, &failure);
    return mp_outcome(mapped, &failure, error);
}
