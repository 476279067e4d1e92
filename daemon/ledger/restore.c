#include "daemon/ledger/restore.h"

#include "daemon/base/allocate.h"
#include "daemon/base/log.h"
#include "daemon/base/machine.h"
#include "daemon/ledger/replay.h"
#include "daemon/state/client.h"
#include "proto/array.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

static void copy_text(char *to, msgpack_object_str text)
{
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
    return entry->record.kind == RECORD_PLAN && entry->holds > 0;
}

static struct stored_plan *plan_from(const struct record *record)
{
    const struct plan_record *fields = &record->plan;
    struct stored_plan *plan = must_allocate(sizeof *plan);
    *plan = (struct stored_plan){
        .peak = fields->peak,
        .buffer_count = fields->buffer_count,
        .alignment = fields->alignment,
        .is_graph = fields->is_graph,
        .op_count = fields->op_count,
        .verdict = {fields->bound, fields->optimal},
        .for_plan = {fields->plan_size, (unsigned)fields->plan_keys},
        .for_attach = {fields->attach_size, (unsigned)fields->attach_keys},
        .archived = {true, fields->at, fields->check},
        .ledger_id = record->id,
    };
    copy_text(plan->id, fields->id);
    copy_text(plan->verdict.strategy, fields->strategy);
    return plan;
}

/* The last step that can fail, and so comes before anything is changed. */
static bool load_plans(const struct replay *replay, const struct archive *archive,
                       struct mp_error *error)
{
    bool loaded = true;
    for (struct entry *entry = replay->entries; entry && loaded; entry = entry->hh.next)
        if (is_needed_plan(entry))
            loaded = archive_load(archive, entry->restored = plan_from(&entry->record), error);
    for (struct entry *entry = replay->entries; entry && !loaded; entry = entry->hh.next)
        stored_plan_free(entry->restored);
    return loaded;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return (a->from > b->from) - (a->from < b->from);
}

/* Drops the plans that were only cached. */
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

static struct arena *restore_arena(struct daemon *daemon, const struct entry *entry)
{
    const struct record *record = &entry->record;
    char name[ARENA_NAME_SIZE];
    copy_text(name, record->arena.name);
    int fd = supervisor_take(&daemon->supervisor, "arena", record->id);
    if (fd >= 0 && size_of_file(fd) == record->arena.size && !arena_find(daemon, name))
        return arena_adopt(daemon, record->id, name, fd, record->arena.size);
    /* An arena is recorded before it is stored, and until then has no users. */
    if (entry->holds > 0)
        log_line(LOG_WARNING,
                 "arena %s did not survive the restart; is FileDescriptorStoreMax high enough?",
                 mp_quote(name).text);
    if (fd >= 0) {
        close(fd);
        supervisor_unstore(&daemon->supervisor, "arena", record->id);
    }
    return NULL;
}

static struct client *restore_client(struct daemon *daemon, const struct replay *replay,
                                     const struct record *record)
{
    const struct client_record *fields = &record->client;
    struct arena *arena = restored(replay, RECORD_ARENA, fields->arena);
    if (!arena)
        return NULL;
    struct client *client = must_allocate(sizeof *client);
    *client = (struct client){.id = record->id,
                              .account = account_of(daemon, (uid_t)fields->uid),
                              .arena = arena,
                              .pid = (pid_t)fields->pid,
                              .evicted = fields->evicted};
    copy_text(client->token, fields->token);
    copy_text(client->parent_token, fields->parent_token);
    copy_text(client->command, fields->command);
    if (!client_adopt(client, supervisor_take(&daemon->supervisor, "lifeline", record->id)))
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
                                               [RECORDED_HOLLOW] = REGION_HOLLOW};
    const struct region_record *fields = &record->region;
    struct arena *arena = restored(replay, RECORD_ARENA, fields->arena);
    if (!arena)
        return NULL;
    if (!*cursor || (*cursor)->space != &arena->space)
        *cursor = arena->space.lowest;
    if (fields->size > 0)
        *cursor = space_take_at(*cursor, fields->base, fields->size);
    struct terms terms = {.slots = fields->slots, .keep = fields->to_keep};
    terms.name = fields->name.size ? fields->name : terms.name;
    terms.group = fields->group.size ? fields->group : terms.group;
    return region_adopt(record->id, arena, restored(replay, RECORD_PLAN, fields->plan), &terms,
                        fields->size ? *cursor : NULL, states[fields->state]);
}

