/* The memories that --pool names, the fastest first. */
#pragma once

#include <memplan.h>
#include <stdbool.h>

enum {
    MAX_POOL_NAME = 32
};

struct named_pool {
    char name[MAX_POOL_NAME + 1];
    uint64_t capacity; /* or MEMPLAN_NONE */
};

struct pool_list {
    size_t count;
    struct named_pool items[MEMPLAN_MAX_POOLS];
};

/* Takes NAME or NAME=BYTES. False, with a message, for anything else. */
bool pool_list_add(struct pool_list *pools, const char *text);
/* In any case, since no two names differ by case alone. NULL if there is none. */
const struct named_pool *pool_list_find(const struct pool_list *pools, const char *name);

struct pool_names {
    char text[MEMPLAN_MAX_POOLS * (MAX_POOL_NAME + 2)];
};

/* "sram, psram" */
struct pool_names pool_list_names(const struct pool_list *pools);
