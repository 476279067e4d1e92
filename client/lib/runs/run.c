/* Starting runs, and beginning and ending their ops. */
#include "client/lib/base/errors.h"
#include "client/lib/runs/run_wait.h"

#include <inttypes.h>
#include <string.h>

#define MAX_RUN (UINT64_MAX / MP_STAGES - 1)

static bool is_usable(const memplan_participant *self)
{
    return self && self->memfd.is_open;
}

static bool check_participant(const memplan_participant *self, struct mp_error *error)
{
    if (!mp_given(self, "participant", error))
        return false;
    if (!self->memfd.is_open)
        return mp_fail(error, MP_UNAVAILABLE,
                       "the participant belongs to the parent process; join anew after a fork");
    return !self->pages->fault || mp_run_check_fault(self, error);
}

static bool check_run(uint64_t run, struct mp_error *error)
{
    return run <= MAX_RUN || mp_fail(error, MP_INVALID, "there is no run %" PRIu64, run);
}

static bool check_op(const memplan_participant *self, size_t op, struct mp_error *error)
{
    return op < self->graph->op_count ||
           mp_fail(error, MP_INVALID, "there is no op %zu: the graph has %zu", op,
                   self->graph->op_count);
}

static struct mp_quoted quote_op(const memplan_participant *self, size_t op)
{
    return mp_quote(memplan_plan_op_id(self->region->plan, op));
}

static uint32_t idle_word(uint64_t run)
{
    return (uint32_t)run << MP_OP_RUN_SHIFT | MP_OP_IDLE;
}

static bool is_of_run(uint32_t word, uint64_t run)
{
    return (word ^ idle_word(run)) >> MP_OP_RUN_SHIFT == 0;
}

/* From starting to under way, or from there to the next run. */
static void advance(struct mp_run_pages *pages)
{
    pages->progress++;
    if (atomic_fetch_add(&pages->pulse, 2 * MP_SLEEPERS) & MP_SLEEPERS) {
        pages->pulse &= ~MP_SLEEPERS;
        mp_run_wake(&pages->pulse);
    }
}

static bool await_progress(const memplan_participant *self, uint64_t progress,
                           struct mp_run_wait *wait, struct mp_error *error)
{
    for (;;) {
        uint32_t pulse = self->pages->pulse;
        if (self->pages->progress >= progress)
            return true;
        if (!mp_run_sleep(self, wait, &self->pages->pulse, pulse, error))
            return false;
    }
}

void memplan_set_checking(memplan_participant *participant, bool checking)
{
    if (is_usable(participant))
        participant->pages->checking = checking;
}

uint64_t memplan_next_run(const memplan_participant *participant)
{
    return is_usable(participant) ? (participant->pages->progress + MP_STAGES - 1) / MP_STAGES : 0;
}

/* Nobody else writes them while a run is starting, and advancing publishes them. */
static void reset_counts(const memplan_participant *self, uint64_t run)
{
    const struct mp_plan_graph *graph = self->graph;
    for (size_t op = 0; op < graph->op_count; op++)
        atomic_store_explicit(&self->ops[op], idle_word(run), memory_order_relaxed);
    for (size_t i = 0; i < graph->last_ops.count; i++) {
        size_t references = mp_list_at(&graph->last_ops, i).count;
        atomic_store_explicit(&self->counts[i], references ? (uint32_t)references : 1,
                              memory_order_relaxed);
    }
    self->pages->final_ops_left = self->final_op_count;
}

static bool start_run(const memplan_participant *self, uint64_t run, struct mp_error *error)
{
    uint64_t progress = run * MP_STAGES + MP_RUN_NEXT;
    if (!atomic_compare_exchange_strong(&self->pages->progress, &progress,
                                        run * MP_STAGES + MP_RUN_STARTING))
        return mp_fail(error, MP_INVALID, "run %" PRIu64 " cannot start: run %" PRIu64 " %s", run,
                       progress / MP_STAGES,
                       progress % MP_STAGES == MP_RUN_NEXT ? "is next"
                                                           : "has not ended; await it first");
    reset_counts(self, run);
    advance(self->pages);
    if (self->final_op_count == 0)
        advance(self->pages);
    return true;
}

bool memplan_start_run(memplan_participant *participant, uint64_t run, memplan_error **error)
{
    struct mp_error failure;
    return mp_outcome(check_participant(participant, &failure) && check_run(run, &failure) &&
                          mp_run_check_peers(participant, &failure) &&
                          start_run(participant, run, &failure),
                      &failure, error);
}

static bool await_run(const memplan_participant *self, uint64_t run, struct mp_run_wait *wait,
                      struct mp_error *error)
{
    if (await_progress(self, (run + 1) * MP_STAGES + MP_RUN_NEXT, wait, error))
        return true;
    return error->code == MP_TIMEOUT &&
           mp_fail(error, MP_TIMEOUT, "run %" PRIu64 " did not end within %" PRIu64 " ms", run,
                   wait->timeout_ms);
}

bool memplan_await_run(memplan_participant *participant, uint64_t run, uint64_t timeout_ms,
                       memplan_error **error)
{
    struct mp_error failure;
    struct mp_run_wait wait = {.timeout_ms = timeout_ms};
    return mp_outcome(check_participant(participant, &failure) && check_run(run, &failure) &&
                          await_run(participant, run, &wait, &failure),
                      &failure, error);
}

