/* Handles on a region's buffers, on parts of them, and on the caller's own memory. */
#include "client/lib/base/errors.h"
#include "client/lib/regions/region.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A view is one more handle on the same bytes, so it needs nothing of the handle it came from. */
struct memplan_buffer {
    memplan_region *region; /* a reference, or NULL for wrapped memory */
    char *wrapped;
    uint64_t offset, size; /* in the region or the wrapped memory */
    atomic_size_t locks;   /* each is counted in the region too */
};

static memplan_buffer *new_buffer(memplan_region *region, void *wrapped, uint64_t offset,
                                  uint64_t size, memplan_error **error)
{
    memplan_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return mp_refuse_allocation(error);
    *buffer = (memplan_buffer){.region = region ? mp_region_ref(region) : NULL,
                               .wrapped = wrapped,
                               .offset = offset,
                               .size = size};
    return buffer;
}

static bool check_index(const memplan_plan *plan, size_t index, struct mp_error *error)
{
    if (index >= memplan_plan_buffer_count(plan))
        return mp_fail(error, MP_NOT_FOUND, "there is no buffer %zu: the region has %zu, from 0",
                       index, memplan_plan_buffer_count(plan));
    return memplan_plan_offset(plan, index) != MEMPLAN_NONE ||
           mp_fail(error, MP_INVALID,
                   "tensor %s is external, so the region holds no bytes for it; wrap your own",
                   mp_quote(memplan_plan_id(plan, index)).text);
}

memplan_buffer *memplan_buffer_at(memplan_region *region, size_t index, memplan_error **error)
{
    struct mp_error failure;
    const memplan_plan *plan = memplan_region_plan(region);
    if (!mp_given(region, "region", &failure) || !check_index(plan, index, &failure))
        return mp_report(error, &failure);
    return new_buffer(region, NULL, memplan_plan_offset(plan, index),
                      memplan_plan_size(plan, index), error);
}

memplan_buffer *memplan_buffer_find(memplan_region *region, const char *id, memplan_error **error)
{
    struct mp_error failure;
    if (!mp_given(region, "region", &failure) || !mp_given(id, "id", &failure))
        return mp_report(error, &failure);
    size_t index = memplan_plan_find(memplan_region_plan(region), id);
    if (index != MEMPLAN_NO_INDEX)
        return memplan_buffer_at(region, index, error);
    return mp_refuse(error, MP_NOT_FOUND, "the region has no buffer %s", mp_quote(id).text);
}

memplan_buffer *memplan_buffer_wrap(void *data, size_t size, memplan_error **error)
{
    struct mp_error failure;
    if (!mp_given(data, "memory to wrap", &failure))
        return mp_report(error, &failure);
    return new_buffer(NULL, data, 0, size, error);
}

static bool check_range(const memplan_buffer *buffer, uint64_t offset, uint64_t size,
                        struct mp_error *error)
{
    return (offset <= buffer->size && size <= buffer->size - offset) ||
           mp_fail(error, MP_INVALID,
                   "a view of %" PRIu64 " bytes at offset %" PRIu64
                   " passes the end of its buffer, which has %" PRIu64,
                   size, offset, buffer->size);
}

memplan_buffer *memplan_buffer_view(const memplan_buffer *buffer, uint64_t offset, uint64_t size,
                                    memplan_error **error)
{
    struct mp_error failure;
    if (!mp_given(buffer, "buffer", &failure) || !check_range(buffer, offset, size, &failure))
        return mp_report(error, &failure);
    return new_buffer(buffer->region, buffer->wrapped, buffer->offset + offset, size, error);
}

void memplan_buffer_free(memplan_buffer *buffer)
{
    if (!buffer)
        return;
    while (buffer->locks > 0)
        memplan_buffer_unlock(buffer, NULL);
    mp_region_unref(buffer->region, NULL);
    free(buffer);
}

uint64_t memplan_buffer_size(const memplan_buffer *buffer)
{
    return buffer ? buffer->size : 0;
}

bool memplan_buffer_is_read_only(const memplan_buffer *buffer)
{
    return buffer && buffer->region && mp_region_is_read_only(buffer->region);
}

bool memplan_buffer_belongs_to(const memplan_buffer *buffer, const memplan_connection *connection)
{
    return buffer && buffer->region && buffer->region->connection == connection;
}

void *memplan_buffer_lock(memplan_buffer *buffer, memplan_error **error)
{
    struct mp_error failure;
    if (!mp_given(buffer, "buffer", &failure))
        return mp_report(error, &failure);
    char *start = buffer->region ? memplan_region_data(buffer->region) : buffer->wrapped;
    if (!start)
        return mp_refuse(error, MP_UNAVAILABLE,
                         "the buffer belongs to the parent process; attach anew after a fork");
    /* The region's count goes first, so that another thread's unlock cannot take it below 0. */
    if (buffer->region)
        mp_region_lock(buffer->region);
    atomic_fetch_add(&buffer->locks, 1);
    return start + buffer->offset;
}

static bool drop_lock(memplan_buffer *buffer, struct mp_error *error)
{
    size_t locks = buffer->locks;
    while (locks > 0 && !atomic_compare_exchange_weak(&buffer->locks, &locks, locks - 1))
        continue;
    if (locks == 0)
        return mp_fail(error, MP_INVALID, "the buffer is not locked; unlock once for each lock");
    if (buffer->region)
        mp_region_unlock(buffer->region);
    return true;
}

bool memplan_buffer_unlock(memplan_buffer *buffer, memplan_error **error)
{
    struct mp_error failure;
    bool unlocked = mp_given(buffer, "buffer", &failure) && drop_lock(buffer, &failure);
    return mp_outcome(unlocked, &failure, error);
}

bool memplan_buffer_fill(memplan_buffer *buffer, uint8_t byte, memplan_error **error)
{
    MEMPLAN_SCOPED_LOCK(data, buffer, error);
    if (!data)
        return false;
    if (memplan_buffer_is_read_only(buffer)) {
        mp_refuse(error, MP_DENIED, "the buffer's region is published, so it is read-only");
        return false;
    }
    memset(data, byte, buffer->size);
    return true;
}
