#include "daemon/state/group.h"

#include "daemon/base/allocate.h"

#include <inttypes.h>
#include <utlist.h>

struct group *group_join(struct catalog *catalog, const char *name, uint64_t slots,
                         struct mp_error *error)
{
    size_t length = strlen(name);
    struct group *group;
    HASH_FIND(hh, catalog->groups, name, length, group);
    if (!group) {
        group = must_allocate(sizeof *group + length + 1);
        group->catalog = catalog;
        group->slots = slots;
        memcpy(group->name, name, length);
        HASH_ADD_KEYPTR(hh, catalog->groups, group->name, length, group);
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

void group_stir(struct group *group)
{
    if (group->is_stirred || !group->claims)
        return;
    group->is_stirred = true;
    DL_APPEND(group->catalog->state->stirred_groups, group);
}

void group_calm(struct group *group)
{
    if (group->is_stirred)
        DL_DELETE(group->catalog->state->stirred_groups, group);
    group->is_stirred = false;
}

void group_leave(struct group *group)
{
    if (--group->references > 0)
        return;
    group_calm(group);
    HASH_DELETE(hh, group->catalog->groups, group);
    free(group);
}
