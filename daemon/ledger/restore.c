#include "daemon/ledger/restore.h"

#include "daemon/base/allocate.h"
#include "daemon/base/log.h"
#include "daemon/base/machine.h"
#include "daemon/ledger/notes.h"
#include "daemon/ledger/replay.h"
#include "daemon/state/hold.h"
#include "daemon/state/lifeline.h"
#include "proto/array.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

static void copy_text(char *to, msgpack_object_str text)
{
    if (text.size > 0) /* an absent text has no pointer */
        memcpy(to, text.ptr, text.size);
    to[text.size] = '\0';
}

static uint64_t size_of_file(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static void punch(int fd, uint64_t from, uint64_t to)
{
    if (from < to && fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)from,
                               (off_t)(to - from)) < 0)
        log_line(LOG_WARNING, "cannot return the last daemon's unused pages");
}

static bool is_needed_plan(const struct entry *entry)
{
    return entry->record.kind == RECORD_PLAN && entry->users > 0;
}

static struct stored_plan *plan_from(const struct record *record)
{
    const struct plan_record *fields = &record->plan;
    struct archived_plan *archived = must_allocate(sizeof *archived);
    *archived = (struct archived_plan){fields->at, fields->check, record->id};
    struct stored_plan *plan = must_allocate(sizeof *plan);
    plan->encoded = (struct encoded_plan){
        .peak = fields->peak,
        .buffer_count = fields->buffer_count,
        .alignment = fields->alignment,
        .is_graph = fields->is_graph,
        .op_count = fields->op_count,
        .for_plan = {fields->plan_size, (unsigned)fields->plan_keys},
        .for_attach = {fields->attach_size, (unsigned)fields->attach_keys},
    };
    plan->verdict = (struct verdict){fields->bound, fields->optimal};
    plan->receipt = archived;
    copy_text(plan->encoded.id, fields->id);
    copy_text(plan->verdict.strategy, fields->strategy);
    return plan;
}

/* The last step that can fail, and so comes before anything is changed. */
static bool load_plans(const struct replay *replay, const struct archive *archive,
                       struct mp_error *error)
{
    bool loaded = true;
    for (struct entry *entry = replay->entries; entry && loaded; entry = entry->hh.next) {
        struct stored_plan *plan = is_needed_plan(entry) ? plan_from(&entry->record) : NULL;
        entry->restored = plan;
        loaded = !plan || archive_load(archive, &plan->encoded, plan->receipt, error);
    }
    for (struct entry *entry = replay->entries; entry && !loaded; entry = entry->hh.next) {
        struct stored_plan *plan = entry->restored;
        if (plan) {
            mp_writer_clear(&plan->encoded.wire);
            free(plan->receipt);
        }
        free(plan);
    }
    return loaded;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return (a->from > b->from) - (a->from < b->from);
}

/* Drops the plans that no region used. */
static void tidy_archive(const struct replay *replay, struct archive *archive)
{
    MP_AUTO_FREE struct range *needed =
        must_allocate((HASH_COUNT(replay->entries) + 1) * sizeof *needed);
    size_t count = 0;
    for (const struct entry *entry = replay->entries; entry; entry = entry->hh.next)
        if (is_needed_plan(entry))
            needed[count++] = (struct range){
                entry->record.plan.at,
                machine_whole_pages(entry->record.plan.at + entry->record.plan.attach_size)};
    qsort(needed, count, sizeof *needed, compare_ranges);
    archive->end = machine_whole_pages(size_of_file(archive->fd));
    for (size_t k = 0; k <= count; k++)
        punch(archive->fd, k ? needed[k - 1].to : 0, k < count ? needed[k].from : archive->end);
}

/* NULL if it was lost with its arena. */
static void *restored(const struct replay *replay, enum record_kind kind, uint64_t id)
{
    const struct entry *entry = replay_find(replay, kind, id);
    return entry ? entry->restored : NULL;
}

