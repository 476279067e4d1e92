/*
 * Who takes part in a region's runs. Each participant fills a slot, and holds a lock on that slot's
 * first byte in the arena's file. The kernel drops the lock however the process ends, so a filled
 * slot without one is a dead participant's, and noticing that needs no daemon.
 */
#include "client/lib/runs/participant.h"

#include "client/lib/base/errors.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A fault has the pid in its high half, then these, then the op that was cut short. */
#define FAULT_DIED (1U << 31)
#define FAULT_LEFT (1U << 30)
#define FAULT_NO_OP (FAULT_LEFT - 1)

static struct flock lock_at(const memplan_participant *self, const void *byte, short type)
{
    const memplan_region *region = self->region;
    off_t offset = (off_t)region->base + ((const char *)byte - region->data);
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

static bool set_lock(const memplan_participant *self, const void *byte, int command, short type)
{
    struct flock lock = lock_at(self, byte, type);
    return TEMP_FAILURE_RETRY(fcntl(mp_fd(&self->memfd), command, &lock)) == 0;
}

/* For a slot other than the caller's. A leaver empties its slot first, hence the second look. */
static bool has_died(const memplan_participant *self, uint32_t slot, uint64_t member)
{
    struct flock lock = lock_at(self, &self->pages->slots[slot], F_WRLCK);
    return fcntl(mp_fd(&self->memfd), F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK &&
           self->pages->slots[slot] == member;
}

static uint32_t op_in_hand(const memplan_participant *self, uint32_t slot)
{
    for (uint32_t op = 0; op < self->graph->op_count; op++) {
        uint32_t word = self->ops[op], phase = mp_op_phase(word);
        if ((phase == MP_OP_BEGUN || phase == MP_OP_ENDING) && mp_op_slot(word) == slot)
            return op;
    }
    return FAULT_NO_OP;
}

/* The first fault stays. Sleepers find it when they next wake to check their peers. */
static void record_fault(const memplan_participant *self, uint32_t pid, uint32_t how, uint32_t op)
{
    uint64_t none = 0;
    atomic_compare_exchange_strong(&self->pages->fault, &none, (uint64_t)pid << 32 | how | op);
}

bool mp_run_check_fault(const memplan_participant *self, struct mp_error *error)
{
    uint64_t fault = self->pages->fault;
    if (fault == 0)
        return true;
    const char *op = memplan_plan_op_id(self->region->plan, fault & FAULT_NO_OP);
    return mp_fail(error, MP_BROKEN,
                   "the run is broken: process %" PRIu64 " %s %s%s; have every participant leave, "
                   "then call memplan_reset_runs",
                   fault >> 32, fault & FAULT_LEFT ? "left" : "died",
                   op ? "in op " : "without leaving", op ? mp_quote(op).text : "");
}

bool mp_run_check_peers(const memplan_participant *self, struct mp_error *error)
{
    for (uint32_t slot = 0; slot < MEMPLAN_MAX_PARTICIPANTS && !self->pages->fault; slot++) {
        uint64_t member = self->pages->slots[slot];
        if (member && slot != self->slot && has_died(self, slot, member))
            record_fault(self, (uint32_t)member, FAULT_DIED, op_in_hand(self, slot));
    }
    return mp_run_check_fault(self, error);
}

static bool find_pages(memplan_participant *self, struct mp_error *error)
{
    self->pages = (void *)((char *)memplan_region_data(self->region) + self->region->size);
    self->ops = self->pages->words;
    self->counts = self->ops + self->graph->op_count;
    struct mp_counts_header header = self->pages->header;
    if (header.magic == MP_COUNTS_MAGIC && header.version != MP_COUNTS_VERSION)
        return mp_fail(error, MP_INVALID,
                       "the region's counts have version %" PRIu32 ", and this library knows "
                       "version %u; use a library and a daemon of the same release",
                       header.version, MP_COUNTS_VERSION);
    return (header.magic == MP_COUNTS_MAGIC && header.op_count == self->graph->op_count &&
            header.buffer_count == self->region->plan->problem.count) ||
           mp_fail(error, MP_INVALID,
                   "the region's counts are damaged, as by a write past its end; reserve it anew");
}

/* A duplicate would share its locks with every client of the arena. */
static bool reopen_arena(memplan_participant *self, struct mp_error *error)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/thread-self/fd/%d",
             mp_fd(&self->region->connection->arena.memfd));
    mp_hold_off_forks();
    mp_descriptor_own(&self->memfd, open(path, O_RDWR | O_CLOEXEC));
    int cause = errno;
    mp_allow_forks();
    return self->memfd.is_open ||
           mp_fail(error, MP_UNAVAILABLE,
                   "cannot open the arena as %s: %s; runs need /proc and a free descriptor", path,
                   strerror(cause));
}

static bool discard(memplan_participant *self, memplan_error **error)
{
    mp_descriptor_close(&self->memfd);
    self->region->participants--;
    bool released = mp_region_unref(self->region, error);
    mp_lists_clear(&self->last_uses);
    free(self->has_successor);
    free(self);
    return released;
}

static bool close_gate(const memplan_participant *self, struct mp_error *error)
{
    return set_lock(self, &self->pages->joins, F_OFD_SETLKW, F_WRLCK) ||
           mp_fail(error, MP_UNAVAILABLE, "cannot lock the region's counts: %s", strerror(errno));
}