static void restore_owners(struct daemon *daemon, const struct replay *replay)
{
    struct mp_error none;
    for (struct entry *entry = replay->entries; entry; entry = entry->hh.next) {
        const struct record *record = &entry->record;
        if (record->kind == RECORD_ARENA)
            entry->restored = restore_arena(daemon, entry);
        else if (record->kind == RECORD_CLIENT)
            entry->restored = restore_client(daemon, replay, record);
        else if (is_needed_plan(entry))
            entry->restored = plan_cache_add(account_of(daemon, (uid_t)record->plan.uid),
                                             entry->restored, NULL, &none);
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
            answer_remember(client,
                            (struct answer){answer->seq, answer->hold, answer->base, answer->size,
                                            (enum effect)answer->effect, answer->published});
    }
}

/* What was warm, half committed or half returned is not in the ledger, and nobody was promised it.
 */
static void return_unowned_pages(const struct daemon *daemon)
{
    const struct arena *arena;
    const struct region *region;
    DL_FOREACH (daemon->arenas, arena) {
        for (const struct extent *extent = arena->space.lowest; extent; extent = extent->above)
            if (extent->state != EXTENT_TAKEN)
                punch(arena->fd, extent->base, extent->base + extent->size);
        DL_FOREACH (arena->regions, region)
            if (region->state == REGION_HOLLOW)
                punch(arena->fd, region->base, region->base + region->size);
    }
}

static void restore_all(struct daemon *daemon, const struct replay *replay)
{
    daemon->last_id = replay->last_id;
    daemon->is_restoring = true;
    tidy_archive(replay, &daemon->ledger.archive);
    restore_owners(daemon, replay);
    struct extent *cursor = NULL;
    for (size_t k = 0; k < replay->region_count; k++)
        replay->regions[k]->restored = restore_region(replay, &replay->regions[k]->record, &cursor);
    restore_holds(replay);
    daemon->is_restoring = false;
    return_unowned_pages(daemon);
}

/* Once the ledger is running again, so that it learns of whatever ends here. */
static void let_go(const struct replay *replay)
{
    for (const struct entry *entry = replay->entries; entry; entry = entry->hh.next)
        if (entry->restored && entry->record.kind == RECORD_REGION)
            region_end_if_unwanted(entry->restored);
    for (const struct entry *entry = replay->entries; entry; entry = entry->hh.next) {
        if (entry->restored && entry->record.kind == RECORD_ARENA)
            arena_unref(entry->restored);
        else if (is_needed_plan(entry))
            plan_unref(entry->restored);
    }
}

static void drop(struct daemon *daemon, int *fd, const char *kind)
{
    if (*fd >= 0) {
        close(*fd);
        supervisor_unstore(&daemon->supervisor, kind, 0);
    }
    *fd = -1;
}

void restore_and_start_ledger(struct daemon *daemon)
{
    struct supervisor *supervisor = &daemon->supervisor;
    struct archive *archive = &daemon->ledger.archive;
    struct journal journal = {supervisor_take(supervisor, "ledger", 0)};
    archive->fd = supervisor_take(supervisor, "plans", 0);
    struct mp_writer content = {0};
    struct replay replay = {0};
    struct mp_error error;
    bool usable = (journal.fd >= 0 || mp_fail(&error, MP_INVALID, "it is missing")) &&
                  (archive->fd >= 0 || mp_fail(&error, MP_INVALID, "its plans are missing")) &&
                  journal_read(&journal, &content, &error) &&
                  replay_read(&replay, content.bytes, content.size, &error) &&
                  load_plans(&replay, archive, &error);
    if (usable) {
        restore_all(daemon, &replay);
    } else {
        if (journal.fd >= 0 || supervisor_passed(supervisor, "arena"))
            log_line(LOG_ERR,
                     "cannot use the ledger: %s. The old arenas are left to their clients, and "
                     "none of their bytes will be handed out",
                     error.message);
        drop(daemon, &journal.fd, "ledger");
        drop(daemon, &archive->fd, "plans");
    }
    supervisor_discard_rest(supervisor);
    if (supervisor->present || usable)
        ledger_start(daemon, journal, archive->fd);
    if (usable) {
        let_go(&replay);
        log_line(LOG_INFO, "restored %zu regions and %u clients", daemon->region_count,
                 HASH_COUNT(daemon->clients));
    }
    replay_clear(&replay);
    mp_writer_clear(&content);
}
