#include "daemon/state/awaited_name.h"

#include "daemon/base/allocate.h"

#include <utlist.h>

struct awaited_name *awaited_name_find(const struct catalog *catalog, const char *name)
{
    struct awaited_name *awaited;
    HASH_FIND_STR(catalog->awaited, name, awaited);
    return awaited;
}

struct awaited_name *awaited_name_of(struct catalog *catalog, const char *name)
{
    struct awaited_name *awaited = awaited_name_find(catalog, name);
    if (awaited)
        return awaited;
    size_t length = strlen(name);
    awaited = must_allocate(sizeof *awaited + length + 1);
    awaited->catalog = catalog;
    memcpy(awaited->name, name, length + 1);
    HASH_ADD_KEYPTR(hh, catalog->awaited, awaited->name, length, awaited);
    return awaited;
}

void awaited_name_free(struct awaited_name *awaited)
{
    awaited_name_calm(awaited);
    HASH_DELETE(hh, awaited->catalog->awaited, awaited);
    free(awaited);
}

void awaited_name_stir(struct awaited_name *awaited)
{
    if (!awaited || awaited->is_stirred)
        return;
    awaited->is_stirred = true;
    DL_APPEND(awaited->catalog->state->stirred_names, awaited);
}

void awaited_name_calm(struct awaited_name *awaited)
{
    if (awaited->is_stirred)
        DL_DELETE(awaited->catalog->state->stirred_names, awaited);
    awaited->is_stirred = false;
}
