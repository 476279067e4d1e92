#include "daemon/state/group.h"

#include "daemon/base/allocate.h"
#include "daemon/memory/arena.h"

#include <inttypes.h>

struct group *group_join(struct arena *arena, msgpack_object_str name, uint64_t slots,
                         struct mp_error *error)
{
    struct group *group;
    HASH_FIND(hh, arena->groups, name.ptr, name.size, group);
    if (!group) {
        group = must_allocate(sizeof *group + name.size + 1);
        group->arena = arena;
        group->slots = slots;
        memcpy(group->name, name.ptr, name.size);
        HASH_ADD_KEYPTR(hh, arena->groups, group->name, name.size, group);
    }
    if (group->slots != slots) {
        mp_error_set(error, MP_INVALID, MP_NO_INDEX,
                     "group %s is in use with %" PRIu64 " slots, not %" PRIu64,
                     mp_quote(group->name).text, group->slots, slots);
        return NULL;
    }
    group->references++;
    return group;
}

void group_leave(struct group *group)
{
    if (--group->references > 0)
        return;
    HASH_DELETE(hh, group->arena->groups, group);
    free(group);
}