/* A word of another run means that this one is over. */
static bool await_op(const memplan_participant *self, uint64_t run, size_t op,
                     struct mp_run_wait *wait, struct mp_error *error)
{
    for (;;) {
        uint32_t word = self->ops[op];
        if (mp_op_phase(word) == MP_OP_ENDED || !is_of_run(word, run))
            return true;
        if (!mp_run_sleep(self, wait, &self->ops[op], word, error))
            return false;
    }
}

/* Fails if the op is not idle in this run. Sleepers may set their bit meanwhile. */
static bool claim(const memplan_participant *self, uint64_t run, size_t op)
{
    uint32_t word = self->ops[op], begun = MP_OP_BEGUN | self->slot << MP_OP_SLOT_SHIFT;
    while ((word & ~MP_SLEEPERS) == idle_word(run))
        if (atomic_compare_exchange_weak(&self->ops[op], &word, word | begun))
            return true;
    return false;
}

/* Claiming comes last, so a timeout has nothing to undo. */
static bool begin_op(const memplan_participant *self, uint64_t run, size_t op,
                     struct mp_run_wait *wait, struct mp_error *error)
{
    uint64_t under_way = run * MP_STAGES + MP_RUN_UNDER_WAY;
    if (!await_progress(self, under_way, wait, error))
        return error->code == MP_TIMEOUT &&
               mp_fail(error, MP_TIMEOUT,
                       "op %s waited %" PRIu64 " ms for run %" PRIu64 " to start",
                       quote_op(self, op).text, wait->timeout_ms, run);
    MP_FOR_LIST (earlier, &self->graph->predecessors, op) {
        if (!await_op(self, run, earlier, wait, error))
            return error->code == MP_TIMEOUT &&
                   mp_fail(error, MP_TIMEOUT, "op %s waited %" PRIu64 " ms for op %s to end",
                           quote_op(self, op).text, wait->timeout_ms, quote_op(self, earlier).text);
    }
    return (self->pages->progress == under_way && claim(self, run, op)) ||
           mp_fail(error, MP_INVALID, "op %s was already begun in run %" PRIu64,
                   quote_op(self, op).text, run);
}

bool memplan_begin_op(memplan_participant *participant, uint64_t run, size_t op,
                      uint64_t timeout_ms, memplan_error **error)
{
    struct mp_error failure;
    struct mp_run_wait wait = {.timeout_ms = timeout_ms};
    return mp_outcome(check_participant(participant, &failure) && check_run(run, &failure) &&
                          check_op(participant, op, &failure) &&
                          begin_op(participant, run, op, &wait, &failure),
                      &failure, error);
}

static uint64_t clamp(uint64_t value, uint64_t low, uint64_t high)
{
    if (value < low)
        return low;
    return value > high ? high : value;
}

/*
 * This races with nobody: but for the heir, whatever reuses these bytes waits for all the buffer's
 * last ops, and one of them is still ending. A view's bytes are filled as its base's.
 */
static void fill_dead(const memplan_participant *self, size_t index)
{
    const memplan_plan *plan = self->region->plan;
    uint64_t start = plan->offsets[index];
    if (self->graph->bases[index] != index || start == MP_NONE)
        return;
    uint64_t end = start + plan->problem.buffers[index].size, spared = end, spared_end = end;
    uint32_t heir = self->graph->heirs[index];
    if (heir != MP_NO_HEIR && plan->offsets[heir] != MP_NONE) {
        spared = clamp(plan->offsets[heir], start, end);
        spared_end = clamp(plan->offsets[heir] + plan->problem.buffers[heir].size, start, end);
    }
    char *data = memplan_region_data(self->region);
    memset(data + start, MEMPLAN_DEAD_BYTE, spared - start);
    memset(data + spared_end, MEMPLAN_DEAD_BYTE, end - spared_end);
}

/* Whether that was the last reference. The holder of the only one needs no locked instruction. */
static bool drop_reference(_Atomic uint32_t *count)
{
    if (*count != 1)
        return atomic_fetch_sub(count, 1) == 1;
    atomic_store_explicit(count, 0, memory_order_relaxed);
    return true;
}

static bool end_op(const memplan_participant *self, size_t op, memplan_death_fn *on_death,
                   void *context, struct mp_error *error)
{
    uint32_t word = self->ops[op];
    do {
        if (mp_op_phase(word) != MP_OP_BEGUN || mp_op_slot(word) != self->slot)
            return mp_fail(error, MP_INVALID,
                           "op %s cannot end: this participant has not begun it, or has ended it",
                           quote_op(self, op).text);
    } while (
        !atomic_compare_exchange_weak(&self->ops[op], &word, word - MP_OP_BEGUN + MP_OP_ENDING));
    MP_FOR_LIST (index, &self->last_uses, op) {
        if (!drop_reference(&self->counts[index]))
            continue;
        if (on_death)
            on_death(context, index);
        if (self->pages->checking)
            fill_dead(self, index);
    }
    if (atomic_exchange(&self->ops[op], (word & ~MP_SLEEPERS) | MP_OP_ENDED) & MP_SLEEPERS)
        mp_run_wake(&self->ops[op]);
    if (!self->has_successor[op] && atomic_fetch_sub(&self->pages->final_ops_left, 1) == 1)
        advance(self->pages);
    return true;
}

bool memplan_end_op(memplan_participant *participant, size_t op, memplan_death_fn *on_death,
                    void *context, memplan_error **error)
{
    struct mp_error failure;
    return mp_outcome(check_participant(participant, &failure) &&
                          check_op(participant, op, &failure) &&
                          end_op(participant, op, on_death, context, &failure),
                      &failure, error);
}
