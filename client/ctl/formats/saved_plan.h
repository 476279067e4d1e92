/* A plan in JSON, as `plan` writes it, matched by id with the problem that it is said to be for. */
#pragma once

#include "client/ctl/formats/pool_list.h"
#include "client/ctl/formats/roll_call.h"

#include <memplan.h>
#include <stdbool.h>

struct saved_plan {
    const char *name;   /* for messages */
    uint64_t *offsets;  /* for each of the problem's buffers; MEMPLAN_NONE for null */
    uint32_t *sequence; /* each of the problem's ops; NULL if the file has no "order" */
    uint64_t peak;      /* as the file states it, or MEMPLAN_NONE */

    /* With --pool. */
    size_t *pools;                          /* for each buffer, an index or MEMPLAN_NO_INDEX */
    uint64_t pool_peaks[MEMPLAN_MAX_POOLS]; /* as the file states them, or MEMPLAN_NONE */

    struct mismatch mismatch;
};

/*
 * Reads the file, or stdin for "-". `known` is any plan for the problem, and gives its ids and
 * sizes. False, with a message, if the file is no plan. Call saved_plan_clear even then.
 */
bool saved_plan_read(struct saved_plan *saved, const char *path, const memplan_plan *known,
                     const struct pool_list *pools);
void saved_plan_clear(struct saved_plan *saved);
