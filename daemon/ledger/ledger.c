#include "daemon/ledger/ledger.h"

#include "daemon/base/log.h"
#include "daemon/ledger/records.h"
#include "daemon/state/client.h"
#include "proto/numbers.h"

#include <errno.h>
#include <sys/mman.h>
#include <utlist.h>

enum {
    /* A snapshot takes time in proportion to its size, so it waits until the journal is larger. */
    GROWTH_BEFORE_SNAPSHOT = 4,
    SMALLEST_TO_TIDY = 256 << 10,
};

static void note(struct ledger *ledger, struct record record)
{
    if (ledger->active)
        record_put(&ledger->pending, &record);
}

void ledger_end(struct ledger *ledger, uint64_t id)
{
    if (id != 0)
        note(ledger, (struct record){RECORD_END, id});
}

void ledger_arena(const struct arena *arena)
{
    note(&arena->daemon->ledger, (struct record){RECORD_ARENA, arena->id,
                                                 .arena = {arena->size, record_text(arena->name)}});
}

void ledger_client(const struct client *client)
{
    struct client_record record = {client->arena->id,           client->account->uid,
                                   (uint64_t)client->pid,       client->evicted,
                                   record_text(client->token),  record_text(client->parent_token),
                                   record_text(client->command)};
    if (client->is_recorded)
        note(&client->account->daemon->ledger,
             (struct record){RECORD_CLIENT, client->id, .client = record});
}

/* Once in each journal, when a region first needs it. */
static void note_plan(struct daemon *daemon, struct stored_plan *plan)
{
    if (plan->ledger_generation == daemon->ledger.generation)
        return;
    plan->ledger_generation = daemon->ledger.generation;
    if (plan->ledger_id == 0)
        plan->ledger_id = ++daemon->last_id;
    struct plan_record record = {
        .uid = plan->account->uid,
        .peak = plan->peak,
        .bound = plan->verdict.bound,
        .optimal = plan->verdict.optimal,
        .buffer_count = plan->buffer_count,
        .alignment = plan->alignment,
        .is_graph = plan->is_graph,
        .op_count = plan->op_count,
        .plan_size = plan->for_plan.size,
        .plan_keys = plan->for_plan.keys,
        .attach_size = plan->for_attach.size,
        .attach_keys = plan->for_attach.keys,
        .at = plan->archived.at,
        .check = plan->archived.check,
        .id = record_text(plan->id),
        .strategy = record_text(plan->verdict.strategy),
    };
    note(&daemon->ledger, (struct record){RECORD_PLAN, plan->ledger_id, .plan = record});
}

void ledger_region(const struct region *region)
{
    static const enum recorded_state states[] = {[REGION_DRAFT] = RECORDED_DRAFT,
                                                 [REGION_SHARED] = RECORDED_SHARED,
                                                 [REGION_PUBLISHED] = RECORDED_PUBLISHED,
                                                 [REGION_HOLLOW] = RECORDED_HOLLOW};
    struct daemon *daemon = region->arena->daemon;
    if (!daemon->ledger.active || !region_is_granted(region))
        return;
    note_plan(daemon, region->plan);
    const struct group *group = region->group;
    struct region_record record = {region->arena->id,
                                   region->plan->ledger_id,
                                   states[region->state],
                                   region->base,
                                   region->size,
                                   region->to_keep,
                                   group ? group->slots : 0,
                                   record_text(region->name),
                                   record_text(group ? group->name : NULL)};
    note(&daemon->ledger, (struct record){RECORD_REGION, region->id, .region = record});
}

void ledger_hold(const struct hold *hold)
{
    if (hold->client->is_recorded)
        note(&hold->region->arena->daemon->ledger,
             (struct record){RECORD_HOLD, hold->id, .hold = {hold->client->id, hold->region->id}});
}

void ledger_answer(const struct client *client, const struct answer *answer)
{
    struct answer_record record = {answer->seq,  answer->effect, answer->hold,
                                   answer->base, answer->size,   answer->published};
    note(&client->account->daemon->ledger,
         (struct record){RECORD_ANSWER, client->id, .answer = record});
}

/* A ledger that has missed a change would have its successor hand out bytes that are in use. */
static void give_up(struct ledger *ledger)
{
    log_line(LOG_CRIT, "cannot write the ledger, so regions will not survive a restart: %s",
             strerror(errno));
    journal_spoil(&ledger->journal);
    ledger->active = false;
    mp_writer_clear(&ledger->pending);
}

void ledger_commit(struct ledger *ledger)
{
    struct mp_writer *pending = &ledger->pending;
    if (pending->failed ||
        (pending->size > 0 && !journal_append(&ledger->journal, pending->bytes, pending->size)))
        give_up(ledger);
    pending->size = 0;
}

static void note_client_in_full(const struct client *client)
{
    ledger_client(client);
    for (const struct hold *hold = client->holds; hold; hold = hold->hh.next)
        if (hold->confirmed)
            ledger_hold(hold);
    const struct answers *answers = &client->answers;
    for (uint64_t k = surplus(answers->count, MP_MAX_IN_FLIGHT); k < answers->count; k++)
        ledger_answer(client, &answers->ring[k % MP_MAX_IN_FLIGHT]);
}

static void write_snapshot(struct daemon *daemon)
{
    struct ledger *ledger = &daemon->ledger;
    ledger->generation++;
    /* So that no id is used twice. */
    ledger_end(ledger, ++daemon->last_id);
    const struct arena *arena;
    const struct region *region;
    DL_FOREACH (daemon->arenas, arena) {
        ledger_arena(arena);
        DL_FOREACH (arena->regions, region)
            ledger_region(region);
    }
    for (const struct client *client = daemon->clients; client; client = client->hh.next)
        note_client_in_full(client);

    ledger->snapshot_size = ledger->pending.size;
    if (ledger->pending.failed ||
        !journal_replace(&ledger->journal, ledger->pending.bytes, ledger->pending.size))
        give_up(ledger);
    mp_writer_clear(&ledger->pending);
}

void ledger_tidy(struct daemon *daemon)
{
    struct ledger *ledger = &daemon->ledger;
    ledger_commit(ledger);
    if (ledger->active &&
        ledger->journal.size > SMALLEST_TO_TIDY + GROWTH_BEFORE_SNAPSHOT * ledger->snapshot_size)
        write_snapshot(daemon);
}

void ledger_start(struct daemon *daemon, struct journal journal, int archive_fd)
{
    struct ledger *ledger = &daemon->ledger;
    bool is_new = journal.fd < 0;
    ledger->journal =
        is_new ? (struct journal){memfd_create("memplan-ledger", MFD_CLOEXEC)} : journal;
    ledger->archive.fd = is_new ? memfd_create("memplan-plans", MFD_CLOEXEC) : archive_fd;
    ledger->active = true;
    if (ledger->journal.fd < 0 || ledger->archive.fd < 0) {
        give_up(ledger);
        return;
    }
    write_snapshot(daemon);
    /* The journal last: a successor that finds it can count on the archive. */
    if (is_new) {
        supervisor_store(&daemon->supervisor, ledger->archive.fd, "plans", 0);
        supervisor_store(&daemon->supervisor, ledger->journal.fd, "ledger", 0);
    }
}