static struct catalog *restore_arena(struct ledger *ledger, const struct entry *entry)
{
    const struct record *record = &entry->record;
    struct memory *memory = ledger->state->memory;
    char name[ARENA_NAME_SIZE];
    copy_text(name, record->arena.name);
    int fd = supervisor_take(ledger->supervisor, "arena", record->id);
    if (fd >= 0 && size_of_file(fd) == record->arena.size && !arena_find(memory, name))
        return catalog_new(ledger->state,
                           arena_adopt(memory, record->id, name, fd, record->arena.size));
    /* An arena is recorded before it is stored, and until then has no users. */
    if (entry->users > 0)
        log_line(LOG_WARNING,
                 "arena %s did not survive the restart; is FileDescriptorStoreMax high enough?",
                 mp_quote(name).text);
    if (fd >= 0) {
        close(fd);
        supervisor_unstore(ledger->supervisor, "arena", record->id);
    }
    return NULL;
}

static struct client *restore_client(struct ledger *ledger, const struct replay *replay,
                                     const struct record *record)
{
    const struct client_record *fields = &record->client;
    struct catalog *catalog = restored(replay, RECORD_ARENA, fields->arena);
    if (!catalog)
        return NULL;
    struct client *client = must_allocate(sizeof *client);
    *client = (struct client){.id = record->id,
                              .account = account_of(ledger->state, (uid_t)fields->uid),
                              .catalog = catalog,
                              .pid = (pid_t)fields->pid,
                              .evicted = fields->evicted};
    copy_text(client->token, fields->token);
    copy_text(client->parent_token, fields->parent_token);
    copy_text(client->command, fields->command);
    if (!client_adopt(client, supervisor_take(ledger->supervisor, "lifeline", record->id)))
        log_line(
            LOG_WARNING,
            "the lifeline of pid %d did not survive the restart, so its addresses stay out of use; "
            "\"memplanctl evict %d\" frees its memory",
            client->pid, client->pid);
    return client;
}

static struct region *restore_region(const struct replay *replay, const struct record *record,
                                     struct extent **cursor)
{
    static const enum region_state states[] = {[RECORDED_DRAFT] = REGION_DRAFT,
                                               [RECORDED_SHARED] = REGION_SHARED,
                                               [RECORDED_PUBLISHED] = REGION_PUBLISHED,
                                               [RECORDED_EVICTED] = REGION_EVICTED};
    const struct region_record *fields = &record->region;
    struct catalog *catalog = restored(replay, RECORD_ARENA, fields->arena);
    if (!catalog)
        return NULL;
    if (!*cursor || (*cursor)->space != &catalog->arena->space)
        *cursor = catalog->arena->space.lowest;
    if (fields->size > 0)
        *cursor = space_take_at(*cursor, fields->base, fields->size);
    struct terms terms = {.slots = fields->slots, .keep = fields->to_keep};
    copy_text(terms.name, fields->name);
    copy_text(terms.group, fields->group);
    return region_adopt(record->id, catalog, restored(replay, RECORD_PLAN, fields->plan), &terms,
                        fields->size ? *cursor : NULL, states[fields->state]);
}

static void restore_owners(struct ledger *ledger, const struct replay *replay)
{
    for (struct entry *entry = replay->entries; entry; entry = entry->hh.next) {
        const struct record *record = &entry->record;
        if (record->kind == RECORD_ARENA)
            entry->restored = restore_arena(ledger, entry);
        else if (record->kind == RECORD_CLIENT)
            entry->restored = restore_client(ledger, replay, record);
        else if (is_needed_plan(entry))
            entry->restored = plan_store_adopt(
                &account_of(ledger->state, (uid_t)record->plan.uid)->plans, entry->restored);
    }
}

static void restore_holds(const struct replay *replay)
{
    for (const struct entry *entry = replay->entries; entry; entry = entry->hh.next) {
        const struct hold_record *hold = &entry->record.hold;
        struct client *client = entry->record.kind == RECORD_HOLD
                                    ? restored(replay, RECORD_CLIENT, hold->client)
                                    : NULL;
        if (client)
            hold_adopt(entry->record.id, client, restored(replay, RECORD_REGION, hold->region));
    }
    for (size_t k = 0; k < replay->answer_count; k++) {
        const struct record *record = &replay->answers[k];
        const struct answer_record *answer = &record->answer;
        struct client *client = restored(replay, RECORD_CLIENT, record->id);
        if (client)
            client_remember(client,
                            &(struct answer){answer->seq, answer->hold, answer->base, answer->size,
                                             (enum effect)answer->effect, answer->published});
    }
}