static void open_gate(const memplan_participant *self)
{
    set_lock(self, &self->pages->joins, F_OFD_SETLK, F_UNLCK);
}

/* One that has no slot yet. */
static memplan_participant *new_participant(memplan_region *region, struct mp_error *error)
{
    if (!mp_given(region, "region", error) ||
        !mp_channel_check_process(&region->connection->channel, error))
        return NULL;
    if (!region->plan->graph.present) {
        mp_fail(error, MP_INVALID, "the region has no runs, as its plan was not made from a graph");
        return NULL;
    }
    if (region->published) {
        mp_fail(error, MP_INVALID,
                "a published region is read-only, so it has no runs; reserve its plan anew");
        return NULL;
    }
    memplan_participant *self = calloc(1, sizeof *self);
    if (!self) {
        mp_fail_allocation(error);
        return NULL;
    }
    self->region = mp_region_ref(region);
    region->participants++;
    self->graph = &region->plan->graph;
    self->slot = MEMPLAN_MAX_PARTICIPANTS;
    if (find_pages(self, error) && reopen_arena(self, error))
        return self;
    discard(self, NULL);
    return NULL;
}

/* Done once, so that ending an op neither searches nor allocates. */
static bool index_graph(memplan_participant *self, struct mp_error *error)
{
    const struct mp_plan_graph *graph = self->graph;
    mp_lists_invert(&self->last_uses, &graph->last_ops, graph->op_count);
    self->has_successor = calloc(graph->op_count + 1, sizeof *self->has_successor);
    if (self->last_uses.failed || !self->has_successor)
        return mp_fail_allocation(error);
    for (size_t i = 0; i < graph->predecessors.item_count; i++)
        self->has_successor[graph->predecessors.items[i]] = true;
    for (size_t op = 0; op < graph->op_count; op++)
        self->final_op_count += !self->has_successor[op];
    return true;
}

static bool take_slot(memplan_participant *self, struct mp_error *error)
{
    struct mp_run_pages *pages = self->pages;
    for (uint32_t slot = 0; slot < MEMPLAN_MAX_PARTICIPANTS; slot++) {
        if (pages->slots[slot] == 0 && set_lock(self, &pages->slots[slot], F_OFD_SETLK, F_WRLCK)) {
            pages->slots[slot] = (uint64_t)++pages->joins << 32 | (uint32_t)getpid();
            self->slot = slot;
            return true;
        }
    }
    return mp_fail(error, MP_TOO_LARGE,
                   "the region has %d participants, which is the limit; let threads share one",
                   MEMPLAN_MAX_PARTICIPANTS);
}

static bool join(memplan_participant *self, struct mp_error *error)
{
    if (!index_graph(self, error) || !close_gate(self, error))
        return false;
    bool joined = mp_run_check_peers(self, error) && take_slot(self, error);
    open_gate(self);
    return joined;
}

memplan_participant *memplan_join(memplan_region *region, memplan_error **error)
{
    struct mp_error failure;
    memplan_participant *self = new_participant(region, &failure);
    if (self && join(self, &failure))
        return self;
    if (self)
        discard(self, NULL);
    return mp_report(error, &failure);
}

static bool vacate_slot(const memplan_participant *self, struct mp_error *error)
{
    uint32_t op = op_in_hand(self, self->slot);
    if (op != FAULT_NO_OP)
        record_fault(self, (uint32_t)getpid(), FAULT_LEFT, op);
    self->pages->slots[self->slot] = 0;
    return op == FAULT_NO_OP || mp_run_check_fault(self, error);
}

bool memplan_leave(memplan_participant *participant, memplan_error **error)
{
    if (!participant)
        return true;
    struct mp_error failure;
    bool clean = !participant->memfd.is_open ||
                 mp_outcome(vacate_slot(participant, &failure), &failure, error);
    return discard(participant, error) && clean;
}

/* A survivor might still be writing to its buffers, so none may remain. */
static bool check_deserted(const memplan_participant *self, struct mp_error *error)
{
    for (uint32_t slot = 0; slot < MEMPLAN_MAX_PARTICIPANTS; slot++) {
        uint64_t member = self->pages->slots[slot];
        if (member && !has_died(self, slot, member) && self->pages->slots[slot])
            return mp_fail(error, MP_INVALID,
                           "cannot reset the runs while process %" PRIu32 " is a participant; "
                           "have it leave first",
                           (uint32_t)member);
    }
    return true;
}

/* The fault goes last, so that dying in here leaves a broken run broken. */
static void clear_pages(const memplan_participant *self)
{
    struct mp_run_pages *pages = self->pages;
    for (size_t op = 0; op < self->graph->op_count; op++)
        self->ops[op] = 0;
    pages->progress = 0;
    pages->checking = 0;
    for (uint32_t slot = 0; slot < MEMPLAN_MAX_PARTICIPANTS; slot++)
        pages->slots[slot] = 0;
    pages->fault = 0;
}

static bool reset(const memplan_participant *self, struct mp_error *error)
{
    if (!close_gate(self, error))
        return false;
    bool deserted = check_deserted(self, error);
    if (deserted)
        clear_pages(self);
    open_gate(self);
    return deserted;
}

bool memplan_reset_runs(memplan_region *region, memplan_error **error)
{
    struct mp_error failure;
    memplan_participant *self = new_participant(region, &failure);
    bool done = mp_outcome(self && reset(self, &failure), &failure, error);
    return self && discard(self, error) && done;
}
