/* A name that claims wait for, so that a change to one name costs the others' waiters nothing. */
#pragma once

#include "daemon/state/catalog.h"

struct awaited_name {
    struct catalog *catalog;
    struct claim *claims; /* in order of arrival */
    bool is_stirred;
    struct awaited_name *prev, *next; /* among the stirred */
    UT_hash_handle hh;
    char name[];
};

/* NULL if nobody waits for it. */
struct awaited_name *awaited_name_find(const struct catalog *catalog, const char *name);
/* Finds or makes it. */
struct awaited_name *awaited_name_of(struct catalog *catalog, const char *name);
void awaited_name_free(struct awaited_name *awaited);

/* Has its claims looked at again, before the loop sleeps. Accepts NULL. */
void awaited_name_stir(struct awaited_name *awaited);
void awaited_name_calm(struct awaited_name *awaited);
