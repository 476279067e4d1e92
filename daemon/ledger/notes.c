#include "daemon/ledger/notes.h"

#include "daemon/base/allocate.h"
#include "daemon/ledger/describe.h"

#define LEDGER(observer, member) CONTAINER_OF(observer, struct ledger, member)

static void note_end(struct ledger *ledger, uint64_t id)
{
    ledger_note(ledger, (struct record){RECORD_END, id});
}

/* In this order, so that no ledger refers to a descriptor that has been let go. */
static void end_with_descriptor(struct ledger *ledger, const char *kind, uint64_t id)
{
    note_end(ledger, id);
    ledger_flush(ledger);
    supervisor_unstore(ledger->supervisor, kind, id);
}

static void lifeline_made(struct state_observer *self, const struct client *client)
{
    supervisor_store(LEDGER(self, of_state)->supervisor, client->lifeline_fd, "lifeline",
                     client->id);
}

static void client_changed(struct state_observer *self, const struct client *client)
{
    ledger_note(LEDGER(self, of_state), describe_client(client));
}

static void client_ended(struct state_observer *self, const struct client *client)
{
    end_with_descriptor(LEDGER(self, of_state), "lifeline", client->id);
}

static void region_changed(struct state_observer *self, const struct region *region)
{
    struct ledger *ledger = LEDGER(self, of_state);
    struct archived_plan *plan = region->plan->receipt;
    if (!ledger->active)
        return;
    if (plan->id == 0) {
        plan->id = ++ledger->state->last_id;
        ledger_note(ledger, describe_plan(region->plan));
    }
    ledger_note(ledger, describe_region(region));
}

static void region_ended(struct state_observer *self, const struct region *region)
{
    note_end(LEDGER(self, of_state), region->id);
}

static void hold_made(struct state_observer *self, const struct hold *hold)
{
    ledger_note(LEDGER(self, of_state), describe_hold(hold));
}

static void hold_ended(struct state_observer *self, const struct hold *hold)
{
    note_end(LEDGER(self, of_state), hold->id);
}

static void answered(struct state_observer *self, const struct client *client,
                     const struct answer *answer)
{
    ledger_note(LEDGER(self, of_state), describe_answer(client, answer));
}

static void arena_made(struct memory_observer *self, const struct arena *arena)
{
    struct ledger *ledger = LEDGER(self, of_memory);
    supervisor_store(ledger->supervisor, arena->fd, "arena", arena->id);
    ledger_note(ledger, describe_arena(arena));
}

static void arena_ended(struct memory_observer *self, const struct arena *arena)
{
    end_with_descriptor(LEDGER(self, of_memory), "arena", arena->id);
}

static void pages_will_change(struct memory_observer *self, const struct arena *arena)
{
    (void)arena;
    ledger_flush(LEDGER(self, of_memory));
}

static bool plan_made(struct plan_observer *self, struct stored_plan *plan, struct mp_error *error)
{
    struct archive *archive = &LEDGER(self, of_plans)->archive;
    if (archive->fd < 0)
        return true;
    plan->receipt = must_allocate(sizeof(struct archived_plan));
    return archive_add(archive, &plan->encoded, plan->receipt, error);
}

static void verdict_changed(struct plan_observer *self, const struct stored_plan *plan)
{
    const struct archived_plan *archived = plan->receipt;
    if (archived && archived->id != 0)
        ledger_note(LEDGER(self, of_plans), describe_plan(plan));
}

static void plan_ended(struct plan_observer *self, const struct stored_plan *plan)
{
    struct ledger *ledger = LEDGER(self, of_plans);
    struct archived_plan *archived = plan->receipt;
    if (!archived)
        return;
    if (archived->id != 0)
        note_end(ledger, archived->id);
    ledger_flush(ledger);
    archive_remove(&ledger->archive, &ledger->state->memory->pager, &plan->encoded, archived);
    free(archived);
}

void ledger_observe(struct ledger *ledger)
{
    ledger->of_state = (struct state_observer){
        .lifeline_made = lifeline_made,
        .client_changed = client_changed,
        .client_ended = client_ended,
        .region_changed = region_changed,
        .region_ended = region_ended,
        .hold_made = hold_made,
        .hold_ended = hold_ended,
        .answered = answered,
    };
    ledger->of_memory = (struct memory_observer){arena_made, arena_ended, pages_will_change};
    ledger->of_plans = (struct plan_observer){plan_made, verdict_changed, plan_ended};
    ledger->state->observer = &ledger->of_state;
    ledger->state->memory->observer = &ledger->of_memory;
    ledger->state->plans->observer = &ledger->of_plans;
}
