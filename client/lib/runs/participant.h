/*
 * The pages in which a graph region's runs are kept, and a participant's view of them. Any holder
 * can write there, so nothing read from them is used as an index unchecked. docs/runs.md has the
 * layout; a change to it needs a new MP_COUNTS_VERSION.
 */
#pragma once

#include "client/lib/regions/region.h"
#include "proto/counts.h"

#include <assert.h>
#include <stdalign.h>

/* `progress` is MP_STAGES times a run's number, plus that run's stage. */
enum {
    MP_RUN_NEXT,
    MP_RUN_STARTING,
    MP_RUN_UNDER_WAY,
    MP_STAGES
};

/* The lowest bit of a futex word: whoever changes the word must wake its sleepers. */
#define MP_SLEEPERS 1U

/* An op's futex word also holds its phase, the slot that began it, and its run's low bits. */
enum {
    MP_OP_IDLE = 0 << 1,
    MP_OP_BEGUN = 1 << 1,
    MP_OP_ENDING = 2 << 1,
    MP_OP_ENDED = 3 << 1,
    MP_OP_PHASE_MASK = 3 << 1,
    MP_OP_SLOT_SHIFT = 3,
    MP_OP_RUN_SHIFT = 10
};
static_assert(MEMPLAN_MAX_PARTICIPANTS == 1 << (MP_OP_RUN_SHIFT - MP_OP_SLOT_SHIFT), "slot bits");

static inline uint32_t mp_op_phase(uint32_t word)
{
    return word & MP_OP_PHASE_MASK;
}

static inline uint32_t mp_op_slot(uint32_t word)
{
    return (word >> MP_OP_SLOT_SHIFT) % MEMPLAN_MAX_PARTICIPANTS;
}

struct mp_run_pages {
    struct mp_counts_header header;
    _Atomic uint64_t progress;
    _Atomic uint64_t fault; /* 0, or who broke the run, and how */
    _Atomic uint32_t checking;
    _Atomic uint32_t joins;             /* its first byte's lock admits one join or reset */
    alignas(64) _Atomic uint32_t pulse; /* futex: changes after `progress` has */
    _Atomic uint32_t final_ops_left;
    /* 0, or the number of the join in the high half and the pid in the low */
    alignas(1024) _Atomic uint64_t slots[MEMPLAN_MAX_PARTICIPANTS];
    _Atomic uint32_t words[]; /* each op's word, then each buffer's count */
};
static_assert(offsetof(struct mp_run_pages, words) == MP_COUNTS_FIXED_SIZE, "the stated size");
static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "atomics must work between processes");

/* Fixed once it has joined. */
struct memplan_participant {
    memplan_region *region;
    const struct mp_plan_graph *graph;
    struct mp_descriptor
        memfd; /* opened anew, so that its locks are ours; none in a forked child */
    struct mp_run_pages *pages;
    _Atomic uint32_t *ops, *counts;
    uint32_t slot;
    struct mp_lists last_uses; /* per op: the buffers that have it as a last op */
    bool *has_successor;       /* per op; a run ends with the ops that have none */
    uint32_t final_op_count;
};

/* Fails if the run is marked as broken. It makes no system call. */
bool mp_run_check_fault(const memplan_participant *self, struct mp_error *error);
/* The same, after looking for dead participants. */
bool mp_run_check_peers(const memplan_participant *self, struct mp_error *error);