/* What was warm, half committed or half returned is not in the ledger, and nobody was promised it.
 */
static void return_unowned_pages(const struct state *state)
{
    const struct catalog *catalog;
    const struct region *region;
    DL_FOREACH (state->catalogs, catalog) {
        const struct arena *arena = catalog->arena;
        for (const struct extent *extent = arena->space.lowest; extent; extent = extent->above)
            if (extent->state != EXTENT_TAKEN)
                punch(arena->fd, extent->base, extent->base + extent->size);
        DL_FOREACH (catalog->regions, region)
            if (region->state == REGION_EVICTED)
                punch(arena->fd, region->base, region->base + region->size);
    }
}

static void restore_all(struct ledger *ledger, const struct replay *replay)
{
    ledger->state->last_id = replay->last_id;
    tidy_archive(replay, &ledger->archive);
    restore_owners(ledger, replay);
    struct extent *cursor = NULL;
    for (size_t k = 0; k < replay->region_count; k++)
        replay->regions[k]->restored = restore_region(replay, &replay->regions[k]->record, &cursor);
    restore_holds(replay);
    return_unowned_pages(ledger->state);
}

/* Once the ledger is running again, so that it learns of whatever ends here. */
static void let_go(const struct replay *replay)
{
    for (const struct entry *entry = replay->entries; entry; entry = entry->hh.next)
        if (entry->restored && entry->record.kind == RECORD_REGION)
            region_end_if_unwanted(entry->restored);
    for (const struct entry *entry = replay->entries; entry; entry = entry->hh.next) {
        if (entry->restored && entry->record.kind == RECORD_ARENA)
            catalog_unref(entry->restored);
        else if (is_needed_plan(entry))
            plan_unref(entry->restored);
    }
}

static void drop(struct ledger *ledger, int *fd, const char *kind)
{
    if (*fd >= 0) {
        close(*fd);
        supervisor_unstore(ledger->supervisor, kind, 0);
    }
    *fd = -1;
}

void restore_and_start_ledger(struct ledger *ledger)
{
    struct supervisor *supervisor = ledger->supervisor;
    struct archive *archive = &ledger->archive;
    struct journal *journal = &ledger->journal;
    *journal = (struct journal){supervisor_take(supervisor, "ledger", 0)};
    archive->fd = supervisor_take(supervisor, "plans", 0);
    struct mp_writer content = {0};
    struct replay replay = {0};
    struct mp_error error;
    bool usable = (journal->fd >= 0 || mp_fail(&error, MP_INVALID, "it is missing")) &&
                  (archive->fd >= 0 || mp_fail(&error, MP_INVALID, "its plans are missing")) &&
                  journal_read(journal, &content, &error) &&
                  replay_read(&replay, content.bytes, content.size, &error) &&
                  load_plans(&replay, archive, &error);
    if (supervisor->present || usable)
        ledger_observe(ledger);
    if (usable) {
        restore_all(ledger, &replay);
    } else {
        if (journal->fd >= 0 || supervisor_passed(supervisor, "arena"))
            log_line(LOG_ERR,
                     "cannot use the ledger: %s. The old arenas are left to their clients, and "
                     "none of their bytes will be handed out",
                     error.message);
        drop(ledger, &journal->fd, "ledger");
        drop(ledger, &archive->fd, "plans");
    }
    supervisor_discard_rest(supervisor);
    if (supervisor->present || usable)
        ledger_start(ledger);
    if (usable) {
        let_go(&replay);
        log_line(LOG_INFO, "restored %" PRIu64 " regions and %zu clients",
                 ledger->state->tally.granted_count, ledger->state->client_count);
    }
    replay_clear(&replay);
    mp_writer_clear(&content);
}
